"""timm, transformers and torchvision, each against its own way of computing features."""

import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image

from lightning_da import FineTuningModule, InputError, PairedDataModule, load_model
from lightning_da.backbones.blocks import blocks_of, keep_last_blocks
from lightning_da.backbones.class_names import embed_class_names
from lightning_da.inputs.media.images import image_origin
from tests.backbones.parts import class_folders, picture, read_images, require_weights, save
from tests.support import fit

timm = pytest.importorskip("timm", reason="needs the vision extra")
transformers = pytest.importorskip("transformers", reason="needs the vision extra")
torchvision = pytest.importorskip("torchvision", reason="needs the vision extra")

SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
VIT = SMALL | {"image_size": 32, "patch_size": 8}
SQUARE = {"size": {"height": 32, "width": 32}}
SHORT_SIDE = {"size": {"shortest_edge": 32}, "crop_size": {"height": 32, "width": 32}}


def features(path, library, name, **options):
    return read_images(path, {"library": library, "name": str(name), "device": "cpu"} | options, "x", False).rows


def hf_model(kind):
    """A small model with random weights, its processor, and how its features are read."""
    t = transformers
    if kind == "vit classifier":  # saved without the pooler that its base class would make up
        model, processor = t.ViTForImageClassification(t.ViTConfig(**VIT)), t.ViTImageProcessor(**SQUARE)
        return model, processor, lambda x: model.vit(x).last_hidden_state[:, 0]
    if kind == "dinov2":
        model = t.Dinov2Model(t.Dinov2Config(**VIT, drop_path_rate=0.5))
        return model, t.BitImageProcessor(**SHORT_SIDE), lambda x: model(x).last_hidden_state[:, 0]
    if kind == "clip":
        model = t.CLIPModel(t.CLIPConfig(text_config=SMALL, vision_config=VIT))
        return model, t.CLIPImageProcessor(**SHORT_SIDE), lambda x: model.vision_model(x).pooler_output
    if kind == "clip classifier":  # saved without the text tower
        model = t.CLIPForImageClassification(t.CLIPConfig(text_config=SMALL, vision_config=VIT))
        return model, t.CLIPImageProcessor(**SHORT_SIDE), lambda x: model.vision_model(x).pooler_output
    if kind == "mae":
        model = t.ViTMAEModel(t.ViTMAEConfig(**VIT))
        whole = t.ViTMAEModel(t.ViTMAEConfig(**VIT, mask_ratio=0.0)).eval()
        whole.load_state_dict(model.state_dict())
        return model, t.ViTImageProcessor(**SQUARE), lambda x: whole(x).last_hidden_state[:, 0]
    model = t.ResNetModel(t.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1]))
    return model, t.MobileViTImageProcessor(**SHORT_SIDE), lambda x: model(x).pooler_output.flatten(1)


def timm_model(name, folder, **arguments):
    model = timm.create_model(name, **arguments).eval()
    timm.models._hub.save_for_hf(model, folder, model_args=arguments or None, safe_serialization=True)
    return model


def fine_tune_and_reload(tmp_path, library, **options):
    """The checkpoint must predict the same after the model's folder is gone."""
    backbone = {"library": library, "name": str(tmp_path / "model"), "finetune": True} | options
    class_folders(tmp_path / "set", per_class=1)
    domain = read_images(tmp_path / "set", backbone, "set", need_labels=True)
    data = PairedDataModule(domain, target=domain, batch_size=3, origin={"backbone": image_origin(backbone)})
    model = fit(FineTuningModule(hidden=8, backbone_lr=1e-2), data, 1)
    assert all(parameter.grad is not None for parameter in model.encoder.parameters() if parameter.requires_grad)
    model.save(tmp_path / "model.ckpt")
    shutil.rmtree(tmp_path / "model")
    loaded = load_model(tmp_path / "model.ckpt")
    again = read_images(tmp_path / "set", loaded.schema.origin["backbone"], "new", need_labels=False)
    np.testing.assert_allclose(loaded.transform(again), model.transform(domain), atol=1e-6)


@pytest.mark.parametrize("kind", ["vit classifier", "dinov2", "clip", "clip classifier", "mae", "resnet on BGR"])
def test_transformers_folders(tmp_path, kind):
    model, processor, reference = hf_model(kind)
    model.eval().save_pretrained(tmp_path / "model")
    processor.save_pretrained(tmp_path / "model")
    image = picture(size=(32, 32))
    with torch.no_grad():
        expected = reference(processor(image, return_tensors="pt")["pixel_values"])
    np.testing.assert_allclose(features(save(image, tmp_path / "a.png"), "hf", "model"), expected, atol=1e-4)
    fine_tune_and_reload(tmp_path, "hf", image_size=48)


