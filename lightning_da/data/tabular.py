"""STOPGAP until the estimators pass their options to PairedDataModule."""

import warnings
from typing import Any

from lightning_da.data.preparation import fit_features
from lightning_da.inputs.options import DataOptions


class Prepared:
    def __init__(self, domains: Any, n_sources: int, wild: bool, **options: Any) -> None:
        own = DataOptions(preprocess="auto", wild="fill" if wild else "keep", **options)
        self.found = fit_features(domains[:n_sources], domains[n_sources:], own)
        self.domains, self.sources = self.found.domains, self.found.domains[:n_sources]
        self.origin = self.found.steps.plain()

    def automatic_scaling(self) -> tuple[list[str], None]:
        return self.found.preprocess, None

    def warn(self) -> None:
        for warning in self.found.warnings:
            warnings.warn(warning.replace("set data.wild=keep", 'pass wild="keep"'), stacklevel=3)


def prepare_matrices(domains: Any, n_sources: int, missing: str, wild: bool, in_python: bool) -> Prepared:
    return Prepared(domains, n_sources, wild, missing=missing)


def prepare_tables(domains: Any, n_sources: int, names: Any, missing: str, *more: Any) -> Prepared:
    _, hints, backbone, _, wild = more
    return Prepared(domains, n_sources, wild, missing=missing, backbone=backbone, guess_types=True, **hints)
