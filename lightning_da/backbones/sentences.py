"""A frozen sentence encoder's features for texts, each computed once."""

import hashlib
from collections.abc import Generator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from lightning_da.backbones.cache import FeatureCache
from lightning_da.backbones.extraction import choose_device, inferring, on_device
from lightning_da.backbones.parallel import on_every_rank
from lightning_da.backbones.resumable import Extraction, Features
from lightning_da.backbones.spec import parse_text_backbone
from lightning_da.backbones.text_encoder import TextEncoder, digest_of, load_text_encoder
from lightning_da.core.distributed import world_group
from lightning_da.core.errors import InputError, check_integer


def text_backbone(backbone: str | Mapping[str, Any]) -> dict[str, Any] | None:
    """What a checkpoint needs in order to embed new texts alike, and to notice other weights. This loads the model.

    Args:
        backbone: A preset's name, ``hf:NAME``, ``none``, or a ``backbone`` config.

    Returns:
        ``name``, ``digest``, ``pooling``, ``max_tokens``, ``prefix`` and ``width``; or ``None`` for no backbone.
    """
    if (spec := parse_text_backbone(backbone)) is None:
        return None
    encoder = load_text_encoder(spec.name)
    limit = spec.max_tokens or encoder.own_tokens
    if encoder.most_tokens is not None and limit > encoder.most_tokens:
        raise InputError(f"backbone.max_tokens must be at most {encoder.most_tokens} for {spec.name}; got {limit}.")
    return {
        "name": spec.name,
        "digest": encoder.digest,
        "pooling": encoder.pooling,
        "max_tokens": limit,
        "prefix": spec.prefix,
        "width": encoder.width,
    }


def embed_texts(
    texts: Sequence[str],
    identity: Mapping[str, Any],
    device: str = "auto",
    batch_size: int = 32,
    *,
    name: str = "texts",
    shared: bool = True,
) -> np.ndarray:
    """One float32 row of unit length a text.

    Args:
        identity: What :func:`text_backbone` gave.
        name: What the progress bar calls the texts.
        shared: Whether, in a distributed job, every rank makes this call with the same texts. They then share the work.
    """
    check_integer("backbone.batch_size", batch_size)
    keys = [hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest() for text in texts]
    if not keys:
        return np.zeros((0, identity["width"]), np.float32)
    chosen, group = choose_device(device), world_group() if shared else None
    on_every_rank(lambda: _unchanged(identity).width, group)  # a download may fail on one rank alone
    encoder, by_key = _unchanged(identity), dict(zip(keys, texts, strict=True))
    reading = digest_of([encoder.config_digest, *(identity[key] for key in ("pooling", "max_tokens", "prefix"))])
    extraction = Extraction(
        FeatureCache(f"{encoder.digest}-text-{reading}", identity["width"]),
        lambda missing: _batches({key: by_key[key] for key in missing}, encoder, identity, chosen, batch_size),
        name,
        Path(identity["name"]).name,
        group,
    )
    rows = extraction.features(by_key)
    return np.stack([rows[key] for key in keys])


def _unchanged(identity: Mapping[str, Any]) -> TextEncoder:
    encoder = load_text_encoder(identity["name"])
    if encoder.digest != identity["digest"]:
        raise InputError(
            f"The backbone {identity['name']} no longer has the weights or the tokenizer that this model was "
            "trained on. Restore them, or train again."
        )
    return encoder


def _batches(
    texts: dict[str, str], encoder: TextEncoder, identity: Mapping[str, Any], device: torch.device, size: int
) -> Generator[Features, None, None]:
    """Texts of like length go together, to save padding; the longest first, so that a lack of memory shows at once."""

    def tokens(keys: list[str]) -> list[list[int]]:
        return encoder.tokens([identity["prefix"] + texts[key] for key in keys], identity["max_tokens"])

    def in_batches(keys: list[str]) -> list[list[str]]:
        return [keys[start : start + size] for start in range(0, len(keys), size)]

    lengths = {key: len(ids) for keys in in_batches(list(texts)) for key, ids in zip(keys, tokens(keys), strict=True)}
    with on_device(encoder, device):
        for keys in in_batches(sorted(texts, key=lambda key: -lengths[key])):
            with inferring(identity["name"], device):
                rows = encoder(tokens(keys), identity["pooling"]).cpu().numpy()
            if not np.isfinite(rows).all():
                raise InputError(f"{identity['name']} gives NaN or infinity for a text. Check its weights.")
            yield dict(zip(keys, rows, strict=True))
