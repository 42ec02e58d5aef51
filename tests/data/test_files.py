import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hydra.core.override_parser.overrides_parser import OverridesParser
from PIL import Image
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from lightning_da import Files, InputError, PairedDataModule, load_model
from lightning_da.core.csv_files import csv_text
from lightning_da.experiment.hydra_app.overrides import prepare
from lightning_da.inputs.scaling import scaling_for
from tests.backbones.parts import TINY, tiny_networks
from tests.inputs.support import read_output
from tests.samples import COLUMNS


def nearest_neighbour(source, target, label):
    reference = make_pipeline(StandardScaler(), KNeighborsClassifier(1))
    columns = source.drop(columns=label).select_dtypes("number").columns
    return reference.fit(source[columns], source[label]).predict(target[columns])


def test_several_awkward_files_go_to_predictions(cli, frames):
    source, target = frames
    target.loc[:2, "species"] = "yew"
    source = source.rename(columns={"species": "tree [kind]"}).assign(**{"seen by, when": "me"})
    target = target.rename(columns={"species": "Tree [Kind]"})
    source[:10].to_excel("my lab (1).xlsx", index=False)
    source[10:].iloc[:, ::-1].to_parquet("[old] lab.parquet")
    target.iloc[:, ::-1].to_csv("données, 2024.csv", index=False, sep=";", decimal=",")
    outcome = cli(
        *("data=files", "data.source=[my lab (1).xlsx, [old] lab.parquet]", "data.target=données, 2024.csv"),
        *("data.label=tree [kind]", "data.id=sample", "data.exclude=seen by, when", "model=nn"),
    )
    [run] = outcome.results["runs"]
    written, expected = (
        read_output(outcome.folder / run["predictions"]),
        nearest_neighbour(source, target, "tree [kind]"),
    )
    assert written["id"].tolist() == target["sample"].tolist()
    assert written["prediction"].tolist() == expected.tolist()
    assert run["source"] == ["my lab (1)", "[old] lab"]
    assert run["accuracy"] == pytest.approx(100 * np.mean(expected == target["Tree [Kind]"]))
    assert "The features are scaled because" in outcome.out
    assert "(yew); their 3 rows are scored as wrong" in outcome.out


def test_the_targets_labels_change_nothing_but_the_score(cli, job, frames):
    first = cli(*job, "trainer.max_steps=3", "baseline=false")
    frames[1].drop(columns="species").to_csv("field.csv", index=False)
    second = cli(*job, "trainer.max_steps=3", "baseline=false", folder="unlabelled")
    assert first.results["mean_accuracy"] is not None
    assert second.results["mean_accuracy"] is None
    one, other = (load_model(each.folder / "lab-field/model.ckpt") for each in (first, second))
    assert all(map(torch.equal, one.parameters(), other.parameters()))
    assert one.schema == other.schema


def test_a_bad_cell_ends_the_command_with_its_place(cli, job, frames):
    frames[1].astype({"pH": object}).assign(pH=[*range(39), "n/a", *range(5)]).to_csv("field.csv", index=False)
    message = 'field.csv, row 41, column "pH": "n/a" is not a number. Fix the cell, or set data.missing=median.'
    assert cli(*job, "data.missing=refuse", check=False).err.splitlines()[-1] == f"Error: {message}"


@pytest.mark.parametrize("strategy", ["median", "mean"])
def test_each_domain_fills_its_own_gaps(frames, strategy):
    source, target = frames
    source.loc[[1, 5], "pH"] = target.loc[2, "pH"] = target["d"] = np.nan
    source.to_csv("lab.csv", index=False)
    target.to_csv("field.csv", index=False)
    files = Files("lab.csv", "field.csv", "species", "sample", missing=strategy)
    source, target = source[COLUMNS], target[COLUMNS]
    np.testing.assert_allclose(files.domain("lab").rows, source.fillna(source.agg(strategy)))
    np.testing.assert_allclose(
        files.domain("field").rows, target.fillna(target.agg(strategy)).fillna(source.agg(strategy))
    )
    assert any("lab: missing values (2)" in note for note in files.notes())


@pytest.mark.parametrize(
    ("scale", "offset", "expected"),
    [
        (1, 0, []),
        (0, 1, []),
        ([1, 1, 1000], 0, ["standardize"]),
        ([1, 1, 0.001], 0, ["standardize"]),
        (1, 1000, ["standardize"]),
        (255, 0, ["rescale"]),
        (0.001, 0, ["rescale"]),
    ],
)
def test_scaling_is_chosen_where_it_is_needed(scale, offset, expected):
    steps, reason = scaling_for([np.random.default_rng(0).random((50, 3)) * scale + offset])
    assert (steps, reason is not None) == (expected, bool(expected))


def test_rescaling_keeps_zeros_and_the_columns_proportions():
    source, target = np.array([[0, 0, 7], [60, 0, 7], [0, 80, 7], [60, 80, 7.0]]), np.array([[0, 500, 5.0]])
    data = PairedDataModule(source, [0, 0, 1, 1], target, preprocess="rescale")
    unit = np.sqrt((30**2 + 40**2 + 0) / 3)
    np.testing.assert_allclose(data.sources[0].all(), source / unit, rtol=1e-6)
    np.testing.assert_allclose(data.target.all(), target / unit, rtol=1e-6)


@pytest.mark.usefixtures("job")
def test_the_users_own_preprocessing_wins():
    for given, steps in (("none", []), ([], []), ("zscore", ["zscore"]), ("auto", ["standardize"])):
        assert (
            Files("lab.csv", "field.csv", "species", "sample", preprocess=given).datamodule().schema.preprocess == steps
        )


