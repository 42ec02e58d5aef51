"""Reads back what a job wrote."""

import json
import subprocess
import sys

import pandas as pd
import torch


def results_in(folder):
    return json.loads((folder / "results.json").read_text())


def weights_in(folder):
    return {
        f"{path.relative_to(folder)}/{key}": value
        for path in folder.glob("[!.]*/*.ckpt")
        for key, value in torch.load(path, weights_only=True)["state_dict"].items()
        if isinstance(value, torch.Tensor)
    }


def assert_same_weights(folder, reference):
    assert weights_in(reference)
    torch.testing.assert_close(weights_in(folder), weights_in(reference), rtol=0, atol=0)


def assert_same_predictions(folder, reference):
    runs = results_in(reference)["runs"]
    assert runs
    for run in runs:
        for path in filter(None, (run["predictions"], run["baseline_predictions"])):
            tables = (pd.read_csv(each / path) for each in (folder, reference))
            pd.testing.assert_frame_equal(*tables, rtol=0, atol=1e-5)


def snapshot(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def wandb_run(folder):
    """The folder of a job's only W&B run, its summary, and its records."""
    (log,) = folder.glob("wandb/offline-run-*/*.wandb")
    command = [sys.executable, "-m", "wandb", "leet", "inspect", "--json", str(log)]
    summary = json.loads(subprocess.check_output([*command, "--summary"]))
    return log.parent, summary, [json.loads(line) for line in subprocess.check_output(command).splitlines()]
