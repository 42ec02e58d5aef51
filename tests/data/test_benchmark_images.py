import dataclasses
import functools
import shutil
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

from lightning_da import Benchmark, InputError, load_model
from lightning_da.backbones.libraries import LIBRARIES
from lightning_da.data.benchmarks.catalogue import BENCHMARKS, RemoteFile
from lightning_da.data.benchmarks.download import git_blob_id
from lightning_da.data.benchmarks.images import find_images, list_benchmark_images
from tests.backbones.parts import SEEN, class_folders, expected_features, picture, read_images, save

RESNET50 = {"features": "resnet50", "device": "cpu"}  # the tiny fixture serves this name too
TASK = {"source": "dslr", "target": "webcam"}


@pytest.fixture
def office(tmp_path, tiny):
    """A data root with images alone, and the paths of the dslr images."""
    class_folders(tmp_path / "root/office31/images/webcam/images", seed=1, brightness=0.7)
    return tmp_path / "root", class_folders(tmp_path / "root/office31/images/dslr/images")


def write_ready(root, features, paths, domain="dslr"):
    rows = np.random.default_rng(len(features)).random((len(paths), 5), np.float32)
    classes, labels = np.unique([path.parent.name for path in paths], return_inverse=True)
    files = [f"{path.parent.name}/{path.name}" for path in paths]
    (root / "office31" / features).mkdir(exist_ok=True)
    np.savez(root / "office31" / features / f"{domain}.npz", X=rows, y=labels, classes=classes, files=files)
    return rows


def test_features_are_extracted_only_where_none_are_ready(office):
    root, paths = office
    ready = write_ready(root, "resnet50", paths, "webcam")
    benchmark = Benchmark("office31", RESNET50, root=root, **TASK)
    np.testing.assert_array_equal(benchmark.read("webcam").rows, ready)
    assert not SEEN
    domain = benchmark.read("dslr")
    np.testing.assert_allclose(domain.rows, expected_features(paths, "resnet50.tv_in1k", 224), atol=1e-5)
    assert (domain.ids[0], domain.labels[0]) == ("blue/00.png", "blue")
    assert benchmark.notes() == ["Features of dslr were extracted from the images."]


def test_other_preprocessing_does_not_use_the_ready_features(office):
    root, paths = office
    write_ready(root, "resnet50", paths)
    rows = Benchmark("office31", RESNET50 | {"image_size": 20}, root=root).read("dslr").rows
    np.testing.assert_allclose(rows, expected_features(paths, "resnet50.tv_in1k", 20), atol=1e-5)


def test_numbered_and_named_classes_are_never_mixed(office):
    root, _ = office
    (root / "office31/resnet50").mkdir()
    savemat(root / "office31/resnet50/webcam.mat", {"X": np.ones((3, 24)), "y": [0, 1, 2]})
    with pytest.raises(InputError, match=r"office-D-resnet50-noft\.mat"):
        Benchmark("office31", RESNET50, root=root, **TASK).read("dslr")


def test_joined_parts_are_ready_or_extracted_and_always_aligned(office, monkeypatch):
    root, paths = office
    monkeypatch.delitem(LIBRARIES, "hf")  # DINOv2 is ready, so must never be loaded

    def joined(*parts):
        return Benchmark("office31", {"parts": list(parts), "device": "cpu"}, root=root).read("dslr").rows

    resnet, dino = (write_ready(root, features, paths) for features in ("resnet50", "dinov2-small"))
    np.testing.assert_array_equal(joined("resnet50", "dinov2_small"), np.hstack([resnet, dino]))
    np.testing.assert_allclose(
        joined("timm:tiny", "resnet50"), np.hstack([expected_features(paths), resnet]), atol=1e-5
    )
    write_ready(root, "resnet50", paths[::-1])
    extracted = expected_features(paths, "resnet50.tv_in1k", 224)
    np.testing.assert_allclose(joined("resnet50", "dinov2_small"), np.hstack([extracted, dino]), atol=1e-5)


def test_a_model_of_ready_features_knows_its_network(office):
    root, paths = office
    origin = Benchmark("office31", "resnet50", root=root).origin()
    assert not SEEN
    rows = read_images(paths[0], origin["backbone"] | {"device": "cpu"}, "new", need_labels=False).rows
    np.testing.assert_allclose(rows, expected_features(paths[:1], "resnet50.tv_in1k", 224), atol=1e-5)
    assert Benchmark("office_caltech10", "surf").origin() == {}


@pytest.mark.parametrize("place", ["pList.txt", "list/pList.txt"])
def test_imageclef_is_read_from_its_lists(tmp_path, tiny, place):
    folder = tmp_path / "root/imageclef/images"
    paths = [save(picture(seed=number), folder / f"p/{number}.JPEG") for number in (2, 1)]
    (folder / place).parent.mkdir(exist_ok=True)
    (folder / place).write_bytes(b"p/2.JPEG 0\r\np/1.JPEG 11\r\n")
    benchmark = Benchmark("imageclef", tiny, root=tmp_path / "root")
    domain = benchmark.read("pascal")
    assert domain.labels.tolist() == [0, 11]
    np.testing.assert_allclose(domain.rows, expected_features(paths), atol=1e-5)
    with pytest.raises(InputError, match=r"(?s)imageclef.images.*cList\.txt.*iList\.txt"):
        benchmark.read("caltech")


