"""The job in the docs: photos in folders, predictions, and then new photos."""

import csv
import shutil

import pytest

from lightning_da import Files, FineTuningModule, predict_file
from tests.backbones.parts import COLOURS, class_folders, picture, save
from tests.support import fit


@pytest.fixture
def folders(tmp_path, tiny):
    class_folders(tmp_path / "studio (1)", per_class=4)
    for name, brightness in (("field", 0.8), ("tomorrow", 0.75)):
        for colour in COLOURS:
            save(picture(colour, seed=len(name) + 50, brightness=brightness), tmp_path / name / f"{colour}.JPG")
    shutil.make_archive(str(tmp_path / "tomorrow"), "zip", tmp_path / "tomorrow")


@pytest.mark.parametrize("model", ["dwmd", "finetune"])
def test_from_photos_to_predictions_on_new_photos(folders, cli, model):
    options = ("backbone=timm", "backbone.name=tiny", f"model={model}", "model.lr=0.02", "trainer.max_steps=25")
    outcome = cli("data=files", "data.source=studio (1)", "data.target=field", "data.batch_size=6", *options)
    (run,) = outcome.results["runs"]
    assert run["accuracy"] is None
    with (outcome.folder / run["predictions"]).open(newline="", encoding="utf-8-sig") as file:
        assert [row[:2] for row in csv.reader(file)][1:] == [[f"{colour}.JPG", colour] for colour in COLOURS]
    checkpoint = outcome.folder / run["checkpoint"]
    for new in ("tomorrow", "tomorrow.zip"):
        table = predict_file(checkpoint, new)
        assert table.prediction.tolist() == list(COLOURS)
    alone = predict_file(checkpoint, "tomorrow/green.JPG")
    assert alone.id.tolist() == ["green.JPG"]
    assert alone.confidence[0] == pytest.approx(table.confidence[1], abs=1e-5)


def test_fine_tuning_from_python(folders):
    files = Files("studio (1)", "field", backbone={"library": "timm", "name": "tiny", "finetune": True}, batch_size=6)
    model = fit(FineTuningModule(lr=0.02), files.datamodule(), 25)
    assert predict_file(model, "tomorrow").prediction.tolist() == list(COLOURS)
