"""``lightning_da.assess`` with the model itself."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor, HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from torch import nn

import lightning_da as da
from lightning_da.cli import report
from tests.clinics import clinic, numbers


def pipeline(learner):
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["dose", "age"]), (OneHotEncoder(), ["ward"])
    )
    return make_pipeline(columns, learner)


@pytest.fixture(scope="module")
def lab():
    return clinic(200, seed=0)


@pytest.fixture(scope="module")
def field():
    """The dose reads 2 too high there, and a column that the model does not use has moved too."""
    return clinic(200, seed=1, offset=2).set_axis([f"p{row}" for row in range(200)])


@pytest.fixture(scope="module")
def mine(lab):
    return pipeline(LogisticRegression()).fit(lab.drop(columns="outcome"), lab["outcome"])


@pytest.fixture(scope="module")
def result(mine, lab, field):
    return da.assess(mine, lab, field, label="outcome", labels_to_ask=25)


@pytest.fixture(scope="module")
def answered(result, field):
    return result.answer(field.loc[result.to_label.index, "outcome"])


def predicted(result):
    return result.predictions["prediction"].tolist()


def test_the_predictions_are_the_pipelines_own(result, mine, field):
    rows = field.drop(columns="outcome")
    assert predicted(result) == mine.predict(rows).tolist()
    assert result.predictions.index.equals(field.index)
    assert np.array_equal(result.model.predict(field).probabilities, mine.predict_proba(rows))
    assert result.scores["accuracy"] == pytest.approx(100 * mine.score(rows, field["outcome"]))
    assert not result.adapted
    assert result.estimate.low <= result.scores["accuracy"] <= result.estimate.high


def test_only_a_column_that_the_pipeline_uses_matters(result):
    assert result.shifted_columns.set_index("column")["matters"].to_dict() == {"dose": True, "noise": False}
    assert result.shifted_columns["effect"].iloc[1] == 0


def test_a_function_gets_the_columns_as_they_are_and_cannot_change_them(mine, lab, field):
    seen, target = [], field.assign(patient=np.arange(200) // 2).iloc[:, ::-1]
    before = target.copy()

    def spoiling(rows):
        seen.append(rows.copy())
        found = mine.predict_proba(rows)
        rows["dose"] = 0.0
        return found

    da.assess(spoiling, lab.assign(patient=np.arange(200) // 2), target, label="outcome", groups="patient")
    pd.testing.assert_frame_equal(seen[0], lab.drop(columns="outcome"))
    pd.testing.assert_frame_equal(seen[1], before.drop(columns=["outcome", "patient"]))
    pd.testing.assert_frame_equal(target, before)
    assert all(rows.dtypes.equals(seen[1].dtypes) for rows in seen[2:])


def test_columns_that_the_model_was_not_fitted_on_are_left_out(lab, field):
    model = HistGradientBoostingClassifier(max_iter=5).fit(lab[["age", "dose"]], lab["outcome"])
    found = da.assess(model, lab, field[["dose", "age"]], label="outcome")
    assert predicted(found) == model.predict(field[["age", "dose"]]).tolist()


def test_answers_correct_it_round_after_round_and_never_change_it(result, answered, mine, lab, field):
    before = pickle.dumps(mine)
    later = answered.answer(field.loc[answered.to_label.index, "outcome"])
    assert later.n_answers == 50
    assert later.scores["accuracy"] > later.baseline_scores["accuracy"] + 15
    assert later.estimate.low <= later.scores["accuracy"] <= later.estimate.high
    new = clinic(200, seed=2, offset=2)
    assert np.mean(later.model.predict(new).labels == new["outcome"]) > mine.score(new, new["outcome"]) + 0.15
    for unchanged in (later.baseline.predict(new), later.model.predict(new, "source"), result.model.predict(new)):
        assert unchanged.labels.tolist() == mine.predict(new).tolist()
    mixed = later.model.predict(new, ["source", "target"] * 100).labels
    assert mixed[::2].tolist() == mine.predict(new[::2]).tolist()
    assert mixed[1::2].tolist() == later.model.predict(new[1::2]).labels.tolist()
    assert pickle.dumps(mine) == before


def test_a_saved_run_holds_no_model_and_takes_it_back(answered, mine, lab, field, tmp_path):
    answered.save("run", plots=False)
    assert not any(b"sklearn" in path.read_bytes() for path in tmp_path.glob("run/**/*.*"))
    assert da.load_result("run").summary == answered.summary
    assert da.load_result("run").source_score == answered.source_score
    with pytest.raises(da.InputError, match=r"never stored.*model=your_model"):
        da.load_result("run").model.predict(field)
    with pytest.raises(da.InputError, match="cannot be adapted"):
        answered.model.adapted(field)
    again = da.load_result("run", model=mine, source=lab, target=field)
    assert np.allclose(again.model.predict(field).probabilities, answered.model.predict(field).probabilities)
    assert again.answer(field.loc[again.to_label.index[:3], "outcome"]).n_answers == 28
    other = pipeline(ExtraTreesClassifier(1, max_depth=1, random_state=0)).fit(lab, lab["outcome"][::-1])
    with pytest.raises(da.InputError, match="What the model predicts for target has changed"):
        da.load_result("run", model=other, source=lab, target=field).answer({"p0": "ill"})

    assert report.main(["run", "--format", "html", "-o", "page.html"]) == 0
    for shown in ((tmp_path / "page.html").read_text(), answered._repr_html_(), repr(answered)):
        assert "predictions are corrected by the answers" in shown
        assert "auto chose" not in shown


@pytest.mark.parametrize("learner", [ExtraTreesClassifier(20, random_state=0), LogisticRegression()])
def test_training_rows_are_noticed_and_other_rows_are_not_taken_for_them(learner, lab):
    model, later = pipeline(learner).fit(lab, lab["outcome"]), clinic(400, seed=3)
    own, other = (da.assess(model, source, later, label="outcome") for source in (lab, clinic(200, seed=4)))
    assert own.source_score == (pytest.approx(100 * model.score(lab, lab["outcome"])), True)
    assert "flatters" in own.summary
    assert "training rows" in own.warnings[0]
    assert own.estimate.low <= own.scores["accuracy"] <= own.estimate.high < 99
    assert not other.source_score.flatters
    assert not other.warnings


def test_a_model_that_knows_more_than_the_source_can_teach_gets_credit_for_it():
    rows = np.random.default_rng(0).normal(size=(400, 6))

    def rule(rows):
        return (np.sin(9 * rows).prod(1) > 0).astype(int)

    labels = rule(rows[:200]) ^ (np.arange(200) % 5 == 0)  # so that the rule is right four times in five
    doubted, believed = (
        da.assess(rule, rows[:200], rows[200:], labels, trained_on_source=said) for said in (None, False)
    )
    assert "does not count on that lead. If it has never seen them, set trained_on_source=False" in doubted.warnings[0]
    assert not doubted.source_score.flatters
    assert doubted.estimate.value < 60
    assert believed.estimate.value == pytest.approx(80, abs=5)


@pytest.mark.parametrize(
    "labels", [[" a", " b"], [True, False], [7.0, -1.0], ["1", "0"], ["yes", "Yes"]], ids=lambda labels: repr(labels[0])
)
def test_labels_keep_their_type_and_spelling(labels):
    rows, classes = numbers(80, 2)
    labels = np.array(labels)[classes]
    model = LinearSVC().fit(rows[:40], labels[:40])
    found = da.assess(model, rows[:40], rows[40:], labels[:40], target_labels=labels[40:])
    assert predicted(found) == model.predict(rows[40:]).tolist()
    assert found.scores["accuracy"] == pytest.approx(100 * model.score(rows[40:], labels[40:]))


def test_a_tuned_threshold_decides_the_class_and_lowers_the_estimate(mine, lab):
    later, strict = clinic(200, seed=3), FixedThresholdClassifier(FrozenEstimator(mine), threshold=0.99)
    found = da.assess(strict.fit(lab, lab["outcome"]), lab, later, label="outcome")
    assert predicted(found) == strict.predict(later).tolist() != mine.predict(later).tolist()
    assert found.estimate.low <= found.scores["accuracy"] <= found.estimate.high < 80


def test_a_class_that_the_source_lacks_is_still_predicted():
    rows, classes = numbers(150, 3)
    model, known = LogisticRegression().fit(rows, classes), classes != 0
    found = da.assess(model, rows[known], rows[:60], classes[known])
    assert predicted(found) == model.predict(rows[:60]).tolist()
    assert np.mean(found.answer(dict(enumerate(classes[:6]))).predictions["prediction"] == classes[:60]) > 0.9


NAMES = np.array(["oak", "elm", "ash"])


@pytest.fixture(scope="module")
def counting():
    """Rows, their classes' positions in ``NAMES``, and a model that was fitted on those."""
    rows, classes = numbers(90, 3)
    return rows, classes, LogisticRegression().fit(rows, classes)


