import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from lightning_da import DomainAdaptationClassifier, DomainAdaptationRegressor

ESTIMATORS = [
    DomainAdaptationRegressor(model_params={"learner": "ridge"}),
    DomainAdaptationClassifier("source_only", max_steps=30, model_params={"lr": 0.05, "hidden": [8]}),
]
EXPECTED_FAILURES = dict.fromkeys(
    (f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")),
    "Folds follow the rows' order, and X stands in for the target with all its rows, so weights are no exact repeats.",
)


@pytest.mark.filterwarnings("ignore:No X_target was given")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=lambda _: EXPECTED_FAILURES)
def test_scikit_learns_checks(estimator, check):
    check(estimator)
