"""Accuracy on the real benchmarks. docs/results.md has the full tables."""

import pytest

DECAF = ("+experiment=office_caltech10", "backbone=decaf6")
A_TO_W = ("+experiment=office31", "data.source=amazon", "data.target=webcam")


def accuracies(outcome, digits):
    return [round(run["accuracy"], digits) for run in outcome.results["runs"]]


def test_nearest_neighbour_on_office31(cli, real_data):
    real_data("office31/resnet50")
    assert round(cli("+experiment=office31", "model=nn").results["mean_accuracy"], 2) == 77.84


def test_nearest_neighbour_on_surf(cli, real_data):
    real_data("office_caltech10/surf")
    published = [23.7, 25.8, 25.5, 26.0, 29.8, 25.5, 19.9, 23.0, 59.2, 26.3, 28.5, 63.4]
    assert accuracies(cli("+experiment=office_caltech10", "model=nn"), 1) == published


@pytest.mark.parametrize(
    ("source", "target", "nn", "dsf"), [("dslr", "webcam", 89.15, 98.30), ("webcam", "dslr", 98.73, 100)]
)
def test_the_dsf_paper_on_decaf6(cli, real_data, source, target, nn, dsf):
    real_data("office_caltech10/decaf6")
    (run,) = cli(*DECAF, "model=dsf_paper", f"data.source={source}", f"data.target={target}").results["runs"]
    assert round(run["baseline_accuracy"], 2) == nn
    assert run["accuracy"] == pytest.approx(dsf, abs=1)


@pytest.mark.parametrize(("model", "least"), [("dwmd", 81), ("dsf", 86)])
def test_the_defaults_gain_on_amazon_to_webcam(cli, real_data, model, least):
    real_data("office31/resnet50")
    (run,) = cli(*A_TO_W, f"model={model}").results["runs"]
    assert run["accuracy"] >= least
    assert run["accuracy"] > run["baseline_accuracy"]
