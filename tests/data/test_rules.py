"""Tables read by the rules of an earlier release."""

import json

import numpy as np
import pandas as pd
import pytest

from lightning_da import Files, InputError, NearestNeighbourModule
from lightning_da.experiment.settings import resumed

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.normal(size=(60, 2)).round(3), columns=["a", "b"]).assign(
    sensor_id=np.arange(60) % 6, week=np.arange(60) + 1, label=np.resize(["Co", "CO", "Ni"], 60)
)


def files(source=TABLE, target=TABLE, **options):
    source.to_csv("lab.csv", index=False)
    target.to_csv("field.csv", index=False)
    return Files("lab.csv", "field.csv", **options)


def test_by_the_first_rules_every_column_is_the_number_that_it_holds():
    table = TABLE.assign(a=TABLE["a"].mask(TABLE.index == 3, -9999), level_0=1.5, **{"Unnamed: 0.1": 2.5})
    data = files(table, table, rules=1).datamodule()
    np.testing.assert_array_equal(data.target_domain.rows, table.drop(columns="label"))
    assert (data.schema.classes, data.training.source_groups) == (["CO", "Co", "Ni"], None)
    with pytest.raises(InputError, match="the value is missing"):
        NearestNeighbourModule().fit(data).predict(table.assign(b=np.nan))


@pytest.mark.parametrize(
    ("source", "target", "message"),
    [
        (TABLE.assign(a=TABLE["a"].mask(TABLE.index == 3)), TABLE, "the cell is empty"),
        (TABLE.assign(a=["oops", *TABLE["a"][1:]]), TABLE, '"oops" is not a number'),
        (TABLE.assign(site="North"), TABLE.assign(site="North"), '"North" is not a number'),
        (TABLE, TABLE.drop(columns="b"), "lacks columns"),
        (TABLE.assign(label=TABLE["a"]), TABLE, "is not a class"),
    ],
)
def test_the_first_rules_refuse_what_later_ones_take(source, target, message):
    files(source, target).tasks()
    with pytest.raises(InputError, match=message):
        files(source, target, rules=1).tasks()


def test_the_note_about_a_guessed_column_names_the_option():
    notes = files().notes()
    for column in ("sensor_id", "week"):
        assert any(note.startswith(f'"{column}"') and "data.rules=1" in note for note in notes)


def test_the_second_rules_keep_their_guesses():
    table = TABLE.assign(took=[f"{row} days 01:00:00" for row in range(60)], born="13/4/65", fee="(12.50)")
    kinds = [{each["column"]: each["kind"] for each in files(table, table, rules=rules).columns()} for rules in (2, 3)]
    assert [(each["took"], each["fee"]) for each in kinds] == [("text", "category"), ("number", "number")]
    model = NearestNeighbourModule().fit(files(table, table, rules=2).datamodule())
    assert model.pipeline.encoding.encoders["born"].first == pd.Timestamp("2065-04-13").timestamp()
    assert (
        model.predict(table).labels.tolist()
        == model.predict(files(table, table, rules=2).domain("field")).labels.tolist()
    )


@pytest.mark.parametrize(("earlier", "rules"), [({}, 1), ({"numeric": []}, 2), ({"numeric": [], "rules": 1}, 1)])
def test_a_run_resumes_by_the_rules_that_it_began_with(earlier, rules):
    config = {"seed": 0, "data": {"_target_": "lightning_da.Files", "rules": 3}}
    assert resumed(config, {"data": earlier}) == {"seed": 0, "data": {"_target_": "lightning_da.Files", "rules": rules}}


@pytest.mark.parametrize(("rules", "later_keys"), [(1, ["numeric", "wild", "task"]), (2, [])])
def test_an_older_runs_folder_resumes_without_the_option(cli, rules, later_keys):
    table = TABLE.assign(took=[f"{row} days 01:00:00" for row in range(60)]) if rules == 2 else TABLE
    files(table, table)
    job = ("data=files", "data.source=lab.csv", "data.target=field.csv", "model=nn")
    first = cli(*job, f"data.rules={rules}")
    results, path = first.results, first.folder / "results.json"
    for key in ("rules", "spellings", "groups", "weights", *later_keys):
        del results["config"]["data"][key]
    path.write_text(json.dumps(results))
    again = cli(*job, "resume=true").results
    assert (again["runs"], again["config"]["data"]["rules"]) == (results["runs"], rules)