@pytest.mark.parametrize("form", ["predict", "predict_proba", "decision_function", "predict_log_proba", "itself"])
def test_classes_name_the_outputs_in_order(counting, form):
    rows, classes, model = counting
    found = da.assess(getattr(model, form, model), rows[:60], rows[60:], NAMES[classes[:60]], classes=list(NAMES))
    assert predicted(found) == NAMES[model.predict(rows[60:])].tolist()
    if form != "predict":
        order = [list(NAMES).index(name) for name in found.model.classes]
        assert np.allclose(found.model.predict(rows[:1]).probabilities, model.predict_proba(rows[:1])[:, order])


def test_outputs_in_another_order_are_noticed(counting):
    rows, classes, model = counting
    found = da.assess(model.predict_proba, rows[:60], rows[60:], NAMES[classes[:60]])
    assert 'read as "ash", "elm", "oak" meant "oak", "elm", "ash"' in found.warnings[0]


@pytest.mark.filterwarnings("ignore:.*gives away")
@pytest.mark.parametrize("end", [nn.Identity(), nn.Sigmoid()])
@pytest.mark.parametrize("training", [True, False])
def test_a_module_is_run_in_evaluation_mode_and_left_as_it_was(end, training):
    rows, classes = numbers(80, 2)
    torch.manual_seed(0)
    module = nn.Sequential(nn.BatchNorm1d(4), nn.Dropout(), nn.Linear(4, 1), end).eval()
    expected = module(torch.tensor(rows[40:]).float())[:, 0].detach()
    module.train(training)[1].eval()
    modes, state = [each.training for each in module.modules()], pickle.dumps(module[0].running_mean.tolist())
    frame = pd.DataFrame(rows, columns=list("abcd"))
    found = da.assess(module, frame[:40].assign(label=classes[:40]), frame[40:].iloc[:, ::-1])
    expected = expected if isinstance(end, nn.Sigmoid) else expected.sigmoid()
    assert np.allclose(found.model.predict(frame[40:]).probabilities[:, 1], expected)
    assert predicted(found) == (expected > 0.5).int().tolist()
    assert modes == [each.training for each in module.modules()]
    assert state == pickle.dumps(module[0].running_mean.tolist())


