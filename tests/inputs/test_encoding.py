"""What each type of column is taken as, and the features that it gives."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import OneHotEncoder

from lightning_da import Files, InputError, NearestNeighbourModule, predict_file
from lightning_da.inputs.encoding.words import inverse_frequencies, tf_idf
from tests.inputs.mixed import mixed_table

SIZE = 120
RNG = np.random.default_rng(0)
NOISE, LABELS = RNG.normal(size=SIZE).round(3), RNG.choice(["a", "b"], SIZE)
ORDER = RNG.permutation(SIZE)


def files(source, target=None, name="x", **options):
    """A job on one column beside a column of noise."""
    for path, cells in (("s.csv", source), ("t.csv", source if target is None else target)):
        table = pd.DataFrame({name: np.resize(np.array(cells, object), SIZE), "noise": NOISE, "label": LABELS})
        table.to_csv(path, index=False)
    return Files("s.csv", "t.csv", **options)


def kind(job, name="x"):
    return next(column["kind"] for column in job.columns() if column["column"] == name)


def cells(job, domain="s"):
    return next(job.domain(domain).typed_columns()).values


def features(job, domain, start="x"):
    own = job.domain(domain)
    return pd.DataFrame(own.rows, columns=own.columns).filter(regex=f"^{start}")


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["1.5", "2", "", "NA"], "number"),
        (["true", "FALSE"], "number"),
        (["\uff14\uff17.5", "\u22122"], "number"),
        ([f"${1000 + 7 * n:,}.50" for n in ORDER], "number"),
        ([f"{n}%" for n in ORDER], "number"),
        ([f"{n / 10} kg" for n in ORDER], "number"),
        (["yes", "no"], "category"),
        (["0", "1", "2", "3+"], "category"),
        (["10000-14999", "15000-19999"], "category"),
        (["Some College", "9 - 11th Grade", "High School"], "category"),
        (["I strongly agree with this", "I do not agree at all"], "category"),
        (["may", "jun"], "category"),
        ([f"N{n % 50}UA" for n in ORDER], "category"),
        (["2020-04-03", ""], "date"),
        (["25/12/2020 14:30"], "date"),
        (["3 Apr 2020", "April 4, 2020"], "date"),
        (["09:15", "23:59"], "date"),
        ([f"pump {n} runs well" for n in ORDER], "text"),
        ([f"这台机器运转得很好{chr(0x4E00 + n)}" for n in ORDER], "text"),
        ([f"P-{n:04}" for n in ORDER], "unused"),
        (range(SIZE), "unused"),
        (ORDER + 1001, "unused"),
        ([""], "unused"),
    ],
)
def test_a_columns_type_is_guessed(values, expected):
    assert kind(files(list(values))) == expected


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("patient_id", ORDER * 17, "unused"),
        ("PassengerId", ORDER * 17, "unused"),
        ("Sample no.", np.arange(SIZE) * 3, "unused"),
        ("store_id", ORDER % 7, "category"),
        ("paid", ORDER * 17, "number"),
        ("salary", np.sort(ORDER * 17), "number"),
    ],
)
def test_whole_numbers_are_ids_only_if_their_name_says_so(name, values, expected):
    job = files(values, name=name)
    assert kind(job, name) == expected
    assert (f'"{name}": left out' in " ".join(job.notes())) == (expected == "unused")


def test_a_target_need_not_have_a_column_that_is_left_out():
    job = files(ORDER * 17, name="patient_id")
    pd.read_csv("t.csv").drop(columns="patient_id").to_csv("t.csv", index=False)
    assert job.domain("t").columns == ["noise"]


@pytest.mark.parametrize(
    ("option", "values", "expected"),
    [
        ("categorical", [2134, 90210], "category"),
        ("numeric", range(SIZE), "number"),
        ("numeric", ["1 kg", "2 kg"], "number"),
        ("dates", [20200403, 20211225], "date"),
        ("text", ["very good", "bad"], "text"),
    ],
)
def test_a_type_can_be_given(option, values, expected):
    assert kind(files(list(values), **{option: ["X"]})) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"categorical": "noize"}, 'no feature "noize" for data.categorical. Did you mean'),
        ({"categorical": "x", "text": "x"}, '"x" is given two types'),
        ({"dates": "x"}, 'row 2, column "x": "red" is not a date'),
        ({"numeric": "x"}, 'row 2, column "x": "red" is not a number'),
        ({"date_order": "dmy"}, "data.date_order"),
    ],
)
def test_a_wrong_type_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        files(["red", "green"], **options).tasks()


def test_categories_are_one_hot_in_any_spelling():
    job = files(["Red", "green", "", "dark blue", "007"], ["red ", "GREEN", "NA", "Dark  blue", "7.0"])
    expected = OneHotEncoder(sparse_output=False).fit_transform(np.resize([3, 2, 4, 1, 0], SIZE)[:, None])
    for domain in "st":
        np.testing.assert_array_equal(features(job, domain), expected)


def test_a_new_category_is_the_average_one_and_is_noted():
    job = files(["red", "red", "green", "blue"], ["mauve", ""])
    np.testing.assert_allclose(features(job, "t"), np.tile(features(job, "s").mean(), (SIZE, 1)))
    assert 't has categories that the source lacks, which count as no particular one: "x" ("mauve").' in job.notes()


@pytest.mark.parametrize("informative", [True, False])
def test_thousands_of_values_give_few_features_which_keep_their_signal_and_leak_no_label(informative):
    rng = np.random.default_rng(0)
    for path in ("s.csv", "t.csv"):
        codes = rng.integers(0, 2000, 12_000)
        labels = codes % 2 if informative else rng.integers(0, 2, len(codes))
        pd.DataFrame({"x": [f"z{code}" for code in codes], "label": labels}).to_csv(path, index=False)
    job = Files("s.csv", "t.csv")
    for domain in "st":
        assert (own := features(job, domain)).shape[1] == 31
        assert roc_auc_score(job.domain(domain).labels, own.iloc[:, -1]) == pytest.approx(
            1 if informative else 0.5, abs=0.03
        )


@pytest.mark.parametrize(
    "spelled",
    [
        ("2020-04-03 14:30:00", "2021-12-25 00:00:00"),
        ("2020-04-03T16:30:00+02:00", "2021-12-25T00:00:00Z"),
        ("2020/4/3 14:30", "2021-12-25"),
        ("03/04/2020 14:30", "25/12/2021"),
        ("3.4.20 14:30", "25.12.21"),
        ("4/3/2020 2:30 PM", "12/25/2021 12:00 AM"),
        ("03-Apr-20 14:30", "December 25, 2021"),
        ("43924.6041666667", "1640390400"),
    ],
)
def test_dates_are_read_however_they_are_written(spelled):
    expected = [datetime(2020, 4, 3, 14, 30, tzinfo=UTC).timestamp(), datetime(2021, 12, 25, tzinfo=UTC).timestamp()]
    np.testing.assert_array_equal(
        cells(files([*spelled, ""], dates="x" if spelled[1].isdigit() else None))[:3], [*expected, np.nan]
    )


def test_a_date_that_reads_two_ways_is_settled_by_other_values_or_by_the_option():
    april, march = (datetime(2020, *day, tzinfo=UTC).timestamp() for day in ((4, 3), (3, 4)))
    with pytest.raises(InputError, match=r's.csv, row 2, column "x": "03/04/2020" may .* data.date_order=day_first'):
        files(["03/04/2020"]).tasks()
    assert cells(files(["03/04/2020"], date_order="month_first"))[0] == march
    assert cells(files(["03/04/2020"], ["25/04/2020"]))[0] == april
    job = files(["25/04/2020", "26/04/2020"], ["03/04/2020"])
    assert cells(job, "t")[0] == april

    model = NearestNeighbourModule().fit(job.datamodule())
    alone = pd.DataFrame({"x": ["01/05/2020", "2020-05-01", "2020-01-05"], "noise": 0})
    later, same, earlier = model.transform(alone[:1]), model.transform(alone[1:2]), model.transform(alone[2:])
    assert (later == same).all()
    assert (later != earlier).any()
    with pytest.raises(InputError, match=r'row 2.*"25/04/2020" has the day first.*row 3.*"04/26/2020" the month'):
        files(["25/04/2020", "04/26/2020"]).tasks()


def test_later_dates_keep_their_season_and_weekday_but_extrapolate_no_trend():
    days = pd.date_range("2018-01-01", periods=SIZE, freq="8D")
    job = files(days.astype(str), (days + pd.Timedelta(days=7 * 261)).astype(str))  # five years, nearly
    source, target = features(job, "s"), features(job, "t")
    assert [len(source.columns), set(target["x"])] == [5, {1}]
    np.testing.assert_allclose(source.iloc[:, 1:], target.iloc[:, 1:], atol=0.02)


def test_a_stray_word_among_numbers_is_a_gap_with_a_note_unless_gaps_are_refused():
    values = [*map(str, NOISE[:39]), "broken", *map(str, NOISE[40:])]
    job = files(values)
    assert 's.csv, row 41, column "x": "broken" is not a number, and is taken as a gap.' in job.notes()
    np.testing.assert_array_equal(cells(job), np.where(np.arange(SIZE) == 39, np.nan, NOISE))
    for missing in ("refuse", "median"):
        with pytest.raises(InputError, match='row 41, column "x": "broken" is not a number'):
            files(values, missing=missing).tasks()


def test_words_that_fill_a_row_or_a_column_of_numbers_are_refused():
    with pytest.raises(InputError, match=r't.csv, row 2, column "x": "high" is not a number.*data.categorical'):
        files(NOISE, ["high", "low"]).tasks()
    job = files(NOISE)
    with open("t.csv", "a") as file:
        file.write("x,noise,label\n1,2,a\n")
    with pytest.raises(InputError, match=r"t.csv, row 122"):
        job.tasks()


def test_common_gaps_are_flagged_and_a_mostly_empty_target_gets_the_sources_median():
    job = files([1, 2, 3, ""], ["", "", "", 1000], preprocess="none")
    data = job.datamodule()
    assert data.schema.columns == ["x", "x is empty", "noise"]
    assert data.target.all()[:4, :2].tolist() == [[2, 1], [2, 1], [2, 1], [1000, 0]]
    assert 't has no value at all in "x", so the source\'s typical one stands in.' in files([1, 2], [""]).notes()


def test_a_column_that_is_constant_in_the_source_changes_no_prediction():
    job = files([-100], [5, 800])
    model = NearestNeighbourModule().fit(job.datamodule())
    assert '"x": ignored, as the source has only one value there.' in job.notes()
    assert (predict_file(model, "t.csv")["prediction"] == LABELS).mean() > 0.95  # by its own value of the noise


@pytest.mark.parametrize("leak", [np.where(LABELS == "a", "closed", "open"), (LABELS == "a") * 10 + NOISE])
def test_a_column_that_gives_the_label_away_gets_a_warning(leak):
    assert files(leak).warnings()[0].startswith('"x" alone gives away')
    assert not any("gives away" in warning for warning in files(leak[ORDER]).warnings())


def test_text_is_sparse_and_its_tf_idf_is_scikit_learns():
    table = mixed_table(gaps=False)[["remark", "label"]]
    table[:120].to_csv("s.csv", index=False)
    table[120:].to_csv("t.csv", index=False)
    job = Files("s.csv", "t.csv")
    reference = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True).fit(table["remark"])
    text = job.datamodule().preprocessor.encoding.text
    assert text.vocabularies == [reference.get_feature_names_out().tolist()]
    own = tf_idf(job.domain("t").words, text.idf.numpy())
    assert abs(own - reference.transform(table["remark"][120:])).max() < 1e-6
    assert (
        inverse_frequencies(job.domain("s").words[:1]).nonzero()[0].tolist()
        == job.domain("s").words[0].indices.tolist()
    )


def test_a_table_of_ids_alone_is_refused():
    pd.DataFrame({"x": range(SIZE), "label": LABELS}).to_csv("s.csv", index=False)
    with pytest.raises(InputError, match=r'no column to learn from .*"x": it counts the rows'):
        Files("s.csv", "s.csv").tasks()


def test_a_column_that_the_target_lacks_is_left_out_unless_it_may_be_misnamed():
    job = files(["red", "green"])
    target = pd.read_csv("t.csv")
    target.drop(columns="x").to_csv("t.csv", index=False)
    assert job.domain("s").columns == ["noise"]
    assert '"x": left out, as the target lacks it.' in job.notes()
    target.rename(columns={"x": "colour"}).to_csv("t.csv", index=False)
    with pytest.raises(InputError, match='lacks columns that the source has: "x"'):
        Files("s.csv", "t.csv").tasks()


def test_labels_with_a_full_stop_are_the_sources_classes():
    files(NOISE)
    pd.read_csv("t.csv").assign(label=np.char.add(LABELS, ".")).to_csv("t.csv", index=False)
    assert Files("s.csv", "t.csv").domain("t").labels.tolist() == LABELS.tolist()