def test_the_published_imageclef_lists_are_understood(tmp_path, real_data):
    for domain, source in BENCHMARKS["imageclef"].images.items():
        published = real_data(f"samples/imageclef_lists/{source.list_file}")
        for line in published.read_text().splitlines():
            path = tmp_path / "imageclef/images" / line.split()[0]
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        shutil.copy(published, tmp_path / "imageclef/images")
        listing = list_benchmark_images(find_images(source, domain, tmp_path), source)
        assert np.bincount(listing.labels).tolist() == [50] * 12


@pytest.mark.parametrize(("name", "folder"), [("office31", "office31"), ("office10", "office_caltech10")])
@pytest.mark.parametrize("domain", ["amazon", "dslr", "webcam"])
def test_the_office_images_are_the_rows_of_the_ready_features(real_data, name, folder, domain):
    source, root = BENCHMARKS[name].images[domain], real_data("office31/images").parent.parent
    listing = list_benchmark_images(find_images(source, domain, root), source)
    with np.load(real_data(f"{folder}/resnet50/{domain}.npz")) as ready:
        assert listing.ids == ready["files"].tolist()
        assert listing.labels == ready["classes"][ready["y"]].tolist()


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@pytest.fixture
def served(tmp_path, tiny, monkeypatch):
    """An archive on a loopback server, which is the only download that Office-31 then knows."""
    paths = class_folders(tmp_path / "packed/office/dslr/images")
    archive = Path(shutil.make_archive(str(tmp_path / "site/dslr"), "zip", tmp_path / "packed"))
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(_QuietHandler, directory=archive.parent)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        remote = RemoteFile(f"http://127.0.0.1:{server.server_port}/dslr.zip", git_blob_id(archive))
        entry = BENCHMARKS["office31"]
        images = {name: dataclasses.replace(source, remote=remote) for name, source in entry.images.items()}
        monkeypatch.setitem(BENCHMARKS, "office31", dataclasses.replace(entry, files={}, images=images))
        monkeypatch.setenv("LIGHTNING_DA_OFFLINE", "0")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr("time.sleep", lambda seconds: None)
        yield archive, paths
        server.shutdown()


@pytest.mark.parametrize(("backbone", "size"), [({"library": "timm", "name": "tiny"}, 16), (RESNET50, 224)])
def test_images_are_downloaded_once(tmp_path, served, backbone, size):
    archive, paths = served
    for _ in range(2):
        domain = Benchmark("office31", backbone | {"device": "cpu"}, root=tmp_path / "empty").read("dslr")
        expected = expected_features(paths, backbone.get("name", "resnet50.tv_in1k"), size)
        np.testing.assert_allclose(domain.rows, expected, atol=1e-5)
        assert domain.ids[0] == "blue/00.png"
        archive.unlink(missing_ok=True)
    assert not (tmp_path / "empty").exists()


@pytest.mark.parametrize(("fault", "reason"), [("gone", "answered 404"), ("cut", "its checksum is")])
def test_a_failed_download_names_the_layout_and_leaves_nothing(tmp_path, served, fault, reason):
    archive, _ = served
    archive.unlink() if fault == "gone" else archive.write_bytes(archive.read_bytes()[:-50])
    with pytest.raises(InputError, match=rf"(?s){reason}.*office31.images.*dslr/  with one folder for each class"):
        Benchmark("office31", "timm:tiny", root=tmp_path / "empty", **TASK).read("dslr")
    assert not list((tmp_path / "cache").rglob("*.zip"))


@pytest.mark.parametrize(
    "options",
    [
        ("backbone=timm", "backbone.name=tiny", "model=nn"),
        ("backbone=joined", "backbone.parts=[timm:tiny,resnet50]", "model=nn"),
        (
            "backbone=timm",
            "backbone.name=tiny",
            "model=finetune",
            "metric=cmd",
            "model.lr=0.02",
            "trainer.max_steps=20",
        ),
    ],
)
def test_the_command_runs_from_images_and_its_checkpoint_reads_new_ones(tmp_path, office, cli, options):
    outcome = cli("+experiment=office31", "data.source=dslr", "data.target=webcam", f"data.root={office[0]}", *options)
    (run,) = outcome.results["runs"]
    assert run["accuracy"] == 100
    model = load_model(outcome.folder / run["checkpoint"])
    path = save(picture("green", seed=123), tmp_path / "tomorrow.jpg")
    assert model.predict(read_images(path, model.schema.origin["backbone"], "new", False)).labels.tolist() == ["green"]


def test_features_without_a_network_cannot_be_fine_tuned(cli):
    assert (
        "surf features cannot be fine-tuned" in cli("+experiment=office_caltech10", "model=finetune", check=False).err
    )
