"""Choosing a sentence encoder, which needs no transformers."""

import subprocess
import sys
from pathlib import Path

import pytest
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

from lightning_da import Files, InputError
from lightning_da.backbones.sentences import text_backbone
from lightning_da.backbones.spec import TextBackbone, parse_text_backbone
from tests.backbones.parts import class_folders

ROOT = Path(__file__).parents[2]


def config(choice, *overrides):
    with initialize_config_dir(str(ROOT / "conf"), version_base=None):
        return OmegaConf.to_container(compose(f"backbone/{choice}", list(overrides)).backbone, resolve=True)


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        ("minilm", TextBackbone("sentence-transformers/all-MiniLM-L6-v2")),
        ("mpnet", TextBackbone("sentence-transformers/all-mpnet-base-v2")),
        ("e5_small", TextBackbone("intfloat/e5-small-v2", "query: ")),
        ("none", None),
    ],
)
def test_a_preset_by_its_name_or_its_config(choice, expected):
    assert parse_text_backbone(choice) == parse_text_backbone(config(choice)) == expected


def test_options():
    changed = config("e5_small", "backbone.prefix=''", "backbone.max_tokens=64")
    assert parse_text_backbone(changed) == TextBackbone("intfloat/e5-small-v2", "", 64)
    named = config("hf", "backbone.name=a/b", "+backbone.prefix='passage: '")
    assert parse_text_backbone(named) == TextBackbone("a/b", "passage: ")
    assert text_backbone("none") is None


@pytest.mark.parametrize("choice", ["dinov2_small", "resnet50", "timm", "joined", "surf"])
def test_an_image_backbone_is_refused_for_text(choice):
    with pytest.raises(InputError, match=r"is for images\. For text, use minilm"):
        text_backbone(config(choice))


@pytest.mark.parametrize(
    ("backbone", "message"),
    [
        ("minlm", "is unknown.*Did you mean minilm"),
        ("hf:", "needs a model's name"),
        ({"features": "minilm", "finetune": True}, "cannot be fine-tuned"),
        ({"features": "minilm", "max_tokens": 0}, "max_tokens must be a whole number"),
        ({"features": "minilm", "max_token": 9}, "Did you mean max_tokens"),
    ],
)
def test_bad_choices(backbone, message):
    with pytest.raises(InputError, match=message):
        text_backbone(backbone)


def test_a_text_preset_is_refused_for_images(tmp_path):
    class_folders(tmp_path / "lab")
    class_folders(tmp_path / "field")
    for backbone in ("minilm", config("e5_small"), {"parts": ["resnet50", "mpnet"]}):
        with pytest.raises(InputError, match="is for the text in a table"):
            Files("lab", "field", backbone=backbone).datamodule()


def test_transformers_is_needed_only_to_load_a_model():
    code = "import sys; sys.modules['transformers'] = None; import lightning_da.backbones.sentences as s; "
    run = subprocess.run([sys.executable, "-c", code + "s.text_backbone('minilm')"], cwd=ROOT, capture_output=True)
    assert b"add the text extra: pip install '.[text]'" in run.stderr


@pytest.mark.parametrize(
    ("name", "prefix"),
    [
        ("intfloat/e5-base-v2", "query: "),
        ("intfloat/multilingual-e5-large", "query: "),
        ("intfloat/multilingual-e5-large-instruct", ""),
        ("google/byt5-small", ""),
    ],
)
def test_an_e5_model_gets_its_prefix_by_name_too(name, prefix):
    assert parse_text_backbone(f"hf:{name}").prefix == prefix
    assert parse_text_backbone({"library": "hf", "name": name, "prefix": ""}).prefix == ""
