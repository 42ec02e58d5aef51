"""Where public names and pickled classes were first released. Pickles name these modules, so they still import."""

import importlib
import pkgutil
import sys
from functools import partial
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_PUBLIC = (
    *("errors", "estimator", "locations", "prediction", "experiment.search_path"),
    *(f"callbacks{name}" for name in ("", ".layer_matching", ".tracking", ".wandb_tracking")),
    *(f"data.{name}" for name in ("benchmark", "datamodule", "digits", "xor")),
    *(f"models{name}" for name in ("", ".auto", ".auto.module", ".base", ".export", ".loading")),
    *(f"models.{name}" for name in ("dann", "dsf", "finetuning", "hidden_matching", "nearest_neighbour", "rtn")),
    *(f"models.{name}" for name in ("capls", "gfk", "jda", "spl", "tca")),
)
_LABELLED_ROWS = {
    name: f"lightning_da.methods.self_training.labelled_rows:{name}" for name in ("LabelledRows", "Sphere")
}
_PARTS: dict[str, dict[str, str]] = {
    "methods.companions": {},
    "methods.companions.novelty": {"Novelty": "torch.nn:Module"},  # only its state is read
    "methods.companions.records": {"Records": "lightning_da.methods.records:Records"},
    "methods.companions.spread": {"Spread": "torch.nn:Module"},  # likewise
    "methods.companions.summary": {"SourceSummary": "lightning_da.methods.source_summary:SourceSummary"},
    "data.preprocessing": {
        "Preprocessor": "torch.nn:Module",  # only its state is read
        "_ColumnScaling": "lightning_da.inputs.scaling:ColumnScaling",
        "_RowScaling": "lightning_da.inputs.scaling:RowScaling",
    },
    "data.schema": {"Schema": "lightning_da.core.schema:Schema"},
    "estimator": {"_AdaptationPipeline": "lightning_da.estimators.pipeline:_AdaptationPipeline"},
    "methods.auto.adapters.correction": {
        name: f"lightning_da.methods.auto.corrections:{name}" for name in ("Correction", "Corrections")
    },
    "models.auto.labelled_rows": _LABELLED_ROWS,
    "methods.auto.adapters.labelled_rows": _LABELLED_ROWS,
    "models.auto.source_classifier": {"SourceClassifier": "lightning_da.methods.auto.learners.blend:Blend"},
    "models.coral": {"_CovariancePower": "lightning_da.methods.subspace.coral:_CovariancePower"},
    "models.label_shift": {"TargetShares": "lightning_da.methods.terms.shares:TargetShares"},
    "models.matching": {name: f"lightning_da.methods.terms.matching:{name}" for name in ("Matching", "_NotSaved")},
    "models.neighbours": {"NeighbourBank": "lightning_da.methods.neighbours:NeighbourBank"},
}


def _find(module: str, name: str) -> Any:
    if name in _PARTS.get(module, {}):
        return pkgutil.resolve_name(_PARTS[module][name])
    if name not in dir(package := importlib.import_module("lightning_da")):
        raise AttributeError(f"module 'lightning_da.{module}' has no attribute {name!r}")
    return getattr(package, name)


class _Moved:
    """A finder and loader, which Python asks once no real module has the name."""

    def find_spec(self, name: str, *arguments: Any) -> ModuleSpec | None:
        package, _, module = name.partition(".")
        known = package == "lightning_da" and (module in _PUBLIC or module in _PARTS)
        return ModuleSpec(name, self, is_package=True) if known else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(_find, module.__name__.partition(".")[2])


def install() -> None:
    sys.meta_path.append(_Moved())
