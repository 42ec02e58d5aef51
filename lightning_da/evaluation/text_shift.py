"""How a column of free text differs between the domains."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer
from sklearn.naive_bayes import MultinomialNB

from lightning_da.data.subsets import sample_indices
from lightning_da.evaluation.column_shift import MOST_BARS, RELEVANT, ColumnShift, Histogram, kuiper, percent
from lightning_da.inputs.columns import listed

_TEXTS = 2000
_CHARACTERS = 2000
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = rf"[{_UNSPACED}]|[^\W{_UNSPACED}]{{1,40}}"
_NAMED_WORDS = 3


class TextShift(ColumnShift):
    """Naive Bayes learns the domains' words from every other text. The distance is between its scores of the rest."""

    def __init__(self, source: pa.Array, target: pa.Array) -> None:
        self.gaps = source.null_count / len(source), target.null_count / len(target)
        sides = [side.take(sample_indices(len(side), _TEXTS, seed=0)) for side in (source, target)]
        texts = pc.utf8_slice_codeunits(pa.concat_arrays(sides), 0, _CHARACTERS)
        words = CountVectorizer(binary=True, token_pattern=_WORD)
        # One more text keeps the vocabulary from being empty.
        counts = words.fit_transform([*texts.fill_null("").to_pylist(), "a"])[:-1]
        is_target = np.repeat([False, True], [len(side) for side in sides])
        self.words = words.get_feature_names_out()
        self.shares = [np.asarray(counts[is_target == side].mean(0)).ravel() for side in (False, True)]

        held = np.concatenate([np.arange(len(side)) % 2 == 0 for side in sides])
        scores = np.zeros(len(texts))
        if min(map(len, sides)) > 1:
            weights = MultinomialNB().fit(counts[~held], is_target[~held]).feature_log_prob_
            scores = counts @ (weights[1] - weights[0])
        scores[texts.is_null().to_numpy(zero_copy_only=False)] = np.nan
        self.distance = kuiper(np.sort(scores[held & ~is_target]), np.sort(scores[held & is_target]))

    def _most_changed(self, sign: int) -> list[int]:
        """The words that gained most (1) or lost most (-1), on a scale on which chance moves all words alike."""
        before, after = np.arcsin(np.sqrt(np.clip(self.shares, 0, 1)))
        change = sign * (after - before) * np.array([_is_telling(word) for word in self.words])
        return [index for index in np.argsort(-change, kind="stable")[: MOST_BARS // 2] if change[index] > RELEVANT / 2]

    def findings(self) -> list[str]:
        if self.distance.size - abs(self.gaps[1] - self.gaps[0]) < RELEVANT <= abs(self.gaps[1] - self.gaps[0]):
            return []
        before, after = self.shares
        new = after[before == 0].sum()
        notes = [f"{percent(new / after.sum())} of the target's words are new"] if new else []
        for sign, change in ((1, "more"), (-1, "less")):
            if named := self._most_changed(sign)[:_NAMED_WORDS]:
                notes.append(f"{change} often {listed(self.words[named])}")
        return notes

    def histogram(self) -> Histogram:
        shown = [*self._most_changed(1), *self._most_changed(-1)]
        source, target = (shares[shown].tolist() for shares in self.shares)
        return Histogram("bars", self.words[shown].tolist(), source, target, "The share of texts with each word.")


def _is_telling(word: str) -> bool:
    return word not in ENGLISH_STOP_WORDS and not word.isdigit() and (len(word) > 1 or not word.isascii())
