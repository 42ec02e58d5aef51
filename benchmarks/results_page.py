"""The tables and pictures of docs/results.md, from what run_studies.py and single_fits.py left in a folder.

python benchmarks/results_page.py outputs/studies --write
"""

import argparse
import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from figures import REPOSITORY, Figures, markdown_table, write_figures
from run_studies import MACHINE
from single_fits import TASKS, cells

from lightning_da.cli.report import main as report
from lightning_da.reporting.jobs import Job, find_jobs
from lightning_da.reporting.settings import Comparison, Figure, Setting, TaskKey, compare

CLEAR_GAP = 0.5
"""A difference of fewer points than this gets no verdict."""
_ARROWS = ["→".join(task) for task in TASKS]
_DWMD = "model=dwmd metric=dwmd"
_OFFICE_31 = {
    "**`nn`, no adaptation**": "model=nn",
    **{
        f"`{name}`": f"model={name}"
        for name in ("tca", "gfk", "jda", "coral", "capls", "spl", "masf", "dsf_paper", "dsf")
    },
    "**`source_only`, no adaptation**": "model=source_only",
    "`dwmd`": _DWMD,
    **{f"`dwmd metric={name}`": f"model=dwmd metric={name}" for name in ("smd", "cmd")},
    **{f"`{name}`": f"model={name}" for name in ("dwmd_output", "ddc", "dan", "rtn", "dann")},
}
_PSEUDO_LABELLED = {
    "**No adaptation**": "unadapted",
    "`dwmd_conditional`": "dwmd_conditional",
    "`dwmd_conditional metric=mmd`": "conditional_mmd",
    "`dwmd_conditional metric=cmd`": "conditional_cmd",
    "`dwmd_plus`": "dwmd_plus",
    "`dwmd_plus metric=none`": "information",
    **{f"`{name}`": name for name in ("mcc", "mdd", "cdan", "jdot")},
    "skada's DeepJDOT, with those settings but no ramp": "skada_jdot",
}
_TRANSPORT = {
    "`linear_ot`, which ends in 1-NN": "linear_ot",
    "skada's map, with 1-NN": "skada_linear_ot_nn",
    "skada's map, with its default SVC": "skada_linear_ot_svc",
}
_PUBLISHED = {
    "nn": ("31.4", "89.15", "98.73", "70.4"),
    "jda": ("46.8", "98.98", "100", "87.6"),
    "coral": ("48.8", "99.30", "100", "84.7"),
    "capls": ("", "98.66", "100", "89.8"),
    "spl": ("", "100", "100", "89.4"),
    "masf": ("", "98.98", "99.36", "89.5"),
    "dsf_paper": ("", "98.30", "100", "89.3"),
    "dsf": ("", "", "", ""),
}
"""On SURF, on two tasks of DeCAF6, and on all twelve."""
_PICTURES = {
    "dsf_sensitivity": ("--plot", "model.alpha", "model.beta"),
    "dsf_xor": ("--features",),
    "dwmd_c": ("--plot", "metric.c"),
    "dwmd_order": ("--plot", "metric.order"),
    "dwmd_tsne": ("--features",),
}


