"""Sound models of transformers, against that library's own outputs."""

import numpy as np
import pytest
import soundfile
import torch

from lightning_da import Files, InputError
from lightning_da.backbones.sound.extraction import pinned, sound_features
from lightning_da.backbones.sound.spec import parse_sound_backbone
from tests.backbones.parts import require_weights
from tests.inputs.test_sounds import save, sound_folders, tone

transformers = pytest.importorskip("transformers")
pytestmark = pytest.mark.slow


def tiny_wav2vec2(folder, seed=0):
    torch.manual_seed(seed)
    sizes = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 16}
    config = transformers.Wav2Vec2Config(conv_dim=[8] * 7, num_conv_pos_embedding_groups=2, **sizes)
    model = transformers.Wav2Vec2Model(config).eval()
    model.save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(folder)
    return model


def test_a_row_is_the_mean_of_a_layer_two_thirds_up(tmp_path):
    model = tiny_wav2vec2(tmp_path / "model")
    files = Files(sound_folders("lab", 1, 16000), "lab/low", backbone=f"hf:{tmp_path / 'model'}")
    samples = torch.tensor(soundfile.read("lab/low/0.wav", dtype="float32")[0])
    states = model(((samples - samples.mean()) / samples.std(correction=0))[None], output_hidden_states=True)
    np.testing.assert_allclose(files.domain("low").rows, states.hidden_states[2].mean(1).detach(), atol=1e-3)


def test_very_short_and_long_sounds_pass_and_other_weights_are_refused(tmp_path):
    tiny_wav2vec2(folder := tmp_path / "model")
    paths = [save("short.wav", tone(900)[:5]), save("long.wav", tone(900, seconds=25))]
    backbone, _ = pinned(parse_sound_backbone({"features": "wav2vec2", "name": str(folder), "segments": 2}), paths)
    assert sound_features(paths, backbone, "field")[0].shape == (2, 32)
    with pytest.raises(InputError, match=r"backbone\.layer must be at most 3"):
        pinned(parse_sound_backbone({"library": "hf", "name": str(folder), "layer": 4}), paths)
    tiny_wav2vec2(folder, seed=1)
    with pytest.raises(InputError, match="no longer has the weights"):
        sound_features(paths, parse_sound_backbone(backbone.describe()), "field")


def test_whisper_is_read_without_its_padding():
    require_weights(name := "openai/whisper-tiny")
    path = save("a.wav", tone(900, 16000, seconds=1), 16000)
    rows, _ = sound_features([path], pinned(parse_sound_backbone(f"hf:{name}"), [path])[0], "field")
    extractor, encoder = (kind.from_pretrained(name) for kind in (transformers.AutoProcessor, transformers.AutoModel))
    inputs = extractor(soundfile.read(path)[0], sampling_rate=16000, return_tensors="pt").input_features
    with torch.no_grad():
        states = encoder.encoder(inputs, output_hidden_states=True).hidden_states[3]
    np.testing.assert_allclose(rows, states[:, :50].mean(1), atol=1e-3)  # 50 frames a second
