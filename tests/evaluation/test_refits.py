import numpy as np
import pytest

from lightning_da import Domain, NearestNeighbourModule, PairedDataModule
from lightning_da.evaluation.refits import refit_scores

PATIENTS = np.arange(400) // 10


def refitted(sources, target, **options):
    data = PairedDataModule(sources, target=target, **options)
    return refit_scores(data, lambda part, _: NearestNeighbourModule().fit(part))


@pytest.mark.parametrize("n_sources", [1, 2])
def test_held_out_rows_are_of_patients_that_the_model_has_not_seen(n_sources):
    random = np.random.default_rng(0)
    rows = random.normal(size=(40, 5))[PATIENTS] + random.normal(0, 0.01, (400, 5))
    labels, target = (PATIENTS % 8), random.normal(size=(100, 5))  # which the rows do not predict
    parts = [slice(start, None, n_sources) for start in range(n_sources)]
    sources = [Domain(f"site {index}", rows[part], labels[part]) for index, part in enumerate(parts)]
    assert refitted(sources, target, groups="none")["source_holdout"] == 100
    assert refitted(sources, target, groups=[PATIENTS[part] for part in parts])["source_holdout"] < 50


def test_two_groups_leave_one_to_fit_on():
    rows = np.random.default_rng(0).normal(size=(60, 2))
    source = Domain("lab", rows + 10 * (np.arange(60) % 2)[:, None], np.arange(60) % 2)
    assert refitted([source], source.rows + 0.1, groups=np.arange(60) // 30) == {"source_holdout": 100, "circular": 100}