class Study:
    """The finished jobs of one or more studies on one data set. What has not been run is ``None``, or says so."""

    def __init__(self, root: Path, *names: str) -> None:
        self.names = names
        folders = [root / name for name in names if any((root / name).rglob("results.json"))]
        jobs = find_jobs(folders)[0] if folders else []
        self.jobs = [job for job in jobs if job.finished]
        self.comparison = compare(self.jobs)[0] if self.jobs else Comparison("", [], [])

    def tasks(self, names: str | None = None) -> list[TaskKey]:
        """All tasks, or those given by their initials, as in ``"AW DA"``."""
        by_initials = {f"{task[0][0][0]}{task[1][0]}".upper(): task for task in self.comparison.tasks}
        return self.comparison.tasks if names is None else [by_initials[name] for name in names.split()]

    def setting(self, selector: str) -> Setting | None:
        """The setting that has all of the given ``key=value`` words, where ``model`` and ``metric`` are choices."""

        def has(setting: Setting, key: str, value: str) -> bool:
            own = setting.jobs[0].choice(key) if key in ("model", "metric") else setting.config.get(key)
            return str(own).replace(" ", "").lower() == value

        wanted = [word.split("=") for word in selector.split()]
        found = [setting for setting in self.comparison.settings if all(has(setting, *pair) for pair in wanted)]
        if len(found) > 1:
            raise SystemExit(f"{', '.join(self.names)} holds {selector} with several configs. Rerun the stale jobs.")
        return found[0] if found else None

    def figure(self, selector: str, tasks: str | None = None, value: str = "accuracy") -> Figure | None:
        setting = self.setting(selector)
        return setting and setting.overall(value, self.tasks(tasks))

    def mean(self, selector: str, tasks: str | None = None, value: str = "accuracy") -> float | None:
        figure = self.figure(selector, tasks, value)
        return figure and figure.mean

    def means(self) -> list[float]:
        return [setting.overall("accuracy", self.tasks()).mean for setting in self.comparison.settings]

    def versus(self, selector: str, key: str, rivals: list[str]) -> list[str]:
        """Three cells: the values of ``key`` that ``selector`` beats, equals and loses to."""
        ours, groups = self.mean(selector), ([], [], [])
        for rival in rivals:
            if ours is not None and (theirs := self.mean(f"{key}={rival}")) is not None:
                groups[1 if abs(ours - theirs) < CLEAR_GAP else 0 if ours > theirs else 2].append(f"`{rival}`")
        return list(map(", ".join, groups))

    def draw(self, path: Path, *arguments: str) -> None:
        if self.jobs and report([*(str(job.folder) for job in self.jobs), *arguments, "-o", str(path)]):
            raise SystemExit(f"{path} could not be drawn.")

    def hardware(self) -> str:
        return " and ".join(sorted({_hardware(job) for job in self.jobs}))


def _hardware(job: Job) -> str:
    if (device := job.results["hardware"]["device"]) != "cpu":
        return device
    record = next(path for folder in (job.folder, job.folder.parent) if (path := folder / MACHINE).exists())
    return f"one core, {record.read_text()}"


def cell(value: Any, digits: int = 1) -> str:
    if isinstance(value, Figure):
        return cell(value.mean, digits) + ("" if value.deviation is None else f" ± {cell(value.deviation, digits)}")
    return "not run" if value is None else f"{value:.{digits}f}"


Studies = Callable[..., Study]
Singles = Callable[..., list[str]]


def _office(study: Studies) -> Study:
    return study(*(f"office31_{name}" for name in ("closed_form", "dsf", "networks", "metrics", "output")))


def office_31(study: Studies, single: Singles) -> Iterator[Figures]:
    office, header = _office(study), ["Model", *_ARROWS, "Mean"]
    rows = [
        [name, *(cell(office.mean(selector, task)) for task in TASKS), cell(office.figure(selector), 2)]
        for name, selector in _OFFICE_31.items()
    ]
    yield Figures("office31", markdown_table(header, rows))
    for name, keys in {"office31 pseudo-labels": _PSEUDO_LABELLED, "office31 transport": _TRANSPORT}.items():
        yield Figures(name, markdown_table(header, [[title, *single(key)] for title, key in keys.items()]))
    ours, plain = (single(f"ten_classes_{name}")[0] for name in ("dwmd_plus", "unadapted"))
    yield Figures(
        "office31 ten classes",
        f"On A→W with only the first 10 of the 31 classes in the target, `dwmd_plus` scores {ours}, "
        f"and the network without adaptation {plain}.",
    )


