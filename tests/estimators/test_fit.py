"""``lightning_da.fit`` and its Result, beside the command."""

import dataclasses
import json
import pickle
import shutil
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import root_mean_squared_error, zero_one_loss

import lightning_da as da
from lightning_da.cli.adapt import main as adapt
from lightning_da.cli.report import main as report
from lightning_da.evaluation.rounds import Round
from tests.released.frozen import RELEASES

KINDS = {"classes": "kind", "values": "price"}


def table(rows, seed, shift=0.0):
    """Mixed columns, with a class and a value that depend on them."""
    random = np.random.default_rng(seed)
    kind = random.integers(3, size=rows)
    numbers = (1.2 * np.eye(3)[kind] + random.normal(size=(rows, 3)) / 2 + shift).round(3)
    frame = pd.DataFrame(numbers, columns=["mass", "length", "heat"])
    frame["shade"] = np.where(random.random(rows) < 0.6, np.array(["red", "=blue", "007"])[kind], "grey")
    price = (10 + 3 * (numbers[:, 0] - shift) + kind + random.normal(size=rows) / 3).round(2)
    return frame.assign(kind=np.array(["ash", "-birch", "érable"])[kind], price=price)


def domains(kind="classes"):
    """The source, the target on an index of its own, and the target's labels."""
    label, (other,) = KINDS[kind], set(KINDS.values()) - {KINDS[kind]}
    source, target = (frame.drop(columns=other) for frame in (table(120, 0), table(90, 1, shift=0.6)))
    target.index = pd.Index(np.random.default_rng(0).permutation(90) + 1000, name="ticket")
    return source, target.drop(columns=label), target[label]


def as_files(source, target):
    source.to_csv("lab.csv", index=False)
    target.to_csv("field.csv", index=False)
    return ["data=files", "data.source=lab.csv", "data.target=field.csv", f"data.label={source.columns[-1]}"]


@pytest.fixture(scope="module")
def result():
    source, target, _ = domains()
    return da.fit(source, target, label="kind", model="coral", labels_to_ask=20)


def assert_same(result, other):
    for name in ("predictions", "to_label"):
        own, theirs = (getattr(each, name).reset_index(drop=True) for each in (result, other))
        pd.testing.assert_frame_equal(own, theirs, check_dtype=False, rtol=0, atol=1e-5)
    assert (result.estimate, result.verdict, result.scores) == (other.estimate, other.verdict, other.scores)
    assert result.answer_gain == other.answer_gain


@pytest.mark.parametrize(("kind", "model"), [("classes", "auto"), ("values", "auto"), ("classes", "dwmd")])
def test_fit_and_the_command_agree_before_and_after_answers(cli, kind, model):
    source, target, truth = domains(kind)
    job = [*as_files(source, target), f"model={model}", "trainer.max_steps=5", "seed=3", "labels_to_ask=15"]
    first = da.fit(source, target, label=KINDS[kind], model=model, max_steps=5, seed=3, labels_to_ask=15)
    outcome = cli(*job)
    (run,) = outcome.results["runs"]
    written, asked = (pd.read_csv(outcome.folder / run[key]) for key in ("predictions", "to_label"))
    assert first.predictions.index.equals(target.index)
    assert list(first.predictions) == list(written)
    assert first.to_label.index.equals(target.index[asked["id"]])
    assert [first.estimate.value, first.estimate.low, first.estimate.high] == list(run["estimate"].values())
    assert first.shifted_columns.to_dict("records") == run["shifted_columns"] != []
    loaded = da.load_result(outcome.folder)
    assert_same(first, loaded)

    asked.assign(label=truth.iloc[asked["id"]].to_numpy()).to_csv("answers.csv", index=False)
    second = first.answer(truth[first.to_label.index])
    assert_same(second, da.load_result(cli(*job, "data.answers=answers.csv", folder="second").folder))
    assert_same(second, loaded.answer("answers.csv"))


