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
from performance_timing import accuracy, fit, interleaved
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


def dsf_fit() -> Iterator[str]:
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
    yield f"{whole:.1f} s for {evaluations} evaluations, products alone {least:.1f} s: {whole / least:.2f}x"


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


def dsf_to_accuracy() -> Iterator[str]:
    benchmark = da.Benchmark("office31", batch_size=None)
    tasks = [benchmark.datamodule(task) for task in benchmark.tasks()]

    def mean_accuracy(steps: int, subset: list[Any]) -> float:
        return fmean(accuracy(fit(da.DSFModule(), data, steps), data) for data in subset)

    steps, reached = next((n, score) for n in range(1, 21) if (score := mean_accuracy(n, tasks)) >= 83.5)
    scores: list[float] = []
    pairs = [(partial(mean_accuracy, steps, [data]), partial(_plain_dsf, data, scores)) for data in tasks]
    ours, plain = np.sum([interleaved(*pair, repeats=1) for pair in pairs], axis=0)
    yield (
        f"{reached:.1f} after {10 * steps} iterations in {ours:.1f} s, "
        f"plain {fmean(scores):.1f} in {plain:.1f} s: {plain / ours:.1f}x sooner"
    )


def mmd_step() -> Iterator[str]:
    from skada.deep import DAN

    data, steps = _amazon_to_webcam(), []
    rows, labels, domains = _as_skada_has_them(data)

    def theirs() -> None:
        settings = {"batch_size": 256, "max_epochs": 3, "train_split": None, "optimizer": torch.optim.Adam}
        net = DAN(_network(), "hidden", lr=1e-3, verbose=0, **settings).fit(rows, labels, sample_domain=domains)
        steps.append(sum(len(epoch["batches"]) for epoch in net.history))

    peer, ours = interleaved(theirs, lambda: fit(da.HiddenMatchingModule(metric=MMD()), data, steps[-1]), repeats=3)
    yield f"{1e3 * ours / steps[-1]:.1f} ms a step, skada {1e3 * peer / steps[-1]:.1f} ms: {peer / ours:.2f}x faster"


def dwmd_step() -> Iterator[str]:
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
    yield f"{1e3 * ours / steps:.1f} ms a step, bare loop {1e3 * least / steps:.1f} ms: {ours / least:.2f}x"


def one_class_weights() -> Iterator[str]:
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
    yield f"{ours:.2f} s for both domains, scikit-learn {peer:.1f} s: {peer / ours:.0f}x faster"


def closed_form() -> Iterator[str]:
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
        yield f"{kind.__name__} {own:.1f} s, skada {peer:.1f} s: {peer / own:.1f}x faster"


def nearest_neighbour() -> Iterator[str]:
    random = np.random.default_rng(0)
    source, target = random.standard_normal((2, 20_000, 100), dtype=np.float32)
    labels = random.integers(31, size=20_000)
    ours, peer = interleaved(
        lambda: fit(da.NearestNeighbourModule(), da.PairedDataModule(source, labels, target)).predict(target),
        lambda: KNeighborsClassifier(1, algorithm="brute").fit(source, labels).predict(target),
        repeats=3,
    )
    yield f"{ours:.2f} s, scikit-learn {peer:.2f} s: {peer / ours:.2f}x faster"


def start_up() -> Iterator[str]:
    commands = (["-m", "lightning_da", "--help"], ["-m", "lightning_da", "model=dfs"], ["-c", "import torch"])
    runs = [partial(subprocess.run, [sys.executable, *command], capture_output=True) for command in commands]
    yield "--help {:.2f} s, a mistyped group {:.2f} s, importing torch {:.2f} s".format(*interleaved(*runs, repeats=5))


COMPARISONS = {
    function.__name__: function
    for function in (
        *(dsf_fit, dsf_to_accuracy, mmd_step, dwmd_step),
        *(one_class_weights, closed_form, nearest_neighbour, start_up),
    )
}
