"""Discrepancies between two sets of features: ``metric(source, target)`` gives a scalar tensor."""

from lightning_da.lazy import lazy_exports

# A module named after its function has a leading underscore, or importing it would shadow the function.
__all__, __getattr__ = lazy_exports(
    __name__,
    {
        "_a_distance": ["ADistance", "a_distance"],
        "_cmd": ["CMD", "cmd"],
        "_coral": ["CORAL", "coral"],
        "_dwmd": ["DWMD", "SMD", "dwmd", "dwmd_weights", "smd"],
        "_linear_mmd": ["LinearMMD", "linear_mmd"],
        "_mmd": ["MMD", "mmd"],
        "_none": ["NoDiscrepancy", "none"],
        "base": ["Discrepancy"],
        "streaming": ["CMDMetric", "CORALMetric", "DWMDMetric", "LinearMMDMetric", "SMDMetric"],
    },
)


def __dir__() -> list[str]:
    return __all__
