"""Each function times one piece of work against its peer, or against the arithmetic that it cannot avoid."""

import subprocess
import sys
from collections import OrderedDict
from collections.abc import Iterator
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
import torch
from performance_timing import Row, accuracy, fit, interleaved
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import OneClassSVM
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

import lightning_da as da
from lightning_da.metrics import MMD, dwmd_weights


def _amazon_to_webcam(batch_size: int | None = 256) -> Any:
    return da.Benchmark("office31", source="amazon", target="webcam", batch_size=batch_size).datamodule()


def _as_skada_has_them(data: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    source, target = data.sources[0].all().numpy(), data.target.all().numpy()
    labels = np.concatenate([data.source_labels[0].numpy(), np.full(len(target), -1)])
    return np.vstack([source, target]), labels, np.repeat([1, -1], [len(source), len(target)])


def _network() -> nn.Sequential:
    hidden = nn.Sequential(nn.Linear(2048, 256), nn.Sigmoid())
    return nn.Sequential(OrderedDict(hidden=hidden, dropout=nn.Dropout(), classifier=nn.Linear(256, 31)))


def dsf_fit() -> Iterator[Row]:
    data, evaluations = _amazon_to_webcam(None), 0

    class Counted(da.DSFModule):
        def objective(self, batch: Any) -> Any:
            nonlocal evaluations
            evaluations += 1
            return super().objective(batch)

    def ours() -> None:
        nonlocal evaluations
        evaluations = 0
        fit(Counted(), data)

    rows, weight = torch.cat([data.sources[0].all(), data.target.all()]), torch.randn(2048, 100)

    def products() -> None:
        for _ in range(evaluations):
            rows.T @ (rows @ weight)

    whole, least = interleaved(ours, products, repeats=3)
    work = f"A full-batch DSF fit through the Trainer, {evaluations} evaluations"
    yield work, "Only its matrix products", f"{whole:.1f} s", f"{least:.1f} s", f"{whole / least:.2f} times as long"


def _plain_dsf(data: Any, scores: list[float]) -> None:
    """The paper's loss and start, by autograd, for 200 iterations of L-BFGS."""
    source, target, labels = data.sources[0].all(), data.target.all(), data.source_labels[0]
    wanted = labels[:, None] + 1.0
    weight = (1e-3 * torch.randn(2048, 100, generator=torch.Generator().manual_seed(0))).requires_grad_()
    optimizer = torch.optim.LBFGS([weight], max_iter=10, history_size=20, line_search_fn="strong_wolfe")

    def features(rows: Tensor) -> Tensor:
        return normalize(normalize(((rows @ weight) ** 2 + 1e-5).sqrt(), dim=0), dim=1)

    def closure() -> Tensor:
        optimizer.zero_grad()
        first, second = features(source), features(target)
        with torch.no_grad():
            regression = torch.linalg.solve(first.T @ first + 1e-4 * torch.eye(100), first.T @ wanted)
        loss = 0.1 * second.sum() + 1e-5 / 2 * (first @ regression - wanted).square().sum()
        loss = loss + (first.mean(0) - second.mean(0)).square().sum()
        loss.backward()
        return loss

    for _ in range(20):
        optimizer.step(closure)
    with torch.no_grad():
        predicted = np.array(data.schema.classes)[labels[(features(target) @ features(source).T).argmax(1)]]
    scores.append(100 * np.mean(predicted == data.target_domain.labels))


def dsf_to_accuracy() -> Iterator[Row]:
    benchmark = da.Benchmark("office31", batch_size=None)
    tasks = [benchmark.datamodule(task) for task in benchmark.tasks()]

    def mean_accuracy(steps: int, subset: list[Any]) -> float:
        return fmean(accuracy(fit(da.DSFModule(), data, steps), data) for data in subset)

    steps, reached = next((n, score) for n in range(1, 21) if (score := mean_accuracy(n, tasks)) >= 83.5)
    scores: list[float] = []
    pairs = [(partial(mean_accuracy, steps, [data]), partial(_plain_dsf, data, scores)) for data in tasks]
    ours, plain = np.sum([interleaved(*pair, repeats=1) for pair in pairs], axis=0)
    work = f"DSF to {reached:.1f} on the six tasks, in {10 * steps} iterations"
    peer = f"Plain autograd and L-BFGS to {fmean(scores):.1f}, in 200 iterations"
    yield work, peer, f"{ours:.1f} s", f"{plain:.0f} s", f"{plain / ours:.1f} times faster"


def mmd_step() -> Iterator[Row]:
    from skada.deep import DAN

    data, steps = _amazon_to_webcam(), []
    rows, labels, domains = _as_skada_has_them(data)

    def theirs() -> None:
        settings = {"batch_size": 256, "max_epochs": 3, "train_split": None, "optimizer": torch.optim.Adam}
        net = DAN(_network(), "hidden", lr=1e-3, verbose=0, **settings).fit(rows, labels, sample_domain=domains)
        steps.append(sum(len(epoch["batches"]) for epoch in net.history))

    peer, ours = interleaved(theirs, lambda: fit(da.HiddenMatchingModule(metric=MMD()), data, steps[-1]), repeats=3)
    times = (f"{1e3 * seconds / steps[-1]:.0f} ms" for seconds in (ours, peer))
    yield "A network step with MMD, on 256 rows a side", "skada's DAN", *times, f"{peer / ours:.1f} times faster"


def dwmd_step() -> Iterator[Row]:
    data, steps = _amazon_to_webcam(), 100
    source, target, labels = data.sources[0].all(), data.target.all(), data.source_labels[0]

    def bare() -> None:
        """Both domains pass forward and backward together. Without a metric the target's gradient is zero."""
        network = _network()
        optimizer = torch.optim.Adam(network.parameters())
        for _ in range(steps):
            first, second = torch.randint(len(source), (256,)), torch.randint(len(target), (256,))
            optimizer.zero_grad()
            cross_entropy(network(torch.cat([source[first], target[second]]))[:256], labels[first]).backward()
            optimizer.step()

    ours, least = interleaved(lambda: fit(da.HiddenMatchingModule(), data, steps), bare, repeats=5)
    times = (f"{1e3 * seconds / steps:.0f} ms" for seconds in (ours, least))
    yield "A network step with DWMD", "A bare torch loop without a metric", *times, f"{ours / least:.2f} times as long"


def one_class_weights() -> Iterator[Row]:
    data = _amazon_to_webcam()
    torch.manual_seed(0)
    layer = nn.Linear(2048, 2048).requires_grad_(False)
    source, target = (
        layer(rows.all()[torch.randperm(len(rows))[:512]]).sigmoid() for rows in (*data.sources, data.target)
    )

    def theirs() -> None:
        for column in torch.cat([source, target], dim=1).double().numpy().T[:, :, None]:
            OneClassSVM(nu=0.1).fit_predict(column)

    ours, peer = interleaved(partial(dwmd_weights, source, target), theirs, repeats=3)
    work = "DWMD's column weights, for two domains of 512 x 2048"
    yield work, "scikit-learn, column by column", f"{ours:.2f} s", f"{peer:.0f} s", f"{peer / ours:.0f} times faster"


def closed_form() -> Iterator[Row]:
    """Fitting and predicting the target, with 1-NN on both sides. skada's TCA is too slow to repeat."""
    import skada

    data = _amazon_to_webcam()
    rows, labels, domains = _as_skada_has_them(data)

    def theirs(adapter: Any) -> None:
        pipeline = skada.make_da_pipeline(adapter(), KNeighborsClassifier(1))
        pipeline.fit(rows, labels, sample_domain=domains).predict(rows[domains < 0])

    def ours(kind: Any) -> None:
        fit(kind(), data).predict(data.target_domain)

    tca = partial(skada.TransferComponentAnalysisAdapter, "linear", 30)
    for kind, adapter, repeats in ((da.CORALModule, skada.CORALAdapter, 3), (da.TCAModule, tca, 1)):
        own, peer = interleaved(partial(ours, kind), partial(theirs, adapter), repeats=repeats)
        work, digits = f"{kind.__name__.removesuffix('Module')}, fitting and predicting", int(peer / own < 10)
        yield (
            work,
            "skada's, with 1-NN",
            f"{own:.1f} s",
            f"{peer:.{digits}f} s",
            f"{peer / own:.{digits}f} times faster",
        )


def nearest_neighbour() -> Iterator[Row]:
    random = np.random.default_rng(0)
    source, target = random.standard_normal((2, 20_000, 100), dtype=np.float32)
    labels = random.integers(31, size=20_000)
    ours, peer = interleaved(
        lambda: fit(da.NearestNeighbourModule(), da.PairedDataModule(source, labels, target)).predict(target),
        lambda: KNeighborsClassifier(1, algorithm="brute").fit(source, labels).predict(target),
        repeats=3,
    )
    work = "1-NN, for 20,000 random rows a side in 100 columns"
    yield work, "scikit-learn's brute force", f"{ours:.1f} s", f"{peer:.1f} s", f"{peer / ours:.1f} times faster"


def start_up() -> Iterator[Row]:
    commands = (["-m", "lightning_da", "--help"], ["-m", "lightning_da", "model=dfs"], ["-c", "import torch"])
    runs = [partial(subprocess.run, [sys.executable, *command], capture_output=True) for command in commands]
    works = ("Printing `--help`", "Refusing a mistyped config group", "Importing torch, for comparison")
    yield from ((work, f"{seconds:.2f} s") for work, seconds in zip(works, interleaved(*runs, repeats=5), strict=True))
