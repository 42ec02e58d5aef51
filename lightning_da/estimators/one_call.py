"""``lightning_da.fit``: what ``python -m lightning_da data=files`` does, in one call."""

import inspect
import os
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from lightning_da.core.errors import InputError, suggestion
from lightning_da.core.python_wording import in_python, speaking_python
from lightning_da.core.values import check_level
from lightning_da.data.files import Files
from lightning_da.estimators.configs import job_config
from lightning_da.estimators.job import Job, target_index
from lightning_da.estimators.presets import Preset
from lightning_da.estimators.recipe import Recipe, chosen_model
from lightning_da.evaluation.result import Result, Setup
from lightning_da.methods.terms.matching import MetricLike
from lightning_da.training.shell import Shell

_OTHER_NAMES = {"random_state": "seed", "y": "label", "X": "source", "X_target": "target", "y_target": "answers"}
"""The estimators' names for the same things."""


def fit(
    source: Any = None,
    target: Any = None,
    label: Any = None,
    *,
    model: str | Shell = "auto",
    metric: str | MetricLike | None = None,
    model_params: Mapping[str, Any] | None = None,
    groups: Any = None,
    weights: Any = None,
    sample_weight: Any = None,
    answers: Any = None,
    level: float | None = None,
    seed: int = 0,
    max_steps: int | None = None,
    accelerator: str = "auto",
    baseline: bool = True,
    labels_to_ask: int = 50,
    keep_source_rows: bool = True,
    **options: Any,
) -> Result:
    """Learn from a labelled source, adapt to a target, and say how good the model is there. No file is written.

    Args:
        source: A DataFrame (pandas or Polars), an array, a sparse matrix or a path; or a list of several sources.
        target: The rows to adapt to, in the same forms. Any labels in it are only used for scoring.
        label: The label's column, or a label for each source row.
        model: A ``model=`` preset such as ``dwmd`` or ``dsf``, or a module, which is copied.
        metric: Replaces the preset's metric: a ``metric=`` preset such as ``mmd``, or any ``metric(source, target)``.
        model_params: Replaces settings of the preset, as in ``{"unknown": True}``.
        groups: The column that says which rows belong together, such as one patient's; or a value for each source row.
        weights: The column that says how much each source row counts, or a number for each.
        sample_weight: Another name for ``weights``.
        answers: Labels that you have for some target rows, as for :meth:`Result.answer`.
        level: For values, the share of them that the intervals are to hold; by default 0.9.
        seed: Decides the folds, batches, initial weights and dropout.
        max_steps: For a model that takes gradient steps; by default its own number.
        accelerator: ``cpu``, ``cuda`` or ``auto``, for fitting. The fitted model is kept on the CPU.
        baseline: Also fit the counterpart without adaptation, which the verdict compares with.
        labels_to_ask: The number of rows in :attr:`Result.to_label`.
        keep_source_rows: ``False`` stores means of several rows in the model, in place of any source rows.
        options: Any other argument of :class:`Files`, which are the command's ``data.`` options.

    Examples:
        >>> import lightning_da
        >>> from sklearn.datasets import load_iris
        >>> iris = load_iris(as_frame=True).frame
        >>> lab, field = iris[::2], iris[1::2].drop(columns="target")
        >>> result = lightning_da.fit(lab, field, label="target")
        >>> result.adapted, result.predictions.shape
        (False, (75, 3))
        >>> result.estimate.low < result.estimate.value <= result.estimate.high
        True
    """
    with speaking_python():
        check_names(options, fit)
        if weights is not None and sample_weight is not None:
            raise InputError("weights and sample_weight are two names for one thing. Give one of them.")
        is_one_table = "domain" in options or isinstance(source, str | Path)  # a file may hold both domains
        if (source is None and "classes" not in options) or (target is None and not is_one_table):
            raise InputError(
                'Give the labelled rows and those to adapt to, as in fit(source, target, label="species").'
            )
        node, chosen = chosen_model(model, metric, model_params)
        recipe = Recipe(node, seed, max_steps, accelerator, baseline, labels_to_ask, keep_source_rows, level)
        recipe.new_model()  # so that bad settings are refused before any slow read
        given = {"source": source, "target": target, "label": label, "groups": groups}
        return run(
            recipe, chosen, Files, given | {"weights": sample_weight if weights is None else weights}, options, answers
        )


def run(
    recipe: Recipe, chosen: Preset, kind: type[Files], given: dict[str, Any], options: dict[str, Any], answers: Any
) -> Result:
    """Read the data, fit and assess. ``given`` and ``options`` are the arguments of ``kind``, if they are not None."""
    are_files = _are_files(answers)
    given = given | {"answers": answers if are_files else None}
    given = {key: value for key, value in given.items() if value is not None} | options
    choices, config = job_config(recipe, chosen, given)
    if kind is not Files:
        choices["data"], config["data"]["_target_"] = "predictions", f"lightning_da.{kind.__name__}"
    preset = {key: config["data"][key] for key in ("batch_size", "balanced")}
    files = kind(**preset | given | {"backbone": config["backbone"]})
    if len(tasks := files.tasks()) > 1:
        option = "target_domain" if "domain" in given else "target"
        names, action = ", ".join(task.target for task in tasks), "fit adapts to" if kind is Files else "assess judges"
        raise InputError(f"{action} one target, and there are {len(tasks)}: {names}. Give one as {option}.")
    data = files.datamodule(tasks[0], recipe.seed)
    check_level(recipe.level, data.schema.outcome)
    setup = Setup(choices, config, files.fingerprints(), files.notes(), files.warnings(), files.columns())
    for warning in setup.warnings:
        warnings.warn(in_python(warning), stacklevel=3)
    job = Job(recipe, data, setup, target_index(given, files, tasks[0]))
    if answers is not None and not are_files:
        job = job.with_answers(answers)
    return job.result(*job.fit())


def _are_files(answers: Any) -> bool:
    """A list of labels, one a row, may be text too. A list of files names existing ones."""
    if isinstance(answers, list | tuple):
        return all(isinstance(each, str | Path) and os.path.exists(os.path.expanduser(each)) for each in answers)
    return isinstance(answers, str | Path)


def check_names(options: Mapping[str, Any], function: Callable[..., Result], *kinds: type[Files]) -> None:
    """Refuse the ``options`` that neither ``function`` nor its data takes."""
    takers: list[Callable[..., object]] = [function, Files, *kinds]
    known = [name for each in takers for name in inspect.signature(each).parameters]
    known = [name for name in known if name != "options"]
    for name in options:
        if name not in known:
            meant, own = _OTHER_NAMES.get(name, name), function.__name__
            lead = " Settings of the model go in model_params; see" if "model_params" in known else " See"
            raise InputError(
                f"{own} has no option {name}.{suggestion(meant, known) or f'{lead} help(lightning_da.{own}).'}"
            )