def office_caltech_10(study: Studies, single: Singles) -> Iterator[Figures]:
    surf, decaf, resnet = study("surf"), study("decaf6_dslr", "decaf6_webcam"), study("office_caltech10_resnet50")
    rows = []
    for model, published in _PUBLISHED.items():
        own = f"model={model}"
        found = cell(surf.mean(own)), *(cell(decaf.mean(own, task), 2) for task in ("DW", "WD")), cell(resnet.mean(own))
        pairs = zip(found, published, strict=True)
        rows.append([f"`{model}`", *(f"{ours} ({theirs})" if theirs else ours for ours, theirs in pairs)])
    first, second, _ = single("gsmax", 2)
    rows += [
        ["`gsmax`", "", f"{first} (98.98)", f"{second} (97.45)", ""],
        ["`gsmax`, not adapted", "", *single("gsmax_unadapted", 2)[:2], ""],
        ["`tca`", f"{cell(surf.mean('model=tca'))} (46.2)", "", "", ""],
        ["`gfk`", f"{cell(surf.mean('model=gfk'))} (43.1)", "", "", ""],
        ["`spl` with 128 components", cell(study("surf_narrow_spl").mean("model=spl")), "", "", ""],
        ["`nn` on rows of unit length", cell(study("surf_unit_rows").mean("model=nn")), "", "", ""],
    ]
    table = markdown_table(["Model", "SURF", "DeCAF6 D→W", "DeCAF6 W→D", "ResNet-50"], rows)
    dsf, spl = (cell(decaf.mean(f"model={model}", "DW", "fit_seconds")) for model in ("dsf_paper", "spl"))
    times = f"On DeCAF6 D→W, `dsf_paper` takes {dsf} seconds (2.0) and `spl` {spl} (278.9), on {decaf.hardware()}."
    yield Figures("office_caltech10", f"{table}\n\n{times}")


def _grid(sweep: Study, corner: str, rows: dict[str, str], columns: dict[str, str]) -> str:
    """Each row and each column has a title and a selector."""
    lines = [[title, *(cell(sweep.mean(f"{own} {each}")) for each in columns.values())] for title, own in rows.items()]
    return markdown_table([corner, *columns], lines)


def _values(key: str, *values: object) -> dict[str, str]:
    return {f"`{value}`": f"{key}={value}" for value in values}


def _span(sweep: Study) -> str:
    return f"{cell(min(sweep.means(), default=None))} to {cell(max(sweep.means(), default=None))}"


def dsf_studies(study: Studies, single: Singles) -> Iterator[Figures]:
    ado = {"Without ADO": "model.use_ado=false", "With ADO": "model.use_ado=true"}
    metric = {"Without MMD": "model.use_metric=false", "With MMD": "model.use_metric=true"}
    yield Figures("dsf ablation", _grid(study("dsf_ablation"), "Loss", ado, metric))
    sizes = _values("data.batch_size", 16, 64, 256, 1024) | {"All rows": "data.batch_size=none"}
    yield Figures("dsf batch size", _grid(study("dsf_batch_size"), "Batch size", {"Accuracy": ""}, sizes))
    optimizers, gradients = _values("model.optimizer", "sgd", "lbfgs"), _values("model.gradient", "printed", "exact")
    yield Figures("dsf optimizer", _grid(study("dsf_optimizer"), "Optimiser and gradient", optimizers, gradients))
    yield Figures(
        "dsf metrics",
        f"With no metric, or with any but `sinkhorn`, DSF scores {_span(study('dsf_metrics'))}. "
        f"On the same two tasks, 1-NN scores {cell(_office(study).mean('model=nn', 'AW AD'))}.",
    )