@pytest.mark.filterwarnings("ignore:.*gives away")
@pytest.mark.parametrize("limit", [0, 1])
def test_a_round_says_what_the_answers_gained_and_whether_more_would_pay(cli, limit):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 2)).round(3), columns=["heat", "load"])
    source, target = rows[:250].assign(fault=rows["heat"] > 0), rows[250:]
    truth = target["heat"] > limit  # at 1, the rule has changed while the rows have not
    answered = pd.DataFrame({"id": range(40), "label": truth[:40]})
    answered.to_csv("answers.csv", index=False)
    result = da.fit(source, target, "fault", answers=truth[:40])
    gain, right = result.answer_gain, (result.predictions["prediction"] == truth)[40:]
    assert gain.before == pytest.approx(100 * np.mean((target["heat"] > 0)[:40] == truth[:40]), abs=5)
    assert gain.more_would_pay == (gain.after > gain.before + 10) == bool(limit)
    assert result.estimate.low <= 100 * right.mean() <= result.estimate.high
    assert (f"from {gain.before:.0f}% to {gain.after:.0f}%" if limit else "unlikely") in result.summary
    assert result.summary in cli(*as_files(source, target), "data.answers=answers.csv").out
    assert result.evidence[0].startswith("The baseline has learned the same answers")
    overturned = dataclasses.replace(result, last_round=Round(40, 44, 35)).summary
    assert "they changed 35% of the other predictions" in overturned
    assert "unlikely" not in overturned
    assert ("chosen for being hard" in overturned) != gain.more_would_pay


@pytest.mark.parametrize(("kind", "model"), [("classes", "nn"), ("values", "source_only")])
def test_any_model_says_what_the_latest_round_changed(cli, kind, model):
    source, target, truth = domains(kind)
    job = [*as_files(source, target), f"model={model}", "trainer.max_steps=30", "labels_to_ask=15"]
    first = da.load_result(cli(*job).folder)
    asked, path = first.to_label.index, Path("out/lab-field/to_label.csv")
    first.to_label.assign(label=truth.to_numpy()[asked]).to_csv(path, index=False)
    outcome = cli(*job, f"data.answers={path}", folder="second")
    second = da.load_result(outcome.folder)
    before, after = first.predictions["prediction"], second.predictions["prediction"].drop(asked)
    distance = root_mean_squared_error if kind == "values" else lambda *pair: 100 * zero_one_loss(*pair)
    expected = (15, distance(truth.to_numpy()[asked], before[asked]), distance(before.drop(asked), after))
    assert second.last_round == first.answer(path).last_round == pytest.approx(expected, rel=1e-3)
    assert "the latest answers (15)" in outcome.out
    idle = dataclasses.replace(second, last_round=second.last_round._replace(change=0))
    assert "More answers are unlikely to improve this model" in idle.summary
    assert "unlikely" not in second.summary


def test_a_saved_fit_has_the_config_that_the_command_composes(cli):
    job = as_files(*domains()[:2])
    folder = da.fit("lab.csv", "field.csv", label="kind", model="coral", shift="measurement").save("run", plots=False)
    saved = json.loads((folder / "results.json").read_text())
    resumed = cli(*job, "model=coral", "data.shift=measurement", "resume=true", folder="run").results
    assert (resumed["runs"], resumed["choices"]) == (saved["runs"], saved["choices"])


def test_answers_come_in_any_form_and_add_up(result):
    truth, asked = domains()[2], result.to_label
    assert len(asked) == 20
    assert asked["label"].isna().all()
    pd.testing.assert_frame_equal(asked[["mass", "shade"]], domains()[1].loc[asked.index, ["mass", "shade"]])
    filled = asked.assign(label=truth)
    second = result.answer(truth[asked.index].iloc[::-1])
    for form in (truth[asked.index].to_dict(), filled, filled.sort_values("mass").reset_index(drop=True)):
        assert result.answer(form).predictions.equals(second.predictions)
    third = second.answer({second.to_label.index[0]: "oak", asked.index[0]: "ash"})
    assert (result.n_answers, second.n_answers, third.n_answers) == (0, 20, 21)
    expected = pd.concat([pd.Series({second.to_label.index[0]: "oak", asked.index[0]: "ash"}), truth[asked.index[1:]]])
    assert third.predictions.loc[expected.index, "prediction"].tolist() == expected.tolist()
    assert not set(third.to_label.index) & set(expected.index)


