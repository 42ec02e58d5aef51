"""The names of classes, embedded in the space of an image-text backbone's image features."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from lightning_da.backbones.extraction import inferring
from lightning_da.backbones.libraries import quiet_transformers
from lightning_da.backbones.network import folder_state, load_network, loading
from lightning_da.backbones.spec import PRESETS, Part, parse_backbone, prefers_sound
from lightning_da.core.locations import data_root

_PROMPT = "a photo of a {}."
_SHARED_SPACE = ("siglip", "siglip2")
"""CLIP is not among them: its features here are those before its projection into the texts' space."""
_BATCH_SIZE = 32


def embed_class_names(backbone: str | Mapping[str, Any] | None, names: Sequence[Any]) -> Tensor | None:
    """One unit row for each name, to compare by cosine with the backbone's features before any preprocessing.

    It is ``None`` unless the backbone is one frozen SigLIP model with its text tower.

    Args:
        backbone: A preset's name, a ``backbone`` config, or ``schema.origin.get("backbone")``.
        names: Underscores are read as spaces.
    """
    if prefers_sound(backbone or "none"):
        return None
    parsed = parse_backbone(backbone or {})
    if len(parsed.parts) != 1 or parsed.finetune or (part := parsed.parts[0]).library != "hf":
        return None
    if part.name in {preset.name for name, preset in PRESETS.items() if not name.startswith("siglip")}:
        return None  # ready features need neither the network nor the vision extra
    texts = tuple(map(str, names))
    rows = _ready(part, texts)
    if rows is None:
        rows = _computed(part, texts, folder_state(part.name))
    return None if rows is None else normalize(rows)


def _ready(part: Part, names: tuple[str, ...]) -> Tensor | None:
    """From a ``class_names.npz`` beside a benchmark's ready features."""
    root = data_root()
    for path in sorted(root.glob(f"*/{part.features}/class_names.npz")) if root and part.features else ():
        with loading(str(path), "Replace that file, or remove it."), np.load(path) as ready:
            rows = dict(zip(ready["classes"].tolist(), ready["X"], strict=True))
        if rows.keys() >= set(names):
            return torch.from_numpy(np.stack([rows[name] for name in names])).float()
    return None


@functools.lru_cache(maxsize=4)
def _computed(part: Part, names: tuple[str, ...], state: tuple[Any, ...]) -> Tensor | None:
    if load_network(part).blueprint.architecture["config"]["model_type"] not in _SHARED_SPACE:
        return None
    import transformers

    with loading(part.name, "Class names need its text tower and its tokenizer."), quiet_transformers():
        model, report = transformers.AutoModel.from_pretrained(
            part.name, output_loading_info=True, trust_remote_code=False
        )
        if any(key.startswith("text_model.") for key in report["missing_keys"]):
            return None
        tower = model.text_model.float().eval()
        tokenizer = transformers.AutoTokenizer.from_pretrained(part.name, trust_remote_code=False)
    # As SigLIP was trained: in lower case, padded to its full length, and with no attention mask.
    prompts = [_PROMPT.format(name.replace("_", " ").lower()) for name in names]
    length = model.config.text_config.max_position_embeddings
    tokens = tokenizer(prompts, padding="max_length", truncation=True, max_length=length, return_tensors="pt")
    with inferring(part.name, torch.device("cpu")):
        return torch.cat([tower(input_ids=ids).pooler_output for ids in tokens["input_ids"].split(_BATCH_SIZE)])