def dwmd_studies(study: Studies, single: Singles) -> Iterator[Figures]:
    def line(sweep: Study, selector: str = "", metrics: tuple[str, ...] = ("cmd", "dwmd")) -> list[str]:
        plain = sweep.mean(f"{selector} metric=dwmd", value="baseline_accuracy")
        return [cell(plain), *(cell(sweep.mean(f"{selector} metric={metric}")) for metric in metrics)]

    office_10 = ["Office-10", *line(study("dwmd_metrics"), metrics=("mmd", "cmd", "dwmd"))]
    yield Figures("dwmd metrics", markdown_table(["Data", "No adaptation", "MMD", "CMD", "DWMD"], [office_10]))
    layers, rows = study("dwmd_layers"), []
    for activation, depth in (("sigmoid", 2), ("sigmoid", 3), ("relu", 1), ("relu", 2), ("relu", 3)):
        selector = f"model.activation={activation} model.hidden=[{','.join(['256'] * depth)}]"
        rows.append([f"{depth} x 256 {activation}", *line(layers, selector)])
    rows.append(["1 x 2048 sigmoid, as in the paper", *line(study("dwmd_full_width"))])
    yield Figures("dwmd layers", markdown_table(["Hidden layers", "No adaptation", "CMD", "DWMD"], rows))
    psis, orders = _values("metric.psi", 0.1, 1.0), {f"Order {order}": f"metric.order={order}" for order in (2, 5)}
    betas = ", ".join(cell(study("dwmd_beta").mean(f"metric.beta={beta}")) for beta in (0.5, 0.8, 1.0))
    plain = line(layers, "model.activation=sigmoid model.hidden=[256]")[0]
    yield Figures(
        "dwmd constants",
        f"{_grid(study('dwmd_order'), '`psi`', psis, orders)}\n\n"
        f"Over all values of `c`, DWMD scores {_span(study('dwmd_c'))}. With `beta` at 0.5, 0.8 and 1, it scores "
        f"{betas}. Without adaptation, the same network scores {plain}.",
    )


def several_sources(study: Studies, single: Singles) -> Iterator[Figures]:
    models = _values("model", "nn", "dsf", "spl", "source_only", "dwmd")
    sweeps = {"Office-31": study("multi_source_office31"), "Office-Caltech10, SURF": study("multi_source_surf")}
    rows = [[name, *(cell(sweep.mean(model)) for model in models.values())] for name, sweep in sweeps.items()]
    yield Figures("several sources", markdown_table(["Data", *models], rows))


def claims(study: Studies, single: Singles) -> Iterator[Figures]:
    office, caltech = _office(study), study("office_caltech10_resnet50")
    rivals, networks = ["nn", "jda", "coral", "masf", "capls", "spl"], ["ddc", "dan", "rtn", "dann"]
    found = {
        "`dsf_paper` wins on Office-31": office.versus("model=dsf_paper", "model", rivals),
        "`dsf_paper` wins on Office-Caltech10, ResNet-50": caltech.versus("model=dsf_paper", "model", rivals),
        "`dsf` wins on Office-31": office.versus("model=dsf", "model", rivals),
        "`dsf` wins on Office-Caltech10, ResNet-50": caltech.versus("model=dsf", "model", rivals),
        "`dwmd` wins on Office-31": office.versus(_DWMD, "model", ["source_only", "tca", "gfk", *networks]),
        "DWMD is the best metric on Office-31": office.versus(_DWMD, "metric", ["cmd", "smd"]),
        "DWMD is the best metric on Office-10": study("dwmd_metrics").versus("metric=dwmd", "metric", ["mmd", "cmd"]),
    }
    header = ["Claim", "Held against", "No clear difference", "Did not hold against"]
    yield Figures("claims", markdown_table(header, [[claim, *groups] for claim, groups in found.items()]))


SECTIONS = (office_31, office_caltech_10, dsf_studies, dwmd_studies, several_sources, claims)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="the folder given to run_studies.py")
    parser.add_argument("--write", action="store_true", help="put the tables and pictures into the manual")
    options = parser.parse_args()
    singles = json.loads(path.read_text()) if (path := options.folder / "single_fits.json").exists() else {}
    study = partial(Study, options.folder)
    for figures in (each for section in SECTIONS for each in section(study, partial(cells, singles))):
        print(*figures, "", sep="\n\n")
        if options.write:
            write_figures(*figures)
    for name, arguments in _PICTURES.items() if options.write else ():
        study(name).draw(REPOSITORY / "docs" / "figures" / f"{name}.png", *arguments)


if __name__ == "__main__":
    main()
