"""Shifts among benchmark features, read from LIGHTNING_DA_DATA."""

import io
import itertools
import os
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import loadmat
from sklearn.datasets import load_breast_cancer, load_diabetes, load_svmlight_file, make_classification, make_moons

from lightning_da import Digits, Domain
from suite.tasks import Shift

OFFICE = ("amazon", "dslr", "webcam")
CALTECH = (*OFFICE, "caltech")


def _path(relative: str) -> Path:
    return Path(os.environ["LIGHTNING_DA_DATA"]) / relative


@cache
def extracted(folder: str, name: str) -> Domain:
    with np.load(_path(f"{folder}/{name}.npz")) as arrays:
        return Domain(name, arrays["X"].astype(np.float32), arrays["y"])


resnet = partial(extracted, "office31/resnet50")
dino = partial(extracted, "office31/dinov2-small")


def joined(name: str) -> Domain:
    parts = [part.rows / np.linalg.norm(part.rows, axis=1, keepdims=True) for part in (resnet(name), dino(name))]
    return Domain(name, np.hstack(parts), resnet(name).labels)


def surf(name: str) -> Domain:
    arrays = loadmat(_path(f"office_caltech10/surf/{'Caltech10' if name == 'caltech' else name}_SURF_L10.mat"))
    return Domain(name, arrays["fts"].astype(np.float32), arrays["labels"])


def decaf(name: str) -> Domain:
    arrays = loadmat(_path(f"office_caltech10/decaf6/{name}.mat"))
    return Domain(name, arrays["feas"].astype(np.float32), arrays["labels"])


def digits(name: str) -> Domain:
    arrays, side = loadmat(_path("samples/MNIST_vs_USPS.mat")), {"mnist": "src", "usps": "tar"}[name]
    return Domain(name, arrays[f"X_{side}"].T.astype(np.float32), arrays[f"Y_{side}"])


def gas(name: str) -> Domain:
    lines = [line.split(maxsplit=1) for line in _path(f"samples/gas_sensor_drift/{name}.dat").read_text().splitlines()]
    text = "\n".join(f"{label.partition(';')[0]} {values}" for label, values in lines)
    rows, labels = load_svmlight_file(io.BytesIO(text.encode()))
    return Domain(name, rows.toarray(), labels)


def wine(name: str) -> Domain:
    table = pd.read_csv(_path(f"samples/wine_quality/winequality-{name}.csv"), encoding="utf-8-sig")
    return Domain(name, table.drop(columns="quality").to_numpy(), table["quality"].to_numpy())


def pairs(read: Callable[[str], Domain], names: tuple[str, ...], *preprocess: str) -> Iterator[Shift]:
    for source, target in itertools.permutations(names, 2):
        yield Shift([read(source)], read(target), list(preprocess))


def part(domain: Domain, keep: np.ndarray, name: str) -> Domain:
    return Domain(f"{domain.name} ({name})", domain.rows[keep], domain.labels[keep])


def cut(source: Domain, target: Domain, name: str, share: Callable[[np.ndarray], np.ndarray], *steps: str) -> Shift:
    """Keep each target row with the probability that ``share`` gives its label."""
    keep = np.random.default_rng(0).random(len(target)) < share(target.labels)
    return Shift([source], part(target, keep, name), list(steps))


def halves(domain: Domain, *preprocess: str) -> Shift:
    first = np.random.default_rng(0).permutation(len(domain)) < len(domain) // 2
    return Shift([part(domain, first, "half")], part(domain, ~first, "rest"), list(preprocess))


def split_by(name: str, rows: np.ndarray, labels: np.ndarray, column: int) -> Shift:
    """Rows with a high value in ``column`` are the target."""
    whole, high = Domain(name, np.delete(rows, column, 1), labels), rows[:, column] > np.median(rows[:, column])
    return Shift([part(whole, ~high, "low")], part(whole, high, "high"), ["standardize"])