def test_a_table_whose_ids_are_not_the_targets_is_placed_by_its_cells_or_refused(result):
    _, target, truth = domains()
    own = target[10:15].assign(id=range(5), label="oak")
    assert result.answer(own).contents.answers.rows.tolist() == list(range(10, 15))
    with pytest.raises(da.InputError, match=r'The answers, row 1, column "mass".*other values'):
        result.answer(table(5, 7)[target.columns].assign(id=range(5), label=truth[:5].to_numpy()))


def test_a_repeated_index_takes_its_answers_from_to_label():
    source, target, _ = domains()
    result = da.fit(source, target.set_axis([1, 2, 3] * 30), "kind", model="nn", labels_to_ask=4)
    assert result.answer(result.to_label.assign(label="ash")).contents.answers.rows.tolist() == sorted(
        result.to_label["id"]
    )
    with pytest.raises(da.InputError, match="more than once"):
        result.answer({2: "ash"})


@pytest.mark.parametrize("release", RELEASES)
def test_a_run_of_a_release_is_loaded_and_answered(release):
    shutil.copytree(RELEASES[release], ".", dirs_exist_ok=True)
    folder = Path("runs", {"e718b1f": "auto", "eefdb7a": "mixed_answers"}[release])
    run = json.loads((folder / "results.json").read_text())["runs"][0]
    result = da.load_result(folder, run["task"])
    pd.testing.assert_frame_equal(result.predictions, pd.read_csv(folder / run["predictions"]), check_dtype=False)
    assert (result.scores["accuracy"], result.verdict) == (run["accuracy"], run["verdict"])
    assert result.summary in unescape(result._repr_html_())
    row = result.to_label.index[0] if len(result.to_label) else 0
    answered = result.answer({row: result.model.classes[0]})
    assert answered.n_answers == run.get("answers", 0) + 1
    assert_same(da.load_result(answered.save("again", plots=False)), answered)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({5000: "ash"}, "rows that the target lacks"),
        (pd.DataFrame({"kind": ["ash"]}), 'needs the column "label"'),
        (pd.DataFrame({"id": [1], "label": [None]}), "no answer"),
    ],
)
def test_bad_answers_are_refused(result, labels, message):
    with pytest.raises(da.InputError, match=message):
        result.answer(labels)


def test_a_saved_result_is_an_ordinary_run(cli):
    source, target, truth = domains()
    result = da.fit(source, target, label="kind", model="dsf", max_steps=2, labels_to_ask=20)
    answered = result.answer(truth[result.to_label.index])
    answered.save("run")
    loaded = da.load_result("run")
    assert_same(answered, loaded)
    assert loaded.predictions.index.equals(target.index)
    assert loaded.to_label.index.equals(answered.to_label.index)
    assert repr(loaded) == repr(answered)
    assert loaded.baseline.predict(target).labels.tolist() == answered.baseline.predict(target).labels.tolist()

    job = as_files(source, target)
    assert da.predict_file("run", "field.csv")["prediction"].tolist() == answered.model.predict(target).labels.tolist()
    assert adapt(["checkpoint=run", "input=field.csv", "output_dir=next", "logger.plots=false"]) == 0
    assert da.load_result("next").answer({0: "ash"}).answer({1: "ash"}).n_answers == 2
    assert report(["run", "--format", "html"]) == 0
    assert loaded.summary.partition(". ")[2] in unescape(Path("run/report.html").read_text(encoding="utf-8"))
    assert cli(*job, "model=nn", "data.answers=run/source-target/to_label.csv").results["runs"][0]["answers"] == 20

    more = truth[loaded.to_label.index]
    with pytest.raises(da.InputError, match=r"load_result\(folder, source=..., target=...\)"):
        loaded.answer(more)
    with pytest.raises(da.InputError, match="target has changed"):
        da.load_result("run", source=source, target=target[::-1]).answer(more)
    assert_same(da.load_result("run", source=source, target=target).answer(more), answered.answer(more))


