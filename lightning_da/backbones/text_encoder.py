"""A text model of transformers with its tokenizer, read as sentence-transformers would read it."""

import functools
import hashlib
import inspect
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from lightning_da.backbones.libraries import quiet_transformers
from lightning_da.backbones.network import folder_state, loading, without_provenance

_DEFAULT_TOKENS = 512
_CHARACTERS_A_TOKEN = 100
"""More than a token of real text spans, so what lies beyond this many for each need not be tokenised."""
_TEST_TEXT = "Naïve Zebras don't pay €3.50, 你好!"


def _weighted_by_position(states: Tensor) -> Tensor:
    weights = torch.arange(1, len(states) + 1).to(states)
    return weights @ states / weights.sum()


POOLINGS: dict[str, Callable[[Tensor], Tensor]] = {
    "mean": lambda states: states.mean(0),
    "cls": lambda states: states[0],
    "max": lambda states: states.amax(0),
    "mean_sqrt_len_tokens": lambda states: states.sum(0) / len(states) ** 0.5,
    "weightedmean": _weighted_by_position,
    "lasttoken": lambda states: states[-1],
}
"""From one text's states, of shape (tokens, width), to a vector. Several are joined with ``+``."""
_POOLING_FLAGS = {
    "cls_token": "cls",
    "max_tokens": "max",
    "mean_tokens": "mean",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean_tokens": "weightedmean",
    "lasttoken": "lasttoken",
}


class TextEncoder(nn.Module):
    """Maps texts to unit-length rows.

    Attributes:
        pooling: The model's own, as keys of ``POOLINGS``.
        own_tokens: How many tokens of a text the model is meant to read.
        most_tokens: How many it can read, if that is limited.
        digest: Of the weights and the tokenizer. It does not depend on the model's place or the library's version.
        config_digest: Of the architecture's settings, which may.
    """

    def __init__(self, name: str) -> None:
        super().__init__()
        self.model, self.tokenizer = _pretrained(name)
        self.pooling, settings = _sentence_settings(name)
        self.lower_case = bool(settings.get("do_lower_case"))
        self.most_tokens = _positions(self.model)
        stated = self.tokenizer.model_max_length  # 1e30 where it states none
        limit = settings.get("max_seq_length") or (stated if stated < 1e9 else _DEFAULT_TOKENS)
        self.own_tokens = min(limit, self.most_tokens or limit)
        self.eval()

        used = (value for key, value in self.model.named_parameters() if not key.startswith("pooler."))
        weights = sorted(hashlib.sha256(value.detach().contiguous().numpy().data).hexdigest() for value in used)
        self.digest = digest_of([weights, self.tokenizer.get_vocab(), self.tokens([_TEST_TEXT], _DEFAULT_TOKENS)])
        self.config_digest = digest_of(without_provenance(json.loads(self.model.config.to_json_string(use_diff=False))))
        with torch.no_grad():
            self.width = self(self.tokens([_TEST_TEXT], self.own_tokens), self.pooling).shape[1]

    def tokens(self, texts: Sequence[str], limit: int) -> list[list[int]]:
        """The first ``limit`` tokens of each text, special ones included, and at least one."""
        starts = [text[: limit * _CHARACTERS_A_TOKEN].encode(errors="replace").decode() for text in texts]
        starts = [text.lower() for text in starts] if self.lower_case else starts
        encoded = self.tokenizer(starts, truncation=True, max_length=limit)["input_ids"]
        return [ids or [self.tokenizer.eos_token_id or 0] for ids in encoded]

    def forward(self, tokens: list[list[int]], pooling: str) -> Tensor:
        # Padded here, as some tokenizers have no padding token and others pad on the left, which moves positions.
        rows = [torch.tensor(ids) for ids in tokens]
        ids = pad_sequence(rows, batch_first=True, padding_value=self.tokenizer.pad_token_id or 0)
        mask = pad_sequence([torch.ones_like(row) for row in rows], batch_first=True)
        device = next(self.parameters()).device
        states = self.model(input_ids=ids.to(device), attention_mask=mask.to(device)).last_hidden_state
        pooled = [
            torch.cat([POOLINGS[mode](own[: len(row)]) for mode in pooling.split("+")])
            for own, row in zip(states, rows, strict=True)
        ]
        return nn.functional.normalize(torch.stack(pooled))


def digest_of(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]


def load_text_encoder(name: str) -> TextEncoder:
    """The model of that name or absolute folder, on the CPU. Callers share it."""
    return _load(name, folder_state(name, "**/*.json"))


@functools.lru_cache(maxsize=2)
def _load(name: str, state: tuple[Any, ...]) -> TextEncoder:
    advice = (
        "Check its name and the connection. For text, use backbone=minilm, "
        "or backbone=hf with backbone.name=<a text encoder or its folder>."
    )
    with loading(name, advice, extra="text"):
        return TextEncoder(name)


def _pretrained(name: str) -> tuple[Any, Any]:
    import transformers

    with quiet_transformers():
        model, report = transformers.AutoModel.from_pretrained(name, output_loading_info=True, trust_remote_code=False)
        inputs = inspect.signature(model.forward).parameters
        if "input_ids" not in inputs or "pixel_values" in inputs:
            raise ValueError(f"it is a {model.config.model_type} model, which is no text encoder")
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    if needed := sorted(key for key in report["missing_keys"] if not key.startswith(("pooler.", "decoder."))):
        raise ValueError(f"its file lacks {len(needed)} of the model's weights, such as {needed[0]}")
    if len(tokenizer) <= len(tokenizer.all_special_tokens) + 1:  # transformers makes up an empty one
        raise ValueError("it has no tokenizer files")
    return (model.get_encoder() if "decoder_input_ids" in inputs else model).float(), tokenizer


def _positions(model: Any) -> int | None:
    """RoBERTa and its kind start counting after the padding token's index."""
    count = getattr(model.config, "max_position_embeddings", None)
    if not count or count < 0:
        return None
    table = getattr(getattr(model, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    return count if padding is None else count - padding - 1


def _sentence_settings(name: str) -> tuple[str, dict[str, Any]]:
    """The pooling and the tokenizer's settings in a sentence-transformers model; defaults for any other."""
    modules = {module["type"].rpartition(".")[2]: module["path"] for module in _read(name, "modules.json") or []}
    if others := sorted(modules.keys() - {"Transformer", "Pooling", "Normalize"}):
        raise ValueError(f"it has a {others[0]} module, and only pooling and normalising are supported")
    if "Pooling" not in modules:
        return "mean", {}
    file = f"{modules['Pooling']}/config.json"
    config = _read(name, file) or {}
    modes = config.get("pooling_mode") or [
        mode for flag, mode in _POOLING_FLAGS.items() if config.get(f"pooling_mode_{flag}")
    ]
    modes = [modes] if isinstance(modes, str) else modes
    if not modes or not POOLINGS.keys() >= set(modes):
        raise ValueError(f"its {file} is missing or names no known pooling")
    return "+".join(modes), _read(name, "sentence_bert_config.json") or {}


def _read(name: str, file: str) -> Any:
    """One of the model's JSON files, or ``None`` if it has none."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils import EntryNotFoundError

    try:
        path = Path(name, file) if Path(name).is_absolute() else Path(hf_hub_download(name, file))
        return json.loads(path.read_bytes())
    except (EntryNotFoundError, FileNotFoundError):
        return None
