"""Class names as evidence, with a small stand-in for the text tower."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch.nn.functional import normalize

from lightning_da import AutoModule, PairedDataModule, predict_file
from lightning_da.cli.report import main as report
from tests.backbones import parts
from tests.methods.problems import clusters, score

WORDS = np.array(["cup", "mug", "pen", "tin"])


def with_names(monkeypatch, names, words=WORDS):
    source, labels, target, _ = clusters(width=70, drift=0.42)
    monkeypatch.setattr(
        "lightning_da.methods.auto.adapters.names.embed_class_names", lambda *_: normalize(torch.tensor(names))
    )
    return AutoModule(class_names=True).fit(PairedDataModule(source, words[labels], target))


def test_names_vote_only_if_they_are_words_that_prove_right_on_the_source(monkeypatch):
    source, labels, target, truth = clusters(width=70, drift=0.42)
    right = np.stack([source[labels == label].mean(0) + target[truth == label].mean(0) for label in range(4)])
    model = with_names(monkeypatch, right)
    assert model.adapters == ["self_training", "class_names"]
    assert score(model, target, WORDS[truth]) >= 99
    plain = AutoModule().fit(PairedDataModule(source, labels, target)).predict(target).probabilities
    for names, words in ((np.roll(right, 1, 0), WORDS), (right, np.arange(4))):
        np.testing.assert_array_equal(with_names(monkeypatch, names, words).predict(target).probabilities, plain)


def test_photos_are_sorted_by_names_alone_and_asked_about_with_thumbnails(cli, monkeypatch):
    paths, arguments = (
        parts.class_folders(Path("photos"), 18),
        ["data=files", "data.target=photos", "data.classes=[red,blue,green]"],
    )
    assert "backbone=siglip_base" in cli(*arguments, check=False).err
    with parts.tiny_networks():
        means = dict(
            zip(parts.COLOURS, torch.tensor(parts.expected_features(paths)).view(3, 18, -1).mean(1), strict=True)
        )
        monkeypatch.setattr(
            "lightning_da.data.domain.embed_class_names", lambda _, names: torch.stack([means[name] for name in names])
        )
        outcome = cli(*arguments, "backbone=timm", "backbone.name=tiny", "labels_to_ask=5")
        (run,) = outcome.results["runs"]
        assert (run["accuracy"], run["baseline_accuracy"], run["estimate"]) == (100, 100, None)
        assert predict_file(outcome.folder, paths[0])["prediction"].tolist() == ["blue"]
        assert all(Path(path).is_file() for path in pd.read_csv(outcome.folder / run["to_label"])["image"])
        assert report([str(outcome.folder), "--format", "html"]) == 0
    assert (outcome.folder / "report.html").read_text().count("data:image/jpeg") == 5
