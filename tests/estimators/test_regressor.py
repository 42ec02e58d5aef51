import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from lightning_da import DomainAdaptationRegressor


@pytest.mark.filterwarnings("ignore:No X_target was given")
@parametrize_with_checks([DomainAdaptationRegressor(model_params={"learner": "ridge"})])
def test_scikit_learns_checks(estimator, check):
    check(estimator)
