import numpy as np
import pandas as pd

from lightning_da import load_result
from tests.methods.test_cnn1d import waves
from tests.pages import quickly, run_page


def test_the_pages_examples_run(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    for seed, (series, patches) in enumerate(zip("abc", ("lab", "field", "later"), strict=True)):
        windows, labels = waves(24, steps=64, seed=seed)
        np.savez(f"{series}.npz", X=windows, y=labels)
        np.savez(f"{patches}.npz", X=windows.reshape(24, 2, 8, 8), y=labels)

    def adjust(module, arguments):
        return [*arguments, "logger.plots=false"] if module == "adapt" else quickly(module, arguments)

    found = run_page("encoders.md", adjust=adjust)
    assert (found["trained"][0].out_channels, found["model"].own_encoder[0].out_channels) == (16, 32)
    assert len(found["predictions"]) == len(pd.read_csv("later.csv")) == len(pd.read_csv("c.csv")) == 24
    for folder in ("wearer_c", "run2"):
        assert "batch normalisation takes the statistics of the new rows" in load_result(folder).adaptation.reasons[0]
    answered = load_result("run2", encoder=found["Patches"](32)).answer({0: 1})
    assert answered.n_answers == 1
