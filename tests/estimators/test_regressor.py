import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from lightning_da import DomainAdaptationRegressor

EXPECTED_FAILURES = dict.fromkeys(
    (f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")),
    "Folds follow the rows' order, and X stands in for the target with all its rows, so weights are no exact repeats.",
)


@pytest.mark.filterwarnings("ignore:No X_target was given")
@parametrize_with_checks(
    [DomainAdaptationRegressor(model_params={"learner": "ridge"})], expected_failed_checks=lambda _: EXPECTED_FAILURES
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)
