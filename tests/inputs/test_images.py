import os
import shutil
import sys

import numpy as np
import pytest

from lightning_da import InputError
from lightning_da.backbones import network
from lightning_da.inputs.media import listing as image_listing
from tests.backbones.parts import (
    class_folders,
    expected_features,
    is_image_input,
    list_images,
    picture,
    read_images,
    save,
)


def test_class_folders_give_labels_ids_and_features(tmp_path, tiny):
    paths = class_folders(tmp_path / "mes photos [1] é", per_class=2)
    domain = read_images(tmp_path / "mes photos [1] é", tiny, "lab", need_labels=True)
    assert domain.labels.tolist() == ["blue", "blue", "green", "green", "red", "red"]
    assert domain.ids.tolist()[:3] == ["blue/00.png", "blue/01.png", "green/00.png"]
    np.testing.assert_allclose(domain.rows, expected_features(paths), atol=1e-5)


def test_wrappers_subfolders_upper_case_and_stray_files(tmp_path):
    for name in ("cat/A.JPG", "cat/2024/b.Png", "dog/c.jpeg", "dog/.hidden/d.png"):
        save(picture(), tmp_path / "set/images" / name)
    for name in (".DS_Store", "images/cat/Thumbs.db", "images/cat/._A.JPG", "images/cat/A.CR2", "__MACOSX/x.jpg"):
        (tmp_path / "set" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "set" / name).write_text("stray")
    listing = list_images(tmp_path / "set", need_labels=True)
    assert listing.ids == ["images/cat/2024/b.Png", "images/cat/A.JPG", "images/dog/c.jpeg"]
    assert listing.labels == ["cat", "cat", "dog"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs a file system that keeps names as given")
def test_names_from_other_systems(tmp_path):
    for name in ("cafe\u0301/1.png", "tea/" + os.fsdecode(b"\xe9.png")):
        save(picture(), tmp_path / "set" / name)
    listing = list_images(tmp_path / "set", need_labels=True)
    assert (listing.labels, listing.ids[1]) == (["caf\u00e9", "tea"], "tea/\\xe9.png")
    assert all(path.is_file() for path in listing.paths)


def test_linked_folders_are_followed_but_not_in_circles(tmp_path):
    class_folders(tmp_path / "set", per_class=1)
    save(picture(), tmp_path / "elsewhere/a.png")
    (tmp_path / "set/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "set/red/up").symlink_to(tmp_path / "set")
    assert list_images(tmp_path / "set", need_labels=True).labels == ["blue", "green", "linked", "red"]


def test_a_broken_link_is_named(tmp_path, tiny):
    class_folders(tmp_path / "set")
    (tmp_path / "set/red/gone.png").symlink_to(tmp_path / "nowhere.png")
    with pytest.raises(InputError, match=r"gone\.png is not a file"):
        read_images(tmp_path / "set", tiny, "lab", need_labels=True)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a.png", "b.png"], "all its images in one folder"),
        (["a/1.png", "b/1.png", "c.png"], r"c\.png lies beside"),
        (["test/cat/1.png", "train/cat/1.png"], "splits test, train, which are not classes"),
    ],
)
def test_images_outside_class_folders_serve_only_as_a_target(tmp_path, names, message):
    for name in names:
        save(picture(), tmp_path / "set" / name)
    listing = list_images(tmp_path / "set", need_labels=False)
    assert (listing.ids, listing.labels) == (names, None)
    with pytest.raises(InputError, match=message):
        list_images(tmp_path / "set", need_labels=True)


def test_a_picture_that_cannot_be_decoded_is_not_dropped(tmp_path):
    class_folders(tmp_path / "set")
    (tmp_path / "set/red/IMG_1.HEIC").write_bytes(b"x")
    with pytest.raises(InputError, match=r"red/IMG_1\.HEIC is in a format.*Convert it"):
        list_images(tmp_path / "set", need_labels=True)


def test_empty_missing_and_oversized_folders(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="holds no images"):
        list_images(tmp_path, need_labels=False)
    with pytest.raises(InputError, match="There are no images at"):
        list_images(tmp_path / "typo", need_labels=False)
    class_folders(tmp_path / "set")
    monkeypatch.setattr(image_listing, "MAX_FILES", 8)
    with pytest.raises(InputError, match="more than 8 files"):
        list_images(tmp_path / "set", need_labels=False)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("place", ["list.txt", "lists/list.txt"])
