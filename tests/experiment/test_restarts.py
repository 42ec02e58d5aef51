"""Real signals, and a disk that really refuses the write."""

import json
import os
import resource
import signal

import numpy as np
import pytest

from tests import processes
from tests.experiment.outputs import assert_same_weights, results_in, snapshot

NETWORK = ("trainer.max_steps=60", "metric.refresh_every=7")
LBFGS = ("model=dsf", "model.n_components=6", "trainer.max_steps=12")


def two_tasks(small, settings):
    batch = small if settings is NETWORK else small[:-1]
    return [*batch, *settings, "data.source=amazon", "logger.plots=false", "trainer.accelerator=cpu"]


def run_to_end(*arguments):
    return processes.exit_code(processes.start(processes.run_main, *arguments))


@pytest.mark.parametrize(
    ("settings", "number", "moment", "status"),
    [
        (NETWORK, signal.SIGTERM, "amazon-webcam/model.ckpt", 143),
        (LBFGS, signal.SIGTERM, "amazon-webcam/model.ckpt", 143),
        (NETWORK, signal.SIGINT, "amazon-dslr/baseline.ckpt", 130),
        (NETWORK, signal.SIGKILL, "amazon-webcam/model.ckpt", -9),
    ],
)
def test_a_stopped_job_resumes_to_the_same_weights(small, tmp_path, settings, number, moment, status):
    arguments, folder = two_tasks(small, settings), tmp_path / "broken"
    unbroken = processes.start(processes.run_main, *arguments, "output_dir=unbroken")
    job = processes.start(processes.run_main, *arguments, "output_dir=broken", "checkpoint_seconds=0")
    processes.wait_until((folder / ".progress" / moment).exists, job)
    os.kill(job.pid, number)
    assert processes.exit_code(job) == status

    stopped = results_in(folder)
    assert stopped["status"] == ("running" if number == signal.SIGKILL else "interrupted")
    assert (len(stopped["runs"]), stopped["mean_accuracy"]) == (int("webcam" in moment), None)
    finished = {path: path.stat().st_mtime_ns for path in folder.glob("amazon-dslr/*")}
    assert run_to_end(*arguments, "output_dir=broken", "resume=true") == processes.exit_code(unbroken) == 0
    assert_same_weights(folder, tmp_path / "unbroken")
    for task in stopped["tasks"]:
        assert snapshot(folder / task).keys() == snapshot(tmp_path / "unbroken" / task).keys()
        assert (folder / task / "curves.csv").read_text() == (tmp_path / "unbroken" / task / "curves.csv").read_text()
    assert finished == {path: path.stat().st_mtime_ns for path in finished}
    assert not (folder / ".progress").exists()


def test_sigkill_at_random_moments_loses_no_finished_task(small, tmp_path):
    arguments = [
        *small,
        "trainer.max_steps=12",
        "logger.plots=false",
        "trainer.accelerator=cpu",
        "checkpoint_seconds=0",
    ]
    unbroken = processes.start(processes.run_main, *arguments, "output_dir=unbroken")
    folder, finished = tmp_path / "broken", []

    def has_progressed():
        return (folder / "results.json").exists() and len(results_in(folder)["runs"]) > len(finished)

    for delay in np.random.default_rng(0).uniform(0, 0.15, 3):
        job = processes.start(processes.run_main, *arguments, "output_dir=broken", "resume=true")
        processes.wait_until(has_progressed)
        job.join(delay)
        job.kill()
        job.join()
        runs = results_in(folder)["runs"]
        assert runs[: len(finished)] == finished
        finished = runs
        if len(finished) == 6:
            break
    assert run_to_end(*arguments, "output_dir=broken", "resume=true") == processes.exit_code(unbroken) == 0
    assert_same_weights(folder, tmp_path / "unbroken")
    assert not list(folder.rglob("*.partial"))


def run_with_file_size_limit(limit, *arguments):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    return processes.run_main(*arguments)


def test_a_write_that_fails_keeps_finished_tasks_and_resumes(cli, small, tmp_path):
    # 1-NN stores its source, so only the second task's checkpoint, from amazon, is over the limit.
    arguments = [*small, "model=nn", "data.target=dslr", "logger.plots=false", "trainer.accelerator=cpu"]
    for path in (tmp_path / "data").rglob("*.npz"):
        np.savez(path, X=np.tile(np.load(path)["X"], 50), y=np.load(path)["y"])
    unbroken = cli(*arguments, folder="unbroken").folder
    limit = (unbroken / "webcam-dslr/model.ckpt").stat().st_size + 2000
    assert processes.exit_code(processes.start(run_with_file_size_limit, limit, *arguments, "output_dir=out")) == 1

    stopped = results_in(tmp_path / "out")
    assert (stopped["status"], len(stopped["runs"])) == ("failed", 1)
    assert "amazon-dslr/model.ckpt: File too large" in stopped["error"]
    assert [path.name for path in (tmp_path / "out/amazon-dslr").iterdir()] == ["predictions.csv"]
    assert_same_weights(cli(*arguments, "resume=true").folder, unbroken)


def test_resuming_with_another_config_or_other_data_is_refused(cli, one_task, tmp_path):
    folder = cli(*one_task).folder
    before = snapshot(folder)
    assert "model.lr was 0.001 and is now 0.01" in cli(*one_task, "resume=true", "model.lr=0.01", check=False).err
    assert "metric.c was 0.05 and is now 1" in cli(*one_task, "resume=true", "metric.c=1", check=False).err
    path = tmp_path / "data/office31/resnet50/webcam.npz"
    arrays = dict(np.load(path))
    arrays["X"][-1, -1] += 0.001
    np.savez(path, **arrays)
    assert "the data of webcam has changed" in cli(*one_task, "resume=true", check=False).err
    assert snapshot(folder) == before


def test_two_jobs_cannot_share_a_folder(cli, small, tmp_path):
    job = processes.start(processes.run_main, *small, "trainer.max_steps=1000000", "output_dir=out")
    try:
        processes.wait_until((tmp_path / "out/results.json").exists, job)
        assert "Another job is running" in cli(*small, "overwrite=true", check=False).err
    finally:
        job.kill()


def test_results_of_a_newer_format_are_left_alone(cli, one_task, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/results.json").write_text(json.dumps({"format": 2}))
    outcome = cli(*one_task, "resume=true", check=False)
    assert "Upgrade lightning_da" in outcome.err
    assert outcome.results == {"format": 2}


def test_files_may_move_before_a_resume_but_the_tasks_may_not_change(cli, small, tmp_path):
    def files(folder, target="webcam"):
        return "data=files", f"data.source={folder}/amazon.npz", f"data.target={folder}/{target}.npz", "model=nn"

    runs = cli(*files("data/office31/resnet50")).results["runs"]
    (tmp_path / "data/office31/resnet50").rename(tmp_path / "moved")
    assert cli(*files("moved"), "resume=true").results["runs"] == runs
    assert "now give amazon-dslr" in cli(*files("moved", "dslr"), "resume=true", check=False).err
