"""A damaged file gives a clear error or the same result, never a different one."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from lightning_da import HiddenMatchingModule, InputError, PairedDataModule, load_model
from lightning_da.backbones.cache import FeatureCache
from lightning_da.training.callbacks.restart import Restartable
from tests.experiment.outputs import assert_same_weights
from tests.support import shifted_blobs

SOURCE, LABELS, TARGET, _ = shifted_blobs()


def flips(path, count=200):
    """Rewrites the file with one bit flipped: anywhere, and then as often in the archive's directory."""
    content, random = path.read_bytes(), np.random.default_rng(0)
    for start in (0, content.index(b"PK\x01\x02")):
        for place in random.integers(8 * start, 8 * len(content), count):
            changed = bytearray(content)
            changed[place // 8] ^= 1 << place % 8
            path.write_bytes(changed)
            yield


def zero_a_block(content):
    middle = len(content) // 2
    return content[:middle] + bytes(1024) + content[middle + 1024 :]


@pytest.fixture
def checkpoint():
    HiddenMatchingModule().fit(PairedDataModule(SOURCE, LABELS, TARGET), 3).save("model.ckpt")
    return Path("model.ckpt")


def test_a_checkpoint_with_a_flipped_bit_is_refused_or_predicts_the_same(checkpoint):
    expected, refused = load_model(checkpoint).predict(TARGET).probabilities, 0
    for _ in flips(checkpoint):
        try:
            np.testing.assert_array_equal(load_model(checkpoint).predict(TARGET).probabilities, expected)
        except InputError:
            refused += 1
    assert refused > 200


def test_a_tensor_marked_as_a_folder_is_refused(checkpoint):
    content = bytearray(checkpoint.read_bytes())
    content[content.rindex(b"archive/data/0") - 8] |= 0x10
    checkpoint.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        load_model(checkpoint)


def test_lightnings_own_loader_checks_too(checkpoint):
    HiddenMatchingModule.load_from_checkpoint(checkpoint)
    checkpoint.write_bytes(zero_a_block(checkpoint.read_bytes()))
    with pytest.raises(InputError, match=r"model\.ckpt .* fails its checksums"):
        HiddenMatchingModule.load_from_checkpoint(checkpoint)


def test_a_cache_shard_with_a_flipped_bit_gives_nothing_or_the_same():
    cache, rows = FeatureCache("net", 600), np.random.default_rng(0).random((8, 600), np.float32)
    cache.write(dict(zip("abcdefgh", rows, strict=True)))
    (shard,) = cache.folder.iterdir()
    whole = shard.read_bytes()
    for _ in flips(shard):
        found = cache.read("abcdefgh")
        assert not found or np.array_equal(list(found.values()), rows)
    shard.write_bytes(whole.replace(b"<f4", b"<f2"))  # NumPy then stops before the checksum
    assert cache.read("abcdefgh") == {}


def test_a_fit_starts_again_if_its_restart_file_is_damaged_or_scales_otherwise(cli, one_task, monkeypatch):
    arguments = [*one_task, "checkpoint_seconds=0", "data.preprocess=standardize", "baseline=false"]
    unbroken, hook = cli(*arguments, folder="unbroken").folder, Restartable.on_train_batch_end

    def stop_at_two(self, trainer, *others):
        hook(self, trainer, *others)
        if trainer.global_step == 2:
            raise InputError("Stop.")

    with monkeypatch.context() as patch:
        patch.setattr(Restartable, "on_train_batch_end", stop_at_two)
        stopped = cli(*arguments, folder="stopped", check=False).folder
    name = ".progress/amazon-webcam/model.ckpt"
    whole, rescaled = (stopped / name).read_bytes(), torch.load(stopped / name, weights_only=True)
    rescaled["state_dict"]["pipeline.steps.0.deviation"] *= 100
    torch.save(rescaled, "rescaled.ckpt")
    contents = [whole, whole[:5000], b"", zero_a_block(whole), Path("rescaled.ckpt").read_bytes()]
    for number, content in enumerate(contents):
        (shutil.copytree(stopped, Path(str(number))) / name).write_bytes(content)
        outcome = cli(*arguments, "resume=true", folder=str(number))
        assert (f"{outcome.folder / name} is " in outcome.err) == (content != whole)
        assert_same_weights(outcome.folder, unbroken)


def test_a_checkpoint_that_torch_wrote_without_checksums_loads_unless_it_is_cut_off(checkpoint):
    model, rows = load_model(checkpoint), shifted_blobs()[2]
    torch.serialization.set_crc32_options(False)
    try:
        model.save("unchecked.ckpt")
    finally:
        torch.serialization.set_crc32_options(True)
    np.testing.assert_array_equal(load_model("unchecked.ckpt").transform(rows), model.transform(rows))
    Path("cut.ckpt").write_bytes(Path("unchecked.ckpt").read_bytes()[:-100])
    with pytest.raises(InputError, match="cut off or damaged"):
        load_model("cut.ckpt")
