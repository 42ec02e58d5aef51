"""The examples of docs/assess.md."""

import numpy as np
import pandas as pd

import lightning_da as da
from tests.clinics import numbers
from tests.pages import quickly, run_page

SPECIES = np.array(["ash", "elm", "oak"])


def test_the_examples_run(tmp_path):
    rows, classes = numbers(240, 3)
    rows += np.random.default_rng(1).normal(0, 1.5, rows.shape)
    table, truth = pd.DataFrame(rows, columns=list("abcd")), pd.Series(SPECIES[classes])
    lab, field, later = table[:80].assign(species=truth), table[80:160] + 1, table[160:] + 1
    rents = table[["a", "b"]].assign(rent=table["a"] + table["d"])
    wrong = truth.replace({"ash": "elm", "elm": "ash"})
    files = {"lab": lab, "field": field, "scored": field.assign(predicted=wrong), "last_year": rents[:40]}
    files |= {"scored_later": later.assign(predicted=wrong), "this_year": rents[40:80]}
    for name, frame in (files | {"scores": pd.get_dummies(truth[80:160], dtype=float)}).items():
        frame.to_csv(f"{name}.csv", index=False)

    def adjust(module, arguments):
        if "data.answers=run" in arguments:
            asked = pd.read_csv(path := next(tmp_path.glob("run/*/to_label.csv")))
            asked.assign(label=truth[80 + asked["id"]].tolist()).to_csv(path, index=False)
        return quickly(module, arguments)

    given = files | {"next_month": later, "look_up": lambda asked: truth[asked.index]}
    made = run_page("assess.md", given, adjust)
    assert made["again"].model.predict(later).labels.tolist() == made["corrected"].labels.tolist()
    assert np.mean(pd.read_csv("corrected.csv")["prediction"] == SPECIES[classes[160:]]) > 0.7
    assert np.allclose(pd.read_csv("wider.csv")["upper"], made["wider"].upper)
    assert da.load_result("answered").n_answers == 50