def test_image_features_are_not_scaled_and_folders_of_dates_are_not_classes():
    for shade, folder in enumerate(("studio/dark", "studio/light", "field/2024-03", "field/2024-04")):
        Path(folder).mkdir(parents=True)
        Image.new("L", (8, 8), 100 + shade).save(f"{folder}/1.png")
    with tiny_networks():
        files = Files("studio", "field", backbone=dict(TINY))
        data = files.datamodule()
    assert scaling_for([data.source_domains[0].rows])[0]  # as a table, it would be
    assert (data.schema.preprocess, data.schema.classes, data.target_domain.labels) == ([], ["dark", "light"], None)
    assert "field is not scored" in files.notes()[0]


def test_files_of_one_name_get_their_own_domains(frames):
    for folder in "abc":
        Path(folder).mkdir()
        frames[0].to_csv(f"{folder}/data.csv", index=False)
    files = Files("a/data.csv", ["b/data.csv", "c/data.csv"], "species", "sample")
    assert [task.name for task in files.tasks()] == ["a_data-b_data", "a_data-c_data"]
    assert Files("a/data.csv", "a/data.csv", "species", "sample").tasks()[0].name == "source-target"


@pytest.mark.usefixtures("job")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"source": None}, "data.source="),
        ({"target": None}, "data.target=PATH"),
        ({"target": "feild.csv"}, "no file or folder feild.csv.*Did you mean field.csv"),
        ({"target": "."}, "neither a file nor a folder of images"),
        ({"source": ["lab.csv", "./lab.csv"]}, "twice"),
        ({"label": None}, 'data.label=NAME.*"species"'),
        ({"exclude": "pH,d"}, r"as a list: \[a,b\]"),
        ({"missing": "drop"}, "refuse, median, mean"),
        ({"encoding": "latin99"}, "data.encoding"),
    ],
)
def test_mistaken_options(options, message):
    with pytest.raises(InputError, match=message):
        Files(**{"source": "lab.csv", "target": "field.csv", "label": "species", "id": "sample"} | options).tasks()


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("data.source=C:\\my lab\\l'été (1).csv", "C:\\my lab\\l'été (1).csv"),
        ("data.source=[2024] a=b.csv", "[2024] a=b.csv"),
        ("data.source=[copy]", "[copy]"),  # a folder that exists
        ("data.source=[amazon,dslr]", ["amazon", "dslr"]),
        (
            "data.source=[a (1,2).csv, 'b,c.csv',Bob's.csv,Al's.csv]",
            ["a (1,2).csv", "b,c.csv", "Bob's.csv", "Al's.csv"],
        ),
        ("data.source='quoted.csv'", "quoted.csv"),
        ("data.label=007", "007"),
        ("data.label=[mg]", "[mg]"),
        ("data.id=null", None),
        ("data.exclude=[]", []),
    ],
)
def test_paths_and_names_are_taken_as_typed(typed, value):
    Path("[copy]").mkdir()
    assert OverridesParser.create().parse_override(prepare([typed])[0]).value() == value


def test_a_sweep_goes_over_paths_and_lists_of_them():
    override = OverridesParser.create().parse_override(prepare(["-m", "data.source=é 1.csv,[b (2).csv,c]"])[0])
    assert list(override.sweep_string_iterator()) == ["'é 1.csv'", "['b (2).csv','c']"]


def test_text_that_a_spreadsheet_would_run_stays_text():
    kept = ["oak", "-1", -1, "+2.5e3", "007", "A+", "-", "a\rb", "a,b", "a;=1"]
    formulas = ["=1+1", "+ve", "-A1", "@SUM(A1)", " =1", "\t1", "-1+2"]
    text = csv_text(["=name"], [[value] for value in kept + formulas])
    cells = [row[0] for row in csv.reader(io.StringIO(text, newline=""))]
    assert cells == ["'=name", *map(str, kept), *(f"'{value}" for value in formulas)]
    assert '"a;=1"' in text


def test_the_wine_files_in_one_command(cli, real_data):
    red, white = (real_data(f"samples/wine_quality/winequality-{name}.csv") for name in ("red", "white"))
    outcome = cli("data=files", f"data.source={red}", f"data.target={white}", "data.label=quality", "model=nn")
    written = read_output(outcome.folder / outcome.results["runs"][0]["predictions"])
    assert np.mean(written["prediction"] == nearest_neighbour(pd.read_csv(red), pd.read_csv(white), "quality")) > 0.999
    assert "(9); their 5 rows are scored as wrong" in outcome.out


def test_the_gas_sensor_files_in_one_command(cli, real_data):
    first, second = (real_data(f"samples/gas_sensor_drift/batch{number}.dat") for number in (1, 2))
    outcome = cli("data=files", f"data.source={first}", f"data.target={second}", "model=nn")
    assert outcome.results["mean_accuracy"] > 70
    assert len(read_output(outcome.folder / "batch1-batch2/predictions.csv")) == 1244


def test_a_label_that_is_an_id_gets_a_warning(job):
    by_species, by_sample = (
        Files("lab.csv", "field.csv", label, exclude=other).warnings()
        for label, other in (("species", "sample"), ("sample", "species"))
    )
    assert "looks like an id" in " ".join(by_sample)
    assert "looks like an id" not in " ".join(by_species)


def test_a_target_of_two_rows_is_z_scored_as_the_source_is(job, frames):
    frames[0][:2].to_csv("two.csv", index=False)
    files = Files("lab.csv", "two.csv", "species", "sample", preprocess="zscore")
    data = files.datamodule()
    np.testing.assert_allclose(data.target.all(), data.sources[0].all()[:2])
    assert "two has too few rows" in " ".join(files.notes())