def test_tensors_keep_their_shape():
    rows, classes = numbers(80, 2)
    windows = torch.tensor(rows).float().reshape(80, 2, 2)
    module = nn.Sequential(nn.Conv1d(2, 2, 2), nn.Flatten())
    found = da.assess(module, windows[:40], windows[40:] + 9, torch.tensor(classes[:40]))
    assert predicted(found) == module(windows[40:] + 9).argmax(1).tolist()
    assert len(found.answer(dict(enumerate(classes[40:45]))).model.predict(windows[:3]).labels) == 3


def test_texts_sparse_rows_polars_and_files_reach_the_model_in_their_own_form(mine, lab, field):
    polars = pytest.importorskip("polars")
    texts = pd.Series([f"a {'fine good' if row % 2 else 'poor bad'} film, number {row} of them" for row in range(60)])
    labels = np.arange(40) % 2
    reader = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(texts[:40], labels)
    counts = sparse.csr_matrix(reader[0].transform(texts))
    for model, rows in ((reader, texts), (reader, texts.tolist()), (reader[1], counts)):
        assert predicted(da.assess(model, rows[:40], rows[40:], labels)) == model.predict(rows[40:]).tolist()
    source, target = (polars.from_pandas(each) for each in (lab, field))
    by_polars = da.assess(lambda rows: mine.predict(rows.to_pandas()), source, target, label="outcome")
    lab.to_csv("lab.csv", index=False)
    field.to_csv("field.csv", index=False, sep=";", decimal=",")
    by_files = da.assess(mine, "lab.csv", "field.csv", label="outcome")
    assert predicted(by_polars) == predicted(by_files) == mine.predict(field).tolist()
    assert by_files.model.predict("field.csv").labels.tolist() == predicted(by_files)
    assert by_polars.shifted_columns["matters"].tolist() == [True, False]