def test_list_files_as_people_save_them(tmp_path, encoding, place):
    paths = [save(picture(), tmp_path / "data" / name) for name in ("b/é 1.JPG", "a/2.png", "3.png")]
    (tmp_path / "data/lists").mkdir()
    text = f"# my list\r\nb/é 1.JPG 7\r\n\r\na\\2.png\t-1 \r\n{paths[2]} 7"
    (tmp_path / "data" / place).write_bytes(text.encode(encoding))
    assert is_image_input(tmp_path / "data" / place)
    listing = list_images(tmp_path / "data" / place, need_labels=True)
    assert (listing.paths, listing.labels, listing.ids[0]) == (paths, [7, -1, 7], "b/é 1.JPG")


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("a.png 007\na.png 1", ["007", "1"]),
        ("a.png desk lamp\na.png mug", ["desk lamp", "mug"]),
        ("a.png\na.png", None),
    ],
)
def test_list_labels_come_back_as_given(tmp_path, text, labels):
    save(picture(), tmp_path / "a.png")
    (tmp_path / "list.txt").write_text(text)
    assert list_images(tmp_path / "list.txt", need_labels=False).labels == labels


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.png 1\n\nb.png 2", r"line 3: there is no image at .*b\.png"),
        ("a.png 1\na.png", "line 2: the label is missing"),
        ("a.png 1\nnonsense", 'line 2: "nonsense" is not'),
    ],
)
def test_a_bad_line_is_named(tmp_path, text, message):
    save(picture(), tmp_path / "a.png")
    (tmp_path / "list.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        list_images(tmp_path / "list.txt", need_labels=False)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("table.csv", "a.png,1\n"),
        ("table.txt", "a.png,0.5,0.25,cat\n"),
        ("table.txt", "a.png 0.5 0.25 1\n"),
        ("table.txt", "a.png\t0.5\t0.25\tcat\n"),
        ("table.txt", "0.5 0.25 a.png\n"),
        ("table.txt", "file\tx\ty\na.png\t1\t2\n"),
        ("rows.txt", "1 1:0.5 2:0.25\n"),
        ("empty.txt", ""),
    ],
)
def test_tables_are_not_taken_for_images(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert not is_image_input(tmp_path / name)
    assert not is_image_input(tmp_path)
    assert not is_image_input(shutil.copy(tmp_path / name, tmp_path / "rows.npz"))


def test_images_need_a_network(tmp_path):
    path = save(picture(), tmp_path / "a.png")
    with pytest.raises(InputError, match="backbone=dinov2_small"):
        read_images(path, {"features": None, "preprocess": []}, "new", need_labels=False)


@pytest.mark.parametrize(
    ("backbone", "message"),
    [
        ({"library": "timm", "name": None}, r"backbone\.name=resnet18"),
        ({"parts": ["resnet50", "surf"]}, "got 'surf'"),
        ({"parts": "resnet50"}, "must list the backbones"),
        ({"features": "resnet50", "image_size": 0}, r"backbone\.image_size"),
        ({"features": "resnet50", "imagesize": 64}, "Did you mean image_size"),
        ({"features": "resnet50", "device": "cuda:99"}, r"backbone\.device"),
        ("keras:vgg", "must be one of timm, hf"),
        ("hf:./no model", "There is no model in"),
    ],
)
def test_bad_backbones_are_explained(tmp_path, backbone, message):
    with pytest.raises(InputError, match=message):
        read_images(save(picture(), tmp_path / "a.png"), backbone, "new", need_labels=False)


@pytest.mark.parametrize(
    ("backbone", "package"), [("resnet50", "timm"), ("dinov2_small", "transformers"), ("alexnet", "torchvision")]
)
def test_a_missing_extra_is_named(tmp_path, monkeypatch, backbone, package):
    for name in (package, f"{package}.models", f"{package}.utils"):
        monkeypatch.setitem(sys.modules, name, None)
    network._load.cache_clear()
    with pytest.raises(InputError, match=rf"needs {package}.*pip install .*\[vision\]"):
        read_images(save(picture(), tmp_path / "a.png"), backbone, "new", need_labels=False)


@pytest.mark.parametrize("start", ["/elsewhere/photos/field/", "D:\\photos\\field\\", "field/"])
def test_a_root_finds_the_images_of_a_list_from_another_machine(tmp_path, start):
    root, names = tmp_path / "copied" / "here", ["mug/0.png", "pen/1.png"]
    for path in (root / domain / name for domain in ("field", "studio") for name in names):
        path.parent.mkdir(parents=True)
        path.touch()
    listed = tmp_path / "field.txt"
    listed.write_text("".join(f"{start}{name} {name[:3]}\n" for name in names))
    with pytest.raises(InputError, match=r"line 1: there is no image.*data.image_root"):
        list_images(listed, True)
    for given in (root, root / "field"):
        listing = list_images(listed, True, given)
        assert listing.paths == [root / "field" / name for name in names]
        assert listing.ids == [start + name for name in names]
    with pytest.raises(InputError, match=r"lists the images of .*field, not of .*studio"):
        list_images(listed, True, root / "studio")
