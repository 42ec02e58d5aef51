"""A table's text columns as features: sparse TF-IDF with its leading directions, or a sentence encoder's output."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeAlias

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from lightning_da.backbones.sentences import embed_texts

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

Counts: TypeAlias = "csr_matrix"
"""One plus the logarithm of each word's and word pair's count in each row."""

UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
"""Scripts that put no spaces between words. Each of their characters counts as one."""

_TOKEN = rf"[{UNSPACED}]|(?:[^\W{UNSPACED}]|[\u0300-\u036f\u0900-\u0dff])+(?:['\u2019]\w+)?|[!?$%\U0001f300-\U0001faff]"
_VOICING_MARKS = "\u3099\u309a"
"""Of Japanese. Apart from their syllable they are tokens of their own."""
_MOST_TERMS = 50_000
_SAMPLE_CHARACTERS = 10_000_000
_SAMPLE_ROWS = 40_000
_DIRECTIONS = 128


class Running(NamedTuple):
    """How a sentence encoder runs."""

    device: str = "cpu"
    batch_size: int = 32
    shared: bool = False
    """Whether every rank encodes the same texts now, so that they can share the work."""


def inverse_frequencies(counts: Counts, least_rows: int = 1) -> np.ndarray:
    """The smoothed IDF of each term, or 0 if fewer than ``least_rows`` have it."""
    rows = np.bincount(counts.indices, minlength=counts.shape[1])
    return np.where(rows >= least_rows, np.log((1 + counts.shape[0]) / (1 + rows)) + 1, 0).astype(np.float32)


def tf_idf(counts: Counts, idf: np.ndarray) -> Counts:
    """Rows of length 1."""
    from sklearn.preprocessing import normalize

    weighted = counts.copy()
    weighted.data *= idf[weighted.indices]
    weighted.eliminate_zeros()
    return normalize(weighted, copy=False) if weighted.shape[0] else weighted


@dataclass
class Words:
    """Words and word pairs. Models that need dense rows get the leading singular directions of their TF-IDF."""

    vocabularies: list[list[str]]
    idf: Tensor
    axes: Tensor
    length: float
    """Of a text's dense features."""

    @classmethod
    def fit(cls, domains: Sequence[Sequence[pa.Array]], length: float) -> Self | None:
        """From each domain's text columns. ``None`` if they hold no word."""
        from sklearn.utils.extmath import randomized_svd

        samples = [_sample(columns, len(domains)) for columns in domains]
        texts = [pa.concat_arrays(list(parts)) for parts in zip(*samples, strict=True)]
        words = cls([_vocabulary(column) for column in texts], torch.zeros(0), torch.zeros(0), length)
        if not any(words.vocabularies):
            return None
        counts = words.counts(texts)
        idf = inverse_frequencies(counts)
        axes = randomized_svd(tf_idf(counts, idf), min(_DIRECTIONS, *counts.shape), n_iter=3, random_state=0)[2]
        return cls(words.vocabularies, torch.from_numpy(idf), torch.from_numpy(axes.T).half().contiguous(), length)

    @property
    def width(self) -> int:
        return self.axes.shape[1]

    @cached_property
    def is_decomposed(self) -> bool:
        """Whether the terms are in Unicode's form NFKD, which Arrow before version 26 gave when asked for NFKC."""
        terms = " ".join(term for vocabulary in self.vocabularies for term in vocabulary)
        has_parts = not unicodedata.is_normalized("NFC", terms) or any(mark in terms for mark in _VOICING_MARKS)
        return has_parts and unicodedata.is_normalized("NFD", terms)

    def counts(self, columns: Sequence[pa.Array]) -> Counts:
        from scipy.sparse import hstack

        pairs = zip(self.vocabularies, columns, strict=True)
        parts = [_counter(vocabulary=terms).transform(_strings(column)) for terms, column in pairs if terms]
        counts = hstack(parts, "csr")
        counts.data = 1 + np.log(counts.data)
        return counts

    def __call__(self, columns: Sequence[pa.Array], running: Running) -> tuple[np.ndarray, Counts]:
        counts = self.counts(columns)
        rows = tf_idf(counts, self.idf.cpu().numpy()) @ self.axes.cpu().float().numpy()
        return self.length * rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-12), counts

    def describe(self, position: int) -> str:
        return f"TF-IDF of {len(self.vocabularies[position]):,} words and word pairs"


@dataclass
class Sentences:
    """A pretrained encoder's features of each text column, centred and scaled as a whole by the sources'."""

    backbone: dict[str, Any]
    centre: Tensor
    scale: float

    @classmethod
    def fit(
        cls, sources: Sequence[Sequence[pa.Array]], length: float, backbone: dict[str, Any], running: Running
    ) -> Self:
        rows = np.concatenate([_embedded(columns, backbone, running) for columns in sources])
        return cls(backbone, torch.from_numpy(rows.mean(0)), length / (float(rows.var(0).sum()) ** 0.5 or 1.0))

    @property
    def width(self) -> int:
        return len(self.centre)

    def __call__(self, columns: Sequence[pa.Array], running: Running) -> tuple[np.ndarray, None]:
        return (_embedded(columns, self.backbone, running) - self.centre.cpu().numpy()) * self.scale, None

    def describe(self, position: int) -> str:
        return f"{self.backbone['width']} features from {self.backbone['name']}"


def _embedded(columns: Sequence[pa.Array], backbone: dict[str, Any], running: Running) -> np.ndarray:
    return np.hstack([embed_texts(_strings(column), backbone, **running._asdict()) for column in columns])


def _strings(column: pa.Array) -> list[str]:
    return column.fill_null("").to_pylist()


def _counter(**options: Any) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer

    return CountVectorizer(token_pattern=_TOKEN, ngram_range=(1, 2), dtype=np.float32, **options)


def _sample(columns: Sequence[pa.Array], n_domains: int) -> list[pa.Array]:
    """Enough rows to choose a vocabulary from, and few enough that counting their word pairs needs little memory."""
    size = len(columns[0])
    fitting = size * _SAMPLE_CHARACTERS // max(1, sum(column.nbytes for column in columns))
    kept = np.random.default_rng(0).permutation(size)[: max(1, min(fitting, _SAMPLE_ROWS) // n_domains)]
    return [column.take(np.sort(kept)) for column in columns]


def _vocabulary(column: pa.Array) -> list[str]:
    """The terms that most rows have, and at least two."""
    counter = _counter(binary=True)
    if not any(map(counter.build_analyzer(), texts := _strings(column))):
        return []
    rows = np.asarray(counter.fit_transform(texts).sum(0)).ravel()
    kept = np.argsort(-rows, kind="stable")[: min(_MOST_TERMS, np.count_nonzero(rows >= 2))]
    return counter.get_feature_names_out()[np.sort(kept)].tolist()
