"""A scikit-learn Pipeline whose earlier steps also see the target."""

from typing import Any, Self

from sklearn import config_context
from sklearn.pipeline import Pipeline, make_pipeline


class _AdaptationPipeline(Pipeline):
    """``transform_input`` needs metadata routing, which is switched on for the fit alone."""

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        with config_context(enable_metadata_routing=True):
            return super().fit(X, y, **params)

    def fit_transform(self, X: Any, y: Any = None, **params: Any) -> Any:
        with config_context(enable_metadata_routing=True):
            return super().fit_transform(X, y, **params)


def adaptation_pipeline(*steps: Any, memory: Any = None, verbose: bool = False) -> Pipeline:
    """Like ``make_pipeline``, but in ``fit(X, y, X_target=...)`` the target passes through the earlier steps too.

    Those steps are fitted on ``X`` alone. A plain Pipeline would hand ``X_target`` to the classifier untransformed.

    Examples:
        >>> from lightning_da import DomainAdaptationClassifier, adaptation_pipeline
        >>> from sklearn.decomposition import PCA
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> pipeline = adaptation_pipeline(PCA(3), DomainAdaptationClassifier("nn"))
        >>> pipeline.fit(X[::2], y[::2], X_target=X[1::2]).predict(X[[1, 145]]).tolist()
        [0, 2]
    """
    named = make_pipeline(*steps).steps
    return _AdaptationPipeline(named, transform_input=["X_target"], memory=memory, verbose=verbose)
