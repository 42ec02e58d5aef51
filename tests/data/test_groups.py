"""Groups and weights: as named, as inferred, and in the folds that use them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_diabetes, load_iris, load_wine
from sklearn.metrics import adjusted_rand_score

from lightning_da import Domain, Files, InputError, NearestNeighbourModule, PairedDataModule, predict_file

COLUMNS = list("abcdef")


def patients(seed, count=40, readings=6, noise=0.05):
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(count, 6))
    table = pd.DataFrame(
        np.repeat(centres, readings, 0) + noise * rng.normal(size=(count * readings, 6)), columns=COLUMNS
    )
    labels = np.where(centres[:, 0] + rng.normal(size=count) > 0, "ill", "well")
    table["patient"], table["label"] = (
        np.repeat([f"p{seed}-{i}" for i in range(count)], readings),
        labels.repeat(readings),
    )
    return table.round(3).assign(cost=rng.integers(1, 5, len(table))).sample(frac=1, random_state=0, ignore_index=True)


def series(seed, size=600, smoothness=0.97):
    rng, values = np.random.default_rng(seed), np.zeros((size, 4))
    for row in range(1, size):
        values[row] = smoothness * values[row - 1] + rng.normal(size=4)
    return pd.DataFrame(values[:, :3], columns=COLUMNS[:3]).assign(label=values[:, 0] + values[:, 3])


def grouped(source, target=None, **options):
    return Files(source, source[:50] if target is None else target, **options).datamodule().training


SOURCE, TARGET = patients(0), patients(1)


def same_partition(first, second):
    return adjusted_rand_score(first, second) == 1


def test_every_way_to_name_groups_and_weights_gives_the_same():
    SOURCE.to_csv("lab.csv", index=False)
    TARGET.to_csv("field.csv", index=False)
    np.savez(
        "lab.npz",
        X=SOURCE[COLUMNS],
        y=SOURCE["label"].to_numpy(str),
        who=SOURCE["patient"].to_numpy(str),
        w=SOURCE["cost"],
    )
    rows, labels, names = SOURCE.drop(columns="label"), SOURCE["label"], {"groups": "patient", "weights": "cost"}
    values = {"groups": SOURCE["patient"], "weights": SOURCE["cost"].tolist()}
    modules = [
        Files("lab.csv", "field.csv", **names).datamodule(),
        Files("lab.npz", TARGET[COLUMNS].to_numpy(), groups="who", weights="w").datamodule(),
        Files(SOURCE, TARGET[COLUMNS], **names).datamodule(),
        Files(SOURCE[COLUMNS].to_numpy(), TARGET[COLUMNS].to_numpy(), labels, **values).datamodule(),
        PairedDataModule(rows, labels, TARGET, **names),
        PairedDataModule(Domain("lab", rows, labels), target=TARGET, **names),
        PairedDataModule(Domain("lab", rows, labels, **names), target=TARGET[COLUMNS]),
        PairedDataModule(SOURCE[COLUMNS].to_numpy(), labels, TARGET[COLUMNS].to_numpy(), **values),
    ]
    for data in (module.training for module in modules):
        np.testing.assert_allclose(data.sources[0].all(), SOURCE[COLUMNS], atol=1e-6)
        assert same_partition(data.source_groups[0], SOURCE["patient"])
        np.testing.assert_allclose(data.source_weights[0], SOURCE["cost"] / SOURCE["cost"].mean(), rtol=1e-6)
        assert not data.groups_inferred
    for data in (modules[0].training, modules[4].training):
        assert data.grouped_by == 'the column "patient"'
        assert same_partition(data.target_groups, TARGET["patient"])
        assert not set(data.target_groups) & set(data.source_groups[0])


def test_the_columns_are_reported_and_are_not_needed_later():
    files = Files(SOURCE, TARGET, groups="patient", weights="cost")
    treatments = {column["column"]: column["treatment"] for column in files.columns()}
    assert (treatments["patient"], treatments["cost"]) == ("groups the rows", "weights the rows")
    model = NearestNeighbourModule().fit(Files(SOURCE, TARGET, groups="patient", exclude="cost").datamodule())
    TARGET[COLUMNS].to_csv("bare.csv", index=False)
    TARGET.assign(patient="").to_csv("whole.csv", index=False)
    bare, whole = predict_file(model, "bare.csv"), predict_file(model, "whole.csv")
    pd.testing.assert_frame_equal(bare, whole)
    assert whole.attrs["notes"] == bare.attrs["notes"]


def test_a_group_has_one_code_in_all_sources_and_samples_keep_the_roles():
    parts = [SOURCE[:100], SOURCE[100:]]
    data = Files(parts, TARGET, groups="patient", weights="cost").datamodule().training
    assert same_partition(np.concatenate(data.source_groups), SOURCE["patient"])
    sample = data.source_sample(60)
    found = pd.DataFrame(sample.rows.double().numpy().round(3), columns=COLUMNS).merge(SOURCE.reset_index())
    assert same_partition(sample.groups, found["patient"])
    assert sample.domains.tolist() == (found["index"] >= 100).astype(int).tolist()
    np.testing.assert_allclose(sample.weights, found["cost"] / SOURCE["cost"].mean(), rtol=1e-6)


def test_other_groups_or_weights_are_other_data():
    def fingerprint(table):
        return Files(table, TARGET, groups="patient", weights="cost").fingerprints()["source"]

    changed = (SOURCE, SOURCE.assign(cost=SOURCE["cost"] + 1), SOURCE.assign(patient=SOURCE["patient"].str[-1]))
    assert len(set(map(fingerprint, changed))) == 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"patient": SOURCE["patient"].mask(SOURCE.index == 3)}, 'row 5, column "patient": the group is missing'),
        ({"patient": "p1"}, 'Every row of lab is in the group "p1"'),
        ({"cost": SOURCE["cost"].mask(SOURCE.index == 3)}, 'row 5, column "cost": the weight is missing'),
        ({"cost": SOURCE["cost"].mask(SOURCE.index == 3, -2)}, 'row 5, column "cost": the weight is -2'),
        (
            {"cost": SOURCE["cost"].astype(str).mask(SOURCE.index == 3, "x")},
            'row 5, column "cost": "x" is not a number',
        ),
        ({"cost": 0}, "Every weight of lab.csv is zero"),
    ],
)
def test_a_bad_group_or_weight_is_named(change, message):
    SOURCE.assign(**change).to_csv("lab.csv", index=False)
    TARGET.to_csv("field.csv", index=False)
    with pytest.raises(InputError, match=message):
        Files("lab.csv", "field.csv", groups="patient", weights="cost").tasks()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": "patent"}, r'no column "patent" for groups\. Did you mean patient'),
        ({"groups": [1, 2]}, r"240 rows, but its groups have shape \(2,\)"),
        ({"groups": [None, *range(239)]}, "row 1.*the group is missing"),
        ({"weights": [1, np.inf] * 120}, 'row 2.*"inf" is not a number'),
    ],
)
def test_in_python_too(options, message):
    for make in (PairedDataModule, lambda rows, labels, target, **more: Files(rows, target, labels, **more).tasks()):
        with pytest.raises(InputError, match=message):
            make(SOURCE.drop(columns="label"), SOURCE["label"], TARGET, **options)


def test_validation_holds_out_whole_groups():
    source = Domain("lab", SOURCE[COLUMNS], SOURCE["label"], SOURCE["patient"], groups=SOURCE["patient"])
    data = PairedDataModule(source, target=TARGET, validation=0.25)
    held, kept = set(data.validation_domains[0].ids), set(data.source_domains[0].ids)
    assert (len(held), len(kept)) == (10, 30)
    assert same_partition(data.training.source_groups[0], data.source_domains[0].ids)


def test_class_shares_do_not_carry_a_groups_label_to_its_other_rows():
    table = patients(2, count=200, noise=5).assign(ward=lambda rows: rows["patient"] + " ward")

    def leak(**options):
        data = grouped(table[["a", "ward", "patient", "label"]], **options)
        shares = data.sources[0].all()[:, data.schema.columns.index("ward: class share 1")]
        return np.corrcoef(shares + 1e-6 * np.arange(len(table)), data.source_labels[0])[0, 1]

    assert leak(groups="none", exclude="patient") > 0.9
    assert abs(leak(groups="patient")) < 0.1


@pytest.mark.parametrize("options", [{}, {"exclude": "patient"}, {"id": "patient"}])
def test_a_column_that_looks_like_a_group_is_one_and_stays_what_it_was(options):
    source, target = (patients(seed, noise=2) for seed in (0, 1))
    files = Files(source, target, **options)
    data = files.datamodule().training
    assert (data.grouped_by, data.groups_inferred) == ('the column "patient"', True)
    assert same_partition(data.source_groups[0], source["patient"])
    assert any("do not look independent" in note for note in files.notes())
    plain = grouped(source, target, groups="none", **options)
    assert (plain.source_groups, plain.schema.columns) == (None, data.schema.columns)


@pytest.mark.parametrize("name", ["subject#", "Patient No", "participant_id"])
def test_a_few_numbered_individuals_are_groups_too(name):
    table = patients(0, count=5, readings=30, noise=2).assign(label=lambda rows: rows["a"])
    table[name] = table.pop("patient").factorize()[0]
    assert grouped(table.drop(columns="a")).grouped_by == f'the column "{name}"'


def test_a_column_of_any_name_is_a_group_only_if_the_targets_values_are_new():
    source, target = (patients(seed, noise=2).rename(columns={"patient": "tree"}) for seed in (0, 1))
    assert grouped(source, target).grouped_by == 'the column "tree"'
    assert grouped(source, source[:100]).grouped_by is None


@pytest.mark.parametrize(
    ("count", "readings", "noise"), [(40, 6, 0.05), (60, 10, 0.15), (200, 2, 0.02), (3000, 4, 0.01)]
)
def test_near_copies_are_found(count, readings, noise):
    table = patients(0, count, readings, noise)
    data = grouped(table[[*COLUMNS, "label"]])
    assert data.grouped_by == "their exact or near copies"
    assert pd.Series(data.source_groups[0]).groupby(table["patient"]).nunique().eq(1).mean() > 0.9
    assert len(set(data.source_groups[0])) > 0.7 * count


@pytest.mark.parametrize("kind", ["numbers", "categories", "text"])
def test_a_few_exact_copies_are_found(kind):
    rng = np.random.default_rng(0)
    table = {
        "numbers": pd.DataFrame(rng.normal(size=(300, 4)).round(2)),
        "categories": pd.DataFrame(rng.choice(list("uvwxyz"), (300, 14))),
        "text": pd.DataFrame([" ".join(rng.choice([f"word{i}" for i in range(30)], 7)) for _ in range(300)]),
    }[kind].add_prefix("x")
    rows = np.concatenate([np.arange(300), np.arange(30)])
    data = grouped(table.assign(label=rng.integers(0, 2, 300)).iloc[rows])
    assert same_partition(data.source_groups[0], rows)


@pytest.mark.parametrize("shuffled", [False, True])
def test_rows_in_time_are_held_out_in_blocks(shuffled):
    table = series(0)
    if shuffled:
        table = table.assign(when=pd.date_range("2020-01-01", periods=600, freq="h")).sample(frac=1, random_state=0)
    data = grouped(table)
    assert data.grouped_by == "blocks of time"
    assert same_partition(data.source_groups[0], table.index // 60)


def test_a_column_that_only_rises_does_not_hide_the_order_in_time():
    assert grouped(series(0).assign(wear=np.arange(600) * 0.37)).grouped_by == "blocks of time"


def test_recordings_of_one_class_after_another_are_cut_within_each():
    table = pd.concat([series(seed, 200).assign(label=f"activity {seed}") for seed in range(12)])
    assert same_partition(grouped(table).source_groups[0], np.arange(len(table)) // 20)


def independent_tables():
    for seed in range(60):
        rng = np.random.default_rng(seed)
        size, width, classes = rng.choice([45, 120, 500, 5000]), rng.choice([1, 2, 3, 8, 40]), rng.choice([2, 3, 20])
        labels = rng.integers(0, classes, size)
        hidden = rng.normal(size=(size, rng.choice([1, 2, width])))
        values = hidden @ rng.normal(size=(hidden.shape[1], width)) + rng.choice([0.01, 1]) * rng.normal(
            size=(size, width)
        )
        values += rng.choice([0, 1, 20]) * rng.normal(size=(classes, width))[labels]
        values = [values, values.round(1), values.round(), np.exp(values / 10), values.clip(0), values > 0][seed % 6]
        table = pd.DataFrame(values).add_prefix("x").assign(label=labels if seed % 4 else hidden[:, 0])
        if seed % 5 == 0:
            table = table.assign(
                store_id=rng.integers(0, 12, size), patient=[f"p{i}" for i in rng.integers(0, 15, size)]
            )
        table = table.sort_values(["label", "x0"][seed % 2], kind="stable") if seed % 7 < 4 else table
        yield seed, table.assign(day=pd.date_range("2020-01-01", periods=size)) if seed % 7 == 6 else table
    for load in (load_iris, load_wine, load_breast_cancer, load_diabetes):
        yield load.__name__, load(as_frame=True).frame.rename(columns={"target": "label"})


def test_independent_rows_get_no_groups_however_they_are_sorted_rounded_or_clustered_by_class():
    assert {name: by for name, table in independent_tables() if (by := grouped(table).grouped_by)} == {}
