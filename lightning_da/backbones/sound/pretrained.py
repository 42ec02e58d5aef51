"""A pretrained sound model of transformers, such as wav2vec 2.0 or Whisper's encoder."""

import functools
import hashlib
import json
import math
from typing import Any

import numpy as np
import torch
from torch import nn

from lightning_da.backbones.extraction import inferring
from lightning_da.backbones.libraries import quiet_transformers
from lightning_da.backbones.network import folder_state, loading, without_provenance
from lightning_da.backbones.sound.pooling import segment_means
from lightning_da.backbones.text_encoder import digest_of
from lightning_da.core.errors import InputError

_PIECE_SECONDS = 10
"""Longer sounds pass in pieces, since attention's cost grows with the square of their length."""
_SHORTEST_SECONDS = 0.1


class SoundModel(nn.Module):
    """The encoder of a model, with the preprocessing that it was trained on.

    Attributes:
        digest: Of the weights. It does not depend on the model's place or the library's version.
        config_digest: Of the architecture's and the preprocessing's settings, which may.
    """

    def __init__(self, name: str) -> None:
        super().__init__()
        self.encoder, self.extractor = _pretrained(name)
        self.rate: int = self.extractor.sampling_rate
        self.eval()
        used = (value for key, value in self.encoder.named_parameters() if not _is_unused(key))
        self.digest = digest_of(sorted(hashlib.sha256(each.detach().contiguous().numpy()).hexdigest() for each in used))
        settings = (self.encoder.config.to_json_string(use_diff=False), self.extractor.to_json_string())
        self.config_digest = digest_of([without_provenance(json.loads(each)) for each in settings])
        with torch.no_grad():
            states = self(np.zeros(self.rate, np.float32))
        self.layers, self.width = len(states) - 1, states[0].shape[1]

    def forward(self, samples: np.ndarray) -> list[torch.Tensor]:
        """Each layer's states, of shape (n_frames, width). A sound passes alone, as padding would change them."""
        samples = np.pad(samples, (0, max(0, round(_SHORTEST_SECONDS * self.rate) - len(samples))))
        inputs = self.extractor(samples, sampling_rate=self.rate, return_tensors="pt")
        states = self.encoder(**inputs.to(self.encoder.device), output_hidden_states=True).hidden_states
        share = len(samples) / getattr(self.extractor, "n_samples", len(samples))  # Whisper pads to 30 seconds
        return [layer[0, : math.ceil(share * layer.shape[1])] for layer in states]


class HiddenStates:
    """The means over time of one layer of a model."""

    def __init__(self, name: str, layer: int | None, segments: int) -> None:
        self.name, self.segments, self.model = name, segments, _load(name, folder_state(name))
        self.layer = round(2 * self.model.layers / 3) if layer is None else layer
        if self.layer > self.model.layers:
            raise InputError(f"backbone.layer must be at most {self.model.layers} for {name}; got {layer}.")
        self.rate, self.width = self.model.rate, self.model.width * segments
        self.identity = f"{self.model.digest}-sound-{digest_of([self.model.config_digest, self.layer, segments])}"

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        pieces = np.array_split(samples, math.ceil(len(samples) / (_PIECE_SECONDS * self.rate)))
        with inferring(self.name, self.model.encoder.device):
            frames = torch.cat([self.model(piece)[self.layer].cpu() for piece in pieces]).numpy()
        return segment_means(frames, np.full(len(frames), 1 / len(frames)), self.segments).ravel().astype(np.float32)


@functools.lru_cache(maxsize=2)
def _load(name: str, state: tuple[Any, ...]) -> SoundModel:
    advice = "Check its name and the connection, or use backbone=log_mel, which needs no download."
    with loading(name, advice, extra="sound"):
        return SoundModel(name)


def _pretrained(name: str) -> tuple[Any, Any]:
    import transformers

    with quiet_transformers():
        model, report = transformers.AutoModel.from_pretrained(name, output_loading_info=True, trust_remote_code=False)
        if model.main_input_name not in ("input_values", "input_features"):
            raise ValueError(f"it is a {model.config.model_type} model, which takes no sound")
        extractor = transformers.AutoFeatureExtractor.from_pretrained(name, trust_remote_code=False)
    if needed := sorted(key for key in report["missing_keys"] if not _is_unused(key)):
        raise ValueError(f"its file lacks {len(needed)} of the model's weights, such as {needed[0]}")
    return (model.get_encoder() if model.config.is_encoder_decoder else model).float(), extractor


def _is_unused(weight: str) -> bool:
    """Those that only pretraining or decoding needs."""
    return weight.startswith(("masked_spec_embed", "decoder."))
