"""Jobs on several processes, through each launcher."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from lightning_da.training.ranks import ranks_from_environment
from tests import processes
from tests.experiment.outputs import assert_same_predictions, assert_same_weights, results_in, wandb_run

ON_CPU = ("logger.plots=false", "trainer.accelerator=cpu")
ON_TWO = ("strategy=ddp", "trainer.devices=2", *ON_CPU)


def workers_of(job):
    children = psutil.Process(job.pid).children()
    return sorted(children, key=lambda worker: worker.cmdline()[-2])


def have_ended(workers):
    def has_ended(worker):
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(has_ended, workers))


def test_a_sweep_over_devices_gives_one_answer_and_a_folder_and_wandb_run_each(cli, one_task):
    sweep = cli(*one_task, "strategy=ddp_spawn", "trainer.devices=1,2", "logger=wandb", "-m").folder
    assert sorted(path.name for path in sweep.iterdir()) == ["0", "1", "multirun.yaml"]
    assert_same_predictions(sweep / "1", sweep / "0")
    for number, devices in enumerate((1, 2)):
        assert results_in(sweep / str(number))["hardware"]["processes"] == devices
        assert wandb_run(sweep / str(number))[1]["config"]["trainer"]["devices"] == devices


def test_a_job_on_two_ranks_survives_sigterm_a_dead_rank_and_a_dead_launcher(small, tmp_path):
    arguments = [*small, *ON_TWO, "data.source=amazon", "trainer.max_steps=80", "baseline=false"]
    folder = tmp_path / "broken"
    assert processes.exit_code(processes.start(processes.run_main, *arguments, "output_dir=unbroken")) == 0

    def start_and_wait_for_progress():
        def saved():
            return {path: path.stat().st_mtime_ns for path in folder.glob(".progress/amazon-webcam/model.ckpt")}

        before = saved()
        job = processes.start(
            processes.run_main, *arguments, "output_dir=broken", "resume=true", "checkpoint_seconds=0"
        )
        processes.wait_until(lambda: saved() != before, job)
        return job, workers_of(job)

    job, workers = start_and_wait_for_progress()
    job.terminate()
    assert (processes.exit_code(job), results_in(folder)["status"], have_ended(workers)) == (143, "interrupted", True)

    job, workers = start_and_wait_for_progress()
    workers[1].kill()
    assert (processes.exit_code(job), have_ended(workers)) == (1, True)
    assert "Rank 1 was killed by SIGKILL" in results_in(folder)["error"]

    job, workers = start_and_wait_for_progress()
    job.kill()
    processes.wait_until(lambda: have_ended(workers))
    assert len(results_in(folder)["runs"]) == 1

    assert processes.exit_code(processes.start(processes.run_main, *arguments, "output_dir=broken", "resume=true")) == 0
    assert_same_weights(folder, tmp_path / "unbroken")


def under_srun(*arguments, own=((), ())):
    """Two tasks on two nodes, with the variables that srun gives them."""
    common = {"SLURM_STEP_NUM_TASKS": "2", "SLURM_NTASKS": "2", "SLURM_STEP_NUM_NODES": "2", "SLURM_LOCALID": "0"}
    common |= {"SLURM_STEP_NODELIST": "127.0.0.1", "SLURM_JOB_ID": "7", "MASTER_PORT": str(processes.free_port())}
    return [
        processes.start(processes.run_main, *arguments, *own[rank], SLURM_PROCID=str(rank), **common) for rank in (0, 1)
    ]


def test_ranks_with_different_settings_stop(one_task, tmp_path):
    ranks = under_srun(*one_task, *ON_CPU, "output_dir=two", own=(["model.lr=0.1"], ["model.lr=0.2"]))
    assert [processes.exit_code(rank) for rank in ranks] == [1, 1]
    assert not (tmp_path / "two/results.json").exists()


def test_each_srun_step_has_its_own_port_and_a_shell_is_one_process(monkeypatch):
    def ranks(**variables):
        common = {"STEP_NUM_TASKS": "4", "STEP_NUM_NODES": "1", "JOB_ID": "7", "PROCID": "0", "LOCALID": "0"}
        with monkeypatch.context() as patch:
            patch.delenv("MASTER_PORT", raising=False)
            for name, value in (common | variables).items():
                patch.setenv(f"SLURM_{name}", value)
            return ranks_from_environment()

    assert len({ranks(STEP_ID=str(step)).rendezvous for step in range(50)}) == 50
    assert ranks(JOB_NAME="bash") is None
    for has_terminal in (True, False):  # a step that such a shell starts has the variable, but no terminal
        monkeypatch.setattr(os, "isatty", lambda descriptor, answer=has_terminal: answer)
        assert (ranks(JOB_NAME="interactive", PTY_PORT="4000") is None) == has_terminal


def test_sigterm_to_one_rank_stops_all_and_a_full_fit_matches_one_process(cli, tmp_path):
    arguments = [*ON_CPU, "baseline=false", "model=dsf", "output_dir=two"]
    ranks = under_srun(*arguments, "checkpoint_seconds=0")
    processes.wait_until((tmp_path / "two/.progress/clean-worn/model.ckpt").exists, ranks[0])
    os.kill(ranks[1].pid, signal.SIGTERM)
    assert [processes.exit_code(rank) for rank in ranks] == [143, 143]
    assert [processes.exit_code(rank) for rank in under_srun(*arguments, "resume=true")] == [0, 0]
    alone = cli("baseline=false", "model=dsf").results
    assert results_in(tmp_path / "two")["mean_accuracy"] == pytest.approx(alone["mean_accuracy"], abs=1)


def test_two_torchrun_agents_act_as_two_nodes_through_a_sweep(cli, one_task, tmp_path):
    launch = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--nproc-per-node=1"]
    launch += ["--master-addr=127.0.0.1", f"--master-port={processes.free_port()}", "--local-addr=127.0.0.1"]
    job = ["-m", "lightning_da", *one_task, *ON_CPU, "model=dwmd,nn", "--multirun"]
    agents = [subprocess.Popen([*launch, f"--node-rank={rank}", *job], env=processes.environment()) for rank in (0, 1)]
    alone = cli(*one_task, "model=dwmd,nn", "-m").folder
    assert [agent.wait(processes.TIMEOUT) for agent in agents] == [0, 0]
    (sweep,) = tmp_path.glob("multirun/*/*")
    for number in "01":
        assert results_in(sweep / number)["hardware"]["processes"] == 2
        assert_same_predictions(sweep / number, alone / number)


def test_submitit_runs_one_job_as_two_ranks(cli, one_task, monkeypatch):
    for name, value in processes.environment().items():
        monkeypatch.setenv(name, value)
    sweep = cli(*one_task, "-m", "hydra/launcher=submitit_local", "hydra.launcher.tasks_per_node=2").folder
    assert results_in(sweep / "0")["hardware"]["processes"] == 2
    assert_same_predictions(sweep / "0", cli(*one_task, folder="alone").folder)


def test_joblib_keeps_concurrent_jobs_apart(cli, one_task, tmp_path):
    arguments = [*one_task, *ON_CPU, "seed=0,1", "metric=cmd,mmd", "-m"]
    parallel = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2", "logger=wandb", "output_dir=parallel"]
    subprocess.run(
        [sys.executable, "-m", "lightning_da", *parallel, *arguments], env=processes.environment(), check=True
    )
    serial = cli(*arguments).folder
    for number in "0123":
        folder, expected = tmp_path / "parallel" / number, results_in(serial / number)
        assert_same_predictions(folder, serial / number)
        (log,) = folder.glob("wandb/offline-run-*/*.wandb")
        assert results_in(folder)["wandb"]["id"] in log.name
    assert wandb_run(folder)[1]["summary"]["objective"] == pytest.approx(expected["objective"]["value"], rel=1e-4)


def test_an_adaptive_sweep_under_torchrun_is_refused(cli, one_task, monkeypatch):
    for name in ("RANK", "LOCAL_RANK"):
        monkeypatch.setenv(name, "0")
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert "launcher started 2" in cli(*one_task, "trainer.devices=3", check=False).err
    assert "keep in step" in cli(*one_task, "-m", "hydra/sweeper=optuna", "seed=0,1", check=False).err
