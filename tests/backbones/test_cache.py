import json
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from lightning_da import InputError
from lightning_da.backbones import extraction, network, resumable
from lightning_da.inputs.media.images import image_origin
from tests.backbones.parts import SEEDS, SEEN, TinyNet, class_folders, expected_features, picture, read_images, save


@pytest.fixture
def paths(tmp_path):
    return class_folders(tmp_path / "set", per_class=4)


@pytest.fixture
def read(tmp_path, tiny, paths):
    """Returns the rows, and how many images went through the network."""

    def run(**options):
        image_origin(tiny | options)  # loading a network runs it once
        SEEN.clear()
        return read_images(tmp_path / "set", tiny | options, "lab", need_labels=True).rows, sum(SEEN)

    return run


def shards(tmp_path):
    return sorted((tmp_path / "cache/features/v1").glob("*/*.npz"))


def test_a_second_run_extracts_nothing(read, capfd):
    first, count = read()
    assert count == 12
    assert "12/12" in capfd.readouterr().err
    second, count = read(batch_size=5)
    assert count == 0
    assert "extracting" not in capfd.readouterr().err
    np.testing.assert_array_equal(first, second)


def test_only_changed_contents_are_extracted_again(read, paths):
    read()
    save(picture(seed=77), paths[0])
    paths[1] = paths[1].rename(paths[1].with_name("01 renamed.png"))
    paths[2].touch()
    rows, count = read()
    assert count == 1
    np.testing.assert_allclose(rows, expected_features(paths), atol=1e-5)


def test_copies_of_an_image_are_separate_rows(read, paths):
    paths[5].write_bytes(paths[0].read_bytes())
    rows, count = read()
    assert count == 11
    np.testing.assert_allclose(rows, expected_features(paths), atol=1e-5)


@pytest.mark.parametrize("change", [{"name": "other"}, {"image_size": 20}, {"crop": True}])
def test_another_model_or_preprocessing_has_its_own_features(read, change):
    before, _ = read()
    after, _ = read(**change)
    assert np.abs(after - before).max(1).min() > 1e-4
    assert read()[1] == read(**change)[1] == 0


def test_new_weights_under_the_same_name_are_noticed(tmp_path, tiny, read, paths, monkeypatch):
    before, _ = read()
    origin = json.loads(json.dumps(image_origin(tiny))) | {"device": "cpu"}
    np.testing.assert_array_equal(read_images(tmp_path / "set", origin, "new", need_labels=False).rows, before)
    monkeypatch.setitem(SEEDS, "tiny", 50)
    network._load.cache_clear()
    np.testing.assert_allclose(read()[0], expected_features(paths), atol=1e-5)
    with pytest.raises(InputError, match="no longer has the weights"):
        read_images(tmp_path / "set", origin, "new", need_labels=False)


def test_joined_backbones_reuse_each_part(tmp_path, read, paths):
    read()
    joined = {"parts": ["timm:other", "timm:tiny"], "device": "cpu"}
    image_origin(joined)
    SEEN.clear()
    rows = read_images(tmp_path / "set", joined, "lab", need_labels=True).rows
    assert sum(SEEN) == 12
    np.testing.assert_allclose(rows, np.hstack([expected_features(paths, "other"), read()[0]]), atol=1e-5)


def test_an_interrupted_run_continues_where_it_stopped(tmp_path, read, paths, monkeypatch):
    forward, on_disk = TinyNet.forward, []

    def interrupted(self, pixels):
        if sum(SEEN) == 8:
            on_disk.extend(shards(tmp_path))  # all that a kill at this moment would leave
            raise KeyboardInterrupt
        return forward(self, pixels)

    with monkeypatch.context() as patch:
        patch.setattr(resumable, "_SAVE_SECONDS", 0)
        patch.setattr(TinyNet, "forward", interrupted)
        with pytest.raises(KeyboardInterrupt):
            read()
    assert len(on_disk) == 2
    rows, count = read()
    assert count == 4
    np.testing.assert_allclose(rows, expected_features(paths), atol=1e-5)


def test_a_corrupt_image_is_named_and_earlier_work_is_kept(read, paths):
    content = paths[9].read_bytes()
    paths[9].write_bytes(content[:100])
    with pytest.raises(InputError, match=r"red.01\.png is not a readable image"):
        read()
    paths[9].write_bytes(content)
    assert read()[1] == 4


@pytest.mark.parametrize("damage", ["cut", "emptied", "flipped"])
def test_a_damaged_cache_file_is_not_believed(tmp_path, read, damage):
    before, _ = read()
    (shard,) = shards(tmp_path)
    content = bytearray(shard.read_bytes())
    content[content.index(before[3].tobytes())] ^= 0xFF
    shard.write_bytes({"cut": content[:500], "emptied": b"", "flipped": content}[damage])
    after, count = read()
    assert count == 12
    np.testing.assert_array_equal(after, before)
    assert read()[1] == 0


def test_an_image_replaced_during_the_run_does_not_poison_the_cache(read, paths, monkeypatch):
    load = extraction.load_network
    monkeypatch.setattr(extraction, "load_network", lambda part: save(picture(seed=5), paths[0]) and load(part))
    with pytest.raises(InputError, match=r"00\.png changed while"):
        read()


def test_concurrent_jobs_share_one_extraction(tmp_path, tiny, paths, monkeypatch):
    together, turn = threading.Barrier(3, timeout=60), resumable.Extraction._turn

    def after_all_have_missed(self, files):
        together.wait()
        return turn(self, files)

    monkeypatch.setattr(resumable.Extraction, "_turn", after_all_have_missed)
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: read_images(tmp_path / "set", tiny, "lab", True).rows, range(3)))
    assert sum(SEEN) == 12
    for rows in results:
        np.testing.assert_allclose(rows, expected_features(paths), atol=1e-5)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_extraction_on_a_gpu(read, paths, monkeypatch):
    devices, forward = set(), TinyNet.forward
    monkeypatch.setattr(TinyNet, "forward", lambda self, x: devices.add(x.device.type) or forward(self, x))
    rows, count = read(device="auto")
    assert (count, devices) == (12, {"cuda"})
    np.testing.assert_allclose(rows, expected_features(paths), atol=5e-3)  # convolutions may use TF32
    assert read(device="cpu")[1] == 0


def test_bicubic_features_are_kept_apart_and_a_checkpoint_remembers_them(tmp_path, tiny, read):
    (bilinear, _), (bicubic, extracted) = read(), read(bicubic=True)
    assert extracted == len(bicubic)
    assert not np.allclose(bicubic, bilinear)
    again = read_images(tmp_path / "set", image_origin(tiny | {"bicubic": True}), "lab", need_labels=True).rows
    np.testing.assert_array_equal(again, bicubic)
