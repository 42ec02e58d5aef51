"""``python -m lightning_da.report --features``."""

import numpy as np

from lightning_da.cli.report import main as report
from lightning_da.reporting.feature_plots import plot_features
from lightning_da.reporting.jobs import find_jobs
from lightning_da.reporting.settings import compare
from tests.methods.support import write_published_files


def panels(folder):
    return plot_features(compare(find_jobs([folder])[0])).axes


def test_a_line_separates_xor_after_ado_and_not_before(cli, tmp_path):
    folder = cli("+experiment=dsf_xor").folder
    before, after = panels(folder)
    assert (len(before.collections), len(after.collections)) == (2, 3)  # two classes, and the boundary
    first, second = (points.get_offsets() for points in after.collections[:2])
    assert np.linalg.norm(first[:, None] - second, axis=2).min() > 0.5
    assert report([str(folder), "--features", "-o", "xor.png"]) == 0
    assert (tmp_path / "xor.png").read_bytes().startswith(b"\x89PNG")


def test_tsne_of_two_metrics_side_by_side(cli, tmp_path, capfd):
    write_published_files(tmp_path / "data", "office31", "resnet50")
    folder = cli(
        "+experiment=dwmd_tsne", f"data.root={tmp_path / 'data'}", "trainer.max_steps=1", "baseline=false"
    ).folder
    titles = [axes.get_title().partition(":")[0] for axes in panels(folder)]
    assert titles == ["amazon → dslr", "dwmd, metric=cmd", "dwmd, metric=dwmd"]

    assert report([str(folder), "--features"]) != 0
    assert "--output" in capfd.readouterr().err
    write_published_files(tmp_path / "data", "office31", "resnet50", classes=4)
    assert report([str(folder), "--features", "-o", "tsne.png"]) != 0
    assert "amazon has changed" in capfd.readouterr().err