@pytest.mark.parametrize(
    ("name", "arguments", "size"), [("test_resnet", {}, None), ("test_vit", {"depth": 2}, None), ("test_vit", {}, 64)]
)
def test_timm_folders(tmp_path, name, arguments, size):
    model = timm_model(name, tmp_path / "model", **arguments)
    config = timm.data.resolve_model_data_config(model) | {"crop_pct": 1.0}
    image = picture(size=config["input_size"][1:])
    with torch.no_grad():
        pixels = timm.data.create_transform(**config)(image)[None]
        expected = model.forward_head(model.forward_features(pixels), pre_logits=True)
    np.testing.assert_allclose(features(save(image, tmp_path / "a.png"), "timm", "model"), expected, atol=1e-4)
    fine_tune_and_reload(tmp_path, "timm", image_size=size)


def test_siglip_2_gets_its_images_as_patches(tmp_path):
    config = transformers.Siglip2Config(text_config=SMALL | {"vocab_size": 9}, vision_config=SMALL | {"patch_size": 8})
    model = transformers.Siglip2Model(config).eval()
    processor = transformers.Siglip2ImageProcessor(patch_size=8, max_num_patches=16)
    for part in (model, processor):
        part.save_pretrained(tmp_path / "model")
    image = picture(size=(32, 32))
    with torch.no_grad():
        expected = model(**processor(image, return_tensors="pt"), input_ids=torch.tensor([[1]])).vision_model_output
    found = features(save(image, tmp_path / "a.png"), "hf", "model")
    np.testing.assert_allclose(found, expected.pooler_output, atol=1e-4)
    fine_tune_and_reload(tmp_path, "hf")


@pytest.mark.parametrize("library", ["hf", "timm"])
def test_a_model_of_one_channel_gets_grey_images(tmp_path, library):
    image = picture(size=(32, 32))
    grey = torch.tensor(np.array(image.convert("F")))[None, None] / 255
    if library == "hf":
        model = transformers.ViTModel(transformers.ViTConfig(**VIT, num_channels=1)).eval()
        for part in (model, transformers.ViTImageProcessor(**SQUARE, image_mean=[0.3], image_std=[0.2])):
            part.save_pretrained(tmp_path / "model")
        expected = model((grey - 0.3) / 0.2).pooler_output
    else:
        overlay = {"input_size": (1, 32, 32), "mean": (0.3,), "std": (0.2,)}
        model = timm.create_model("test_resnet", in_chans=1, pretrained_cfg_overlay=overlay).eval()
        timm.models._hub.save_for_hf(model, tmp_path / "model", safe_serialization=True)
        expected = model.forward_head(model.forward_features((grey - 0.3) / 0.2), pre_logits=True)
    found = features(save(image, tmp_path / "a.png"), library, "model")
    np.testing.assert_allclose(found, expected.detach(), atol=1e-4)
    fine_tune_and_reload(tmp_path, library)


def test_blocks_are_residual_blocks_or_transformer_layers():
    resnet, vit = timm.create_model("resnet18"), hf_model("dinov2")[0]
    assert list(blocks_of(resnet)) == [*resnet.layer1, *resnet.layer2, *resnet.layer3, *resnet.layer4]
    keep_last_blocks(vit, 1)
    frozen = {name for name, parameter in vit.named_parameters() if not parameter.requires_grad}
    assert frozen == {name for name, _ in vit.embeddings.named_parameters("embeddings")}


def test_a_folder_is_known_by_its_weights_and_not_its_path(tmp_path):
    path = save(picture(), tmp_path / "a.png")
    for _ in range(2):
        hf_model("dinov2")[0].save_pretrained(tmp_path / "model")
        rows = features(path, "hf", "model")
    shutil.move(tmp_path / "model", tmp_path / "moved [1]")
    np.testing.assert_array_equal(features(path, "hf", "moved [1]"), rows)
    assert len(list((tmp_path / "cache/features").rglob("*.npz"))) == 2