def test_one_table_may_hold_both_domains(mine, result, lab, field):
    both = pd.concat([lab.assign(site="lab"), field.assign(site="field")])
    found = da.assess(mine, both, label="outcome", domain="site", target_domain="field")
    pd.testing.assert_series_equal(
        found.predictions["prediction"], result.predictions["prediction"], check_index_type=False
    )


def test_a_model_of_the_package(lab, field):
    own = da.fit(lab, field[:50], label="outcome", model="nn", groups="none").model
    found = da.assess(own, lab, field, label="outcome")
    assert predicted(found) == own.predict(field).labels.tolist()
    assert found.source_score is None


@pytest.mark.parametrize("learner", [LinearRegression(), ExtraTreesRegressor(10, random_state=0)])
def test_values_are_exact_and_their_intervals_hold_although_the_source_flatters(learner):
    rows, _ = numbers(600, 2)
    counts = (10 * rows[:, 0] + np.random.default_rng(1).normal(0, 5, 600)).round().clip(min=0)
    model = learner.fit(rows[:300], counts[:300])
    found = da.assess(model.predict, rows[:300], rows[300:], counts[:300], target_labels=counts[300:], level=0.8)
    assert predicted(found) == model.predict(rows[300:]).tolist()
    assert found.source_score.flatters
    assert 72 < found.scores["coverage"] < 93
    assert found.estimate.low < found.scores["rmse"] < found.estimate.high


def test_answers_correct_values():
    rows, _ = numbers(240, 2)
    values = rows[:, 0] + np.random.default_rng(1).normal(0, 0.1, 240)
    model, truth = LinearRegression().fit(rows[:120], values[:120]), values[120:] + 1
    found = da.assess(
        model, rows[:120], rows[120:], values[:120], target_labels=truth, answers=dict(enumerate(truth[:20]))
    )
    assert found.scores["rmse"] < 0.2 < 0.9 < found.baseline_scores["rmse"]
    assert found.scores["coverage"] > 75


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LogisticRegression(), "The model fails on source.*NotFittedError"),
        (LogisticRegression, "must be a fitted estimator.*got a class"),
        (lambda rows: np.ones((len(rows), 4)), 'gives 4 scores for each row, and there are 3 classes: "ash"'),
        (lambda rows: ["oak"], "gives 1 predictions for the 60 rows of source"),
        (lambda rows: ["cat"] * len(rows), 'predicts "cat", and the source\'s classes are "ash"'),
        (lambda rows: np.full((len(rows), 3), np.nan), "source, row 1: the model's prediction is missing"),
        (lambda rows: rows[:, 0], "gives 1 score for each row"),
        (lambda rows: None, "must give one class or value for each row"),
    ],
)
def test_a_model_that_does_not_fit_the_data_is_refused(counting, model, message):
    rows, classes, _ = counting
    with pytest.raises(da.InputError, match=message):
        da.assess(model, rows[:60], rows[60:], NAMES[classes[:60]])


def test_mistaken_calls_say_what_to_do(mine, lab, field):
    with pytest.raises(da.InputError, match=r"The order is assess\(model, source, target\)"):
        da.assess(lab, field, label="outcome")
    with pytest.raises(da.InputError, match=r"assess has no option exlude\. Did you mean exclude"):
        da.assess(mine, lab, field, exlude="age")
    for options in ({"model": mine}, {"model_params": {"learner": FrozenEstimator(mine)}}):
        with pytest.raises(da.InputError, match=r"lightning_da\.assess\(model"):
            da.fit(lab, field, label="outcome", **options)
