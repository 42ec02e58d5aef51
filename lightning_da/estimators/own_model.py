"""``lightning_da.assess``: what ``python -m lightning_da data=predictions`` does, with the model itself."""

from pathlib import Path
from typing import Any

from lightning_da.core.errors import InputError
from lightning_da.core.python_wording import speaking_python
from lightning_da.estimators.one_call import check_names, run
from lightning_da.estimators.predicted_files import PredictedFiles
from lightning_da.estimators.recipe import Recipe, chosen_model
from lightning_da.evaluation.result import Result
from lightning_da.methods.outside.calling import check_model
from lightning_da.training.modules import AssessedModule


def assess(
    model: Any,
    source: Any = None,
    target: Any = None,
    label: Any = None,
    *,
    trained_on_source: bool | None = None,
    answers: Any = None,
    level: float | None = None,
    seed: int = 0,
    labels_to_ask: int = 50,
    keep_source_rows: bool = True,
    **options: Any,
) -> Result:
    """Say how good a model that you have fitted is on a target, what has moved there, and which rows to label.

    The model is never refitted, changed or stored. The result's predictions are the model's own, until
    :meth:`Result.answer` corrects them.

    Args:
        model: A fitted scikit-learn estimator or pipeline; a torch module that gives logits, probabilities or values;
            a function from rows to any of those or to classes; or a model of this package. It gets the rows as you
            give them, less the label and any column that you give another role. With ``None``, name its stored
            predictions with ``predictions=`` or ``target_predictions=``, as for :class:`PredictedFiles`.
        source: Labelled rows like those that the model was fitted on, or those very rows. As for :func:`fit`; a
            Series or a list of texts will do too.
        target: The rows to judge it on, in the same form. Any labels in it are only used for scoring.
        label: The label's column, or a label for each source row.
        trained_on_source: Whether the model was fitted on the source's rows, so that its score there flatters.
            By default that is judged from its predictions.
        answers: This and the remaining arguments are those of :func:`fit`.
        options: Any other argument of :class:`Files`. For a model that does not name its classes, ``classes`` gives
            the class of each output; by default they are the source's, sorted.

    Examples:
        >>> import numpy as np
        >>> from sklearn.linear_model import LogisticRegression
        >>> rows = np.random.default_rng(0).normal(size=(200, 2))
        >>> labels = np.where(rows[:, 0] > 0, "yes", "no")
        >>> mine = LogisticRegression().fit(rows[:100], labels[:100])
        >>> result = assess(mine, rows[:100], rows[100:], labels[:100])
        >>> bool((result.predictions["prediction"] == mine.predict(rows[100:])).all())
        True
    """
    with speaking_python():
        check_names(options, assess, PredictedFiles)
        model = model.model if isinstance(model, Result) else model
        if model is not None:
            check_model(model)
        if source is None or (target is None and "domain" not in options and not isinstance(source, str | Path)):
            raise InputError(
                'Give labelled rows and those to judge the model on, as in assess(model, source, target, label="y").'
            )
        node, chosen = chosen_model(AssessedModule(), None, None)
        recipe = Recipe(node, seed, labels_to_ask=labels_to_ask, keep_source_rows=keep_source_rows, level=level)
        given = {"source": source, "target": target, "label": label, "model": model}
        return run(recipe, chosen, PredictedFiles, given | {"trained_on_source": trained_on_source}, options, answers)