def test_unsuitable_models_are_refused(tmp_path):
    path = save(picture(), tmp_path / "a.png")
    transformers.BertModel(transformers.BertConfig(**SMALL, vocab_size=9)).save_pretrained(tmp_path / "bert")
    with pytest.raises(InputError, match="bert model, which takes no images"):
        features(path, "hf", "bert")
    hf_model("dinov2")[0].save_pretrained(tmp_path / "model")
    config = tmp_path / "model/config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"num_hidden_layers": 2, "stage_names": None}))
    with pytest.raises(InputError, match=r"lacks \d+ of the model's weights"):
        features(path, "hf", "model")
    transformers.ViTModel(transformers.ViTConfig(**VIT, num_channels=5)).save_pretrained(tmp_path / "bands")
    with pytest.raises(InputError, match=r"5 channels.*Choose another model"):
        features(path, "hf", "bands")
    with pytest.raises(InputError, match="timm has no such model"):
        features(path, "timm", "resnet_18")


def test_alexnet_gives_the_last_hidden_layer(tmp_path, monkeypatch):
    model, weights = torchvision.models.alexnet().eval(), torchvision.models.AlexNet_Weights
    monkeypatch.setattr(weights, "get_state_dict", lambda *arguments, **options: model.state_dict())
    image, inputs = picture(size=(224, 224)), []
    model.classifier[6].register_forward_pre_hook(lambda module, given: inputs.extend(given))
    with torch.no_grad():
        model(weights.IMAGENET1K_V1.transforms(resize_size=224)(image)[None])
    rows = read_images(save(image, tmp_path / "a.png"), {"features": "alexnet", "device": "cpu"}, "x", False).rows
    assert rows.shape == (1, 4096)
    np.testing.assert_allclose(rows, inputs[0], atol=1e-6)


@pytest.mark.parametrize(
    ("preset", "repository"), [("dinov2-small", "facebook/dinov2-small"), ("resnet50", "timm/resnet50.tv_in1k")]
)
@pytest.mark.parametrize("domain", ["dslr", "webcam"])
def test_presets_reproduce_the_ready_features(tmp_path, real_data, preset, repository, domain):
    folder = real_data(f"office31/images/{domain}/images")
    with np.load(real_data(f"office31/{preset}/{domain}.npz")) as ready:
        files, expected = ready["files"][::200], ready["X"][::200].astype(np.float32)
    require_weights(repository)
    (tmp_path / "list.txt").write_text("\n".join(str(folder / name) for name in files))
    rows = read_images(tmp_path / "list.txt", preset, domain, need_labels=False).rows
    assert torch.cosine_similarity(torch.tensor(rows), torch.tensor(expected)).min() >= 0.999


def test_siglip_reproduces_the_ready_features_and_class_names(real_data, monkeypatch):
    with np.load(real_data("office31/siglip-base/webcam.npz")) as ready:
        file, expected = ready["files"][0], torch.tensor(ready["X"][:1]).float()
    names, path = ["back_pack", "mug"], real_data(f"office31/images/webcam/images/{file}")
    with np.load(real_data("office31/siglip-base/class_names.npz")) as ready:
        expected_names = torch.tensor(ready["X"][np.isin(ready["classes"], names)]).float()
    require_weights("google/siglip-base-patch16-224")
    monkeypatch.delenv("LIGHTNING_DA_DATA", raising=False)
    rows = torch.tensor(read_images(path, "siglip_base", "x", need_labels=False).rows)
    assert torch.cosine_similarity(rows, expected) >= 0.999
    embedded = embed_class_names(image_origin("siglip_base"), names)
    assert torch.cosine_similarity(embedded, expected_names).min() >= 0.999
    assert (rows @ embedded.T).argmax() == 0


def test_a_model_without_texts_in_its_features_space_embeds_no_names(tmp_path):
    config = transformers.SiglipConfig(text_config=SMALL | {"vocab_size": 9}, vision_config=VIT)
    for name, model in {
        "clip": hf_model("clip")[0],
        "tuned": transformers.SiglipForImageClassification(config),
    }.items():
        model.save_pretrained(tmp_path / name)
        assert embed_class_names(f"hf:{tmp_path / name}", ["mug"]) is None


def test_a_timm_model_by_name(tmp_path):
    require_weights("timm/resnet18.a1_in1k")
    path = save(picture(size=(300, 200)), tmp_path / "a.png")
    model = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
    t = torchvision.transforms
    prepare = t.Compose([t.Resize((224, 224)), t.ToTensor(), t.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))])
    with torch.no_grad(), Image.open(path) as image:
        expected = model(prepare(image)[None])
    for name in ("resnet18.a1_in1k", "timm/resnet18.a1_in1k"):
        np.testing.assert_allclose(features(path, "timm", name), expected, atol=1e-4)