def small_problems() -> Iterator[Shift]:
    """Tables and simulations from scikit-learn, most with few columns or overlapping classes."""
    clean, worn = Digits().domain("clean"), Digits().domain("worn")
    yield Shift([clean], worn)
    yield cut(clean, worn, "y<4", lambda y: y < 4)
    yield split_by("tumours", *load_breast_cancer(return_X_y=True), column=1)
    rows, progress = load_diabetes(return_X_y=True)
    yield split_by("diabetes", rows, np.digitize(progress, [100, 250]), column=0)
    rows, labels = make_moons(800, noise=0.1, random_state=0)
    turn = np.array([[np.cos(0.4), np.sin(0.4)], [-np.sin(0.4), np.cos(0.4)]])
    yield Shift([Domain("moons", rows[:400], labels[:400])], Domain("turned", rows[400:] @ turn, labels[400:]))
    for name, options in {
        "overlapping": {"class_sep": 0.6, "weights": [0.7, 0.2, 0.1], "n_clusters_per_class": 1},
        "several clusters": {"class_sep": 1.5, "n_clusters_per_class": 3},
    }.items():
        rows, labels = make_classification(2000, 12, n_informative=6, n_classes=3, random_state=0, **options)
        yield split_by(name, rows, labels, column=0)
        moved = rows[1000:] + np.random.default_rng(0).normal(0, 1, 12)
        yield Shift([Domain(name, rows[:1000], labels[:1000])], Domain("moved", moved, labels[1000:]))


_SURF_STEPS = ("row_sum", "zscore")

FEATURES = {
    "Office-31, ResNet-50": lambda: pairs(resnet, OFFICE),
    "Office-31, DINOv2-small": lambda: pairs(dino, OFFICE),
    "Office-Caltech10, SURF": lambda: pairs(surf, CALTECH, *_SURF_STEPS),
    "MNIST and USPS": lambda: pairs(digits, ("mnist", "usps")),
    "Gas, batch 1 to 2 and 3": lambda: [Shift([gas("batch1")], gas(f"batch{n}"), ["standardize"]) for n in (2, 3)],
    "A>W, 10 of 31 classes": lambda: [cut(resnet("amazon"), resnet("webcam"), "y<10", lambda y: y < 10)],
    "A>W, long tail": lambda: [cut(resnet("amazon"), resnet("webcam"), "tail", lambda y: 0.1 ** (y / 30))],
    "Wines, red and white": lambda: pairs(wine, ("red", "white"), "standardize"),
    "Gas, batches 2 and 3": lambda: pairs(gas, ("batch2", "batch3"), "standardize"),
    "Office-Caltech10, ResNet-50": lambda: pairs(partial(extracted, "office_caltech10/resnet50"), CALTECH),
    "DeCAF6, dslr and webcam": lambda: pairs(decaf, ("dslr", "webcam")),
    "Other class cuts": lambda: [
        cut(resnet("dslr"), resnet("amazon"), "y>=16", lambda y: y >= 16),
        cut(dino("amazon"), dino("dslr"), "every third", lambda y: y % 3 == 0),
        cut(dino("webcam"), dino("amazon"), "reversed tail", lambda y: 0.05 ** (1 - y / 30)),
        cut(surf("caltech"), surf("amazon"), "y<=5", lambda y: y <= 5, *_SURF_STEPS),
    ],
}

CHECKS = {
    "No shift": lambda: [
        halves(resnet("amazon")),
        halves(dino("webcam")),
        halves(surf("caltech"), *_SURF_STEPS),
        halves(digits("mnist")),
        halves(gas("batch2"), "standardize"),
        halves(wine("white"), "standardize"),
    ],
    "More class cuts": lambda: [
        cut(dino("dslr"), dino("amazon"), "y<10", lambda y: y < 10),
        cut(resnet("webcam"), resnet("amazon"), "y<5", lambda y: y < 5),
        cut(digits("mnist"), digits("usps"), "y<=5", lambda y: y <= 5),
    ],
    "Small problems": small_problems,
}

JOINED = {
    "Amazon and dslr together": lambda: [
        Shift([read("amazon"), read("dslr")], read("webcam")) for read in (resnet, dino)
    ],
    "Office-31, both backbones": lambda: pairs(joined, OFFICE),
}


def left_out(read: Callable[[str], Domain], names: tuple[str, ...], *preprocess: str) -> Iterator[Shift]:
    """Each domain as the target of all the others."""
    for target in names:
        yield Shift([read(name) for name in names if name != target], read(target), list(preprocess))


def gas_batches() -> tuple[str, ...]:
    return tuple(sorted(path.stem for path in _path("samples/gas_sensor_drift").glob("batch*.dat")))


SEVERAL_SOURCES = {
    "Gas batches": lambda: left_out(gas, gas_batches(), "standardize"),
    "Office-Caltech10, SURF": lambda: left_out(surf, CALTECH, *_SURF_STEPS),
    "Office-Caltech10, ResNet-50": lambda: left_out(partial(extracted, "office_caltech10/resnet50"), CALTECH),
}

CLASS_SHARES = {
    "A>W": lambda: [Shift([resnet("amazon")], resnet("webcam"))],
    **{name: FEATURES[name] for name in ("A>W, 10 of 31 classes", "A>W, long tail")},
}
