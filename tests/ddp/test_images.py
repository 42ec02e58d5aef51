"""Two processes against one. They are started once, since that is the slow part."""

import itertools
import os
import pickle
from datetime import timedelta

import numpy as np
import pytest
import torch
import torch.distributed as dist
from pytorch_lightning.plugins.environments import LightningEnvironment

from lightning_da import DANNModule, FineTuningModule, InputError, PairedDataModule
from tests.backbones.parts import (
    SEEN,
    TINY,
    class_folders,
    expected_features,
    picture,
    read_images,
    save,
    tiny_networks,
)
from tests.methods.user_terms import Rebuild
from tests.support import fit

BATCH_SIZES = (5, 1)  # uneven shards, and a rank with no rows


PRESETS = {"finetune": FineTuningModule, "dann": DANNModule}


def fine_tune(folder, batch_size, preset, **options):
    source, target = (read_images(folder / name, TINY | {"finetune": True}, name, True) for name in ("lab", "field"))
    data = PairedDataModule(source, target=target, batch_size=batch_size, dtype=torch.float64)
    model = PRESETS[preset](
        backbone="timm:tiny", hidden=8, backbone_lr=1e-3, ramp="none", terms=[Rebuild()] * (preset == "dann")
    )
    fit(model, data, 3, precision="64-true", **options)
    state = {name: value for name, value in model.state_dict().items() if torch.is_tensor(value)}
    return state, model.predict(target, group=model.group).probabilities


def rank_main(rank, folder):
    torch.set_num_threads(1)
    os.environ.update(LOCAL_RANK=str(rank), NODE_RANK="0", WORLD_SIZE="2")
    dist.init_process_group("gloo", (folder / "rendezvous").as_uri(), timedelta(seconds=120), 2, rank)
    results = {}

    def extract(name, cache):
        os.environ["LIGHTNING_DA_CACHE"] = str(folder / cache)
        SEEN.clear()
        return read_images(folder / name, TINY, name, need_labels=False).rows, sum(SEEN)

    with tiny_networks():
        results["one image"] = extract("one.png", "shared")
        results["first"], results["second"] = extract("lab", "shared"), extract("lab", "shared")
        results["own caches"] = [extract("lab", f"machine{rank}") for _ in range(2)]
        try:
            extract("corrupt", "shared")
        except InputError as error:
            results["error"] = str(error)
        for case in itertools.product(BATCH_SIZES, PRESETS):
            results[case] = fine_tune(folder, *case, strategy="ddp", devices=2, plugins=[LightningEnvironment()])
    (folder / f"{rank}.pickle").write_bytes(pickle.dumps(results))
    dist.destroy_process_group()


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    paths = class_folders(folder / "lab")
    class_folders(folder / "field", seed=1, brightness=0.7)
    class_folders(folder / "corrupt", seed=2)[1].write_bytes(b"broken")
    save(picture(seed=9), folder / "one.png")
    torch.multiprocessing.spawn(rank_main, (folder,), nprocs=2)
    return folder, paths, [pickle.loads((folder / f"{rank}.pickle").read_bytes()) for rank in range(2)]


def test_ranks_split_the_extraction_and_all_get_every_row(job):
    folder, paths, ranks = job
    assert [results["first"][1] for results in ranks] == [5, 4]
    for results in ranks:
        np.testing.assert_allclose(results["first"][0], expected_features(paths), atol=1e-5)
        np.testing.assert_allclose(results["one image"][0], expected_features([folder / "one.png"]), atol=1e-5)
        np.testing.assert_array_equal(results["second"][0], ranks[0]["first"][0])
        assert results["second"][1] == 0


def test_ranks_without_a_common_cache_also_extract_once(job):
    _, paths, ranks = job
    assert [[count for _, count in results["own caches"]] for results in ranks] == [[5, 0], [4, 0]]
    for results in ranks:
        np.testing.assert_allclose(results["own caches"][1][0], expected_features(paths), atol=1e-5)


def test_every_rank_names_the_corrupt_image(job):
    assert all("01.png is not a readable image" in results["error"] for results in job[2])


@pytest.mark.parametrize("batch_size", BATCH_SIZES)
@pytest.mark.parametrize("preset", PRESETS)
def test_fine_tuning_on_two_ranks_equals_one_process(job, tiny, batch_size, preset):
    """DANN also has a user's term."""
    state, probabilities = fine_tune(job[0], batch_size, preset)
    for results in job[2]:
        torch.testing.assert_close(results[batch_size, preset][0], state, rtol=0, atol=1e-9)
        np.testing.assert_allclose(results[batch_size, preset][1], probabilities, rtol=0, atol=1e-9)