def test_saving_replaces_nothing_but_an_earlier_run_and_only_when_told(result):
    Path("run/source-target").mkdir(parents=True)
    mine = [Path("run/notes.txt"), Path("run/source-target/thesis.csv"), Path("run/source-target/predictions.csv")]
    for path in mine:
        path.write_text("mine")
    with pytest.raises(da.InputError, match=r"predictions.csv, which no run wrote there.*another folder"):
        result.save("run", plots=False)
    assert mine.pop().rename("moved").read_text() == "mine"
    result.save("run", plots=False, overwrite=True)
    with pytest.raises(da.InputError, match="overwrite=True"):
        result.save("run")
    da.load_result("run").save("run", overwrite=True, plots=False)
    assert_same(da.load_result("run"), result)
    mine.append(Path("run/source-target/to_label.csv"))
    mine[-1].write_text("mine")
    with pytest.raises(da.InputError, match="may hold your answers"):
        result.save("run", overwrite=True)
    assert [path.read_text() for path in mine] == ["mine"] * 3


def test_arrays_sparse_rows_several_sources_and_a_split_table():
    source, target, truth = domains()
    X, y, X_target = source.iloc[:, :3].to_numpy(), source["kind"].to_numpy(), target.iloc[:, :3].to_numpy()
    dense = da.fit(X, X_target, y, model="nn", target_labels=truth.to_numpy())
    assert dense.scores["accuracy"] == pytest.approx(100 * np.mean(dense.predictions["prediction"] == truth.to_numpy()))
    assert dense.baseline is dense.model
    sparse = da.fit(scipy.sparse.csr_array(X), scipy.sparse.csr_array(X_target), y, model="nn")
    assert sparse.predictions["prediction"].equals(dense.predictions["prediction"])
    assert len(da.fit([source[:60], source[60:]], target, "kind", model="nn").task.sources) == 2
    whole = pd.concat([target.assign(kind=truth, site="field"), source.assign(site="lab")]).sample(
        frac=1, random_state=0
    )
    split = da.fit(whole, label="kind", domain="site", target_domain="field", model="nn")
    assert split.predictions.index.equals(whole.index[whole["site"] == "field"])
    with pytest.raises(da.InputError, match=r"one target, and there are 2.*target_domain"):
        da.fit(whole, label="kind", domain="site")


def test_a_polars_frame_gives_what_a_pandas_one_does():
    polars = pytest.importorskip("polars")
    source, target, _ = domains()
    fits = (
        da.fit(*frames, "kind", model="nn") for frames in ((source, target), map(polars.from_pandas, (source, target)))
    )
    assert_same(*fits)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lable": "kind"}, "no option lable. Did you mean label"),
        ({"label": "kind", "weights": "mass", "sample_weight": "mass"}, "Give one of them"),
        ({"label": "kind", "shift": "moved"}, "^shift must be one of"),
        ({"label": "kind", "model": "dfs"}, "Did you mean dsf"),
        ({"label": "mass", "task": "classification"}, 'task="regression"'),
        ({"random_state": 1}, "Did you mean seed"),
        ({"label": "kind", "model": LogisticRegression()}, "goes in as the learner"),
        ({}, r"with label=\"NAME\""),
    ],
)
def test_mistakes_are_named_in_pythons_terms(options, message):
    source, target, _ = domains()
    with pytest.raises(da.InputError, match=message):
        da.fit(source, target.assign(kind="ash"), **options)


def test_a_result_shows_itself_with_the_users_text_escaped_and_names_no_file():
    name = "<img src=x> data.shift"
    source, target = (frame.rename(columns={"mass": name}) for frame in domains()[:2])
    result = da.fit(source, target.assign(**{name: target[name] + 3}), label="kind")
    html, text = result._repr_html_(), repr(result)
    assert "<img" not in html
    assert name in unescape(html)
    assert f'"{name}"' in text
    assert result.summary in text
    assert result.summary in unescape(html)
    assert len(text.splitlines()) < 12
    said = " ".join([text, unescape(html)]).replace(name, "")
    assert not any(word in said for word in ("data.", ".csv", "python -m", "=true"))
    assert not list(Path().iterdir())
    assert_same(pickle.loads(pickle.dumps(result)), result)
