"""Unsupervised domain adaptation on PyTorch Lightning.

The public API is what ``__all__`` lists here and in ``lightning_da.metrics``. All else may move.
"""

from lightning_da.lazy import lazy_exports

__version__ = "0.1.0"

__all__, __getattr__ = lazy_exports(
    __name__,
    {
        "callbacks.layer_matching": ["LayerMatching"],
        "callbacks.tracking": ["FileTracker"],
        "callbacks.wandb_tracking": ["WandbTracker"],
        "data.benchmark": ["Benchmark"],
        "data.datamodule": ["PairedDataModule"],
        "data.digits": ["Digits"],
        "data.domain": ["Domain"],
        "data.files": ["Files"],
        "data.loaders": ["PairedBatch"],
        "data.xor": ["XOR"],
        "errors": ["DivergenceError", "InputError"],
        "estimator": ["DomainAdaptationClassifier", "adaptation_pipeline"],
        "experiment.search_path": ["register_configs"],
        "locations": ["config_dir"],
        "models.auto.module": ["AutoModule"],
        "models.base": ["Predictions"],
        "models.capls": ["CAPLSModule"],
        "models.coral": ["CORALModule"],
        "models.dann": ["DANNModule"],
        "models.dsf": ["DSFModule"],
        "models.export": ["export_onnx"],
        "models.finetuning": ["FineTuningModule"],
        "models.gfk": ["GFKModule"],
        "models.hidden_matching": ["HiddenMatchingModule"],
        "models.jda": ["JDAModule"],
        "models.loading": ["load_model"],
        "models.nearest_neighbour": ["NearestNeighbourModule"],
        "models.rtn": ["RTNModule"],
        "models.spl": ["SPLModule"],
        "models.tca": ["TCAModule"],
        "prediction": ["predict_file"],
    },
)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
