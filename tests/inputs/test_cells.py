"""Durations, amounts, dates and text as other programs write them."""

import datetime
import unicodedata
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
import torch
import xlwt
from pyarrow import parquet
from scipy.signal import savgol_filter
from torch.utils._python_dispatch import TorchDispatchMode

from lightning_da import Files, InputError, NearestNeighbourModule, PairedDataModule, predict_file
from lightning_da.inputs.encoding import cells
from lightning_da.inputs.smoothing import SavitzkyGolay

MINUTES = np.arange(30) * 97 + 5
LABELS = np.arange(30) % 2
AMOUNTS = np.linspace(-2000, 3000, 30).round(2)


def read(source, target=None, **options):
    """The first column of the target, as its type."""
    files = Files(source, source if target is None else target, **options)
    return next(files.domain(files.tasks()[0].target).typed_columns())


def saved(values, name="lab.csv", **options):
    pd.DataFrame({"x": values, "label": np.resize(LABELS, len(values))}).to_csv(name, index=False, **options)
    return name


DURATIONS = {
    "hours": lambda m: f"{m // 60}:{m % 60:02}:00",
    "hours and minutes": lambda m: f"{m // 60}:{m % 60:02}",
    "pandas": lambda m: str(pd.Timedelta(minutes=m)),
    "python": lambda m: str(datetime.timedelta(minutes=m)),
    "iso": lambda m: pd.Timedelta(minutes=m).isoformat(),
    "short iso": lambda m: f"PT{m // 60}H{m % 60}M",
    "words": lambda m: f"{m // 60}h {m % 60}m",
    "long words": lambda m: f"{m // 60} hrs {m % 60} mins",
}


@pytest.mark.parametrize("form", DURATIONS)
def test_written_durations_are_seconds(form):
    written = [DURATIONS[form](int(each)) for each in MINUTES]
    column = read(saved([*written, ""], sep=";"))
    assert column.kind == "number"
    np.testing.assert_array_equal(column.values, [*MINUTES * 60, np.nan])


def test_one_colon_means_minutes_beside_cells_with_two():
    assert read(saved(["59:30", "1:02:10", "48:05.5"] * 10)).values[:3].tolist() == [3570, 3730, 2885.5]


def test_times_of_day_stay_dates_unless_named_and_may_pass_midnight():
    clock = [f"{hour % 24}:30" for hour in range(30)]
    assert read(saved(clock)).kind == "date"
    assert read(saved(clock), numeric="x").values[1] == 5400
    assert read(saved(clock), saved(["25:30", "1:30"], "field.csv")).values.tolist() == [91800, 5400]


def test_stored_durations_are_seconds_and_serve_a_later_csv():
    table = pd.DataFrame({"x": pd.to_timedelta(MINUTES, "min"), "label": LABELS})
    table.to_parquet("lab.parquet")
    table.to_csv("lab.csv", index=False)
    book, old = openpyxl.Workbook(), xlwt.Workbook()
    sheet, style = old.add_sheet("s"), xlwt.easyxf(num_format_str="[h]:mm:ss")
    book.active.append(["x", "label"])
    sheet.write(0, 0, "x")
    sheet.write(0, 1, "label")
    for row, minutes in enumerate(MINUTES.tolist(), 1):
        book.active.append([datetime.timedelta(minutes=minutes), row % 2])
        sheet.write(row, 0, minutes / 1440, style)
        sheet.write(row, 1, row % 2)
    book.save("lab.xlsx")
    old.save("lab.xls")
    for source in (table, "lab.parquet", "lab.xlsx", "lab.xls"):
        np.testing.assert_allclose(read(source).values, MINUTES * 60)
    for named in ("numeric", "dates"):
        np.testing.assert_allclose(read("lab.parquet", **{named: "x"}).values, MINUTES * 60)
    model = NearestNeighbourModule().fit(Files("lab.parquet", "lab.parquet").datamodule())
    assert predict_file(model, "lab.csv")["prediction"].tolist() == LABELS.tolist()


def german(value):
    return f"{value:,.2f}".translate(str.maketrans(",.", ".,"))


FORMS = {
    "no-break space": lambda v: german(v) + "\u00a0€",
    "narrow spaces": lambda v: german(v).replace(".", "\u202f") + "\u202f%",
    "code first": "USD {:.2f}".format,
    "code last": "{:,.2f} EUR".format,
    "swiss": lambda v: f"CHF\u00a0{v:,.2f}".replace(",", "'"),
    "real": lambda v: "R$ " + german(v),
    "brackets": lambda v: f"${v:,.2f}" if v >= 0 else f"(${-v:,.2f})",
    "brackets inside": lambda v: f"$ {v:,.2f} " if v >= 0 else f"$ ({-v:,.2f})",
    "bare brackets": lambda v: f"{v:,.2f}" if v >= 0 else f"({-v:,.2f})",
    "minus last": lambda v: f"{v:.2f}" if v >= 0 else f"{-v:.2f}-",
}


@pytest.mark.parametrize("form", FORMS)
def test_amounts_are_numbers(form):
    np.testing.assert_array_equal(read(saved(list(map(FORMS[form], AMOUNTS)))).values, AMOUNTS)


@pytest.mark.parametrize(("own", "other"), [("{} m", "{} mm"), ("{} g", "{} kg"), ("${}", "€{}"), ("${}", "R${}")])
def test_another_unit_than_the_sources_is_refused(own, other):
    source, target = saved(list(map(own.format, AMOUNTS))), saved(list(map(other.format, AMOUNTS)), "field.csv")
    with pytest.raises(InputError, match=r'field.csv, row 2, column "x": .* has another unit than the source'):
        read(source, target)


def test_a_few_cells_in_another_unit_are_named_gaps():
    source = saved([*map("{} m".format, AMOUNTS), "12 mm"])
    assert np.isnan(read(source).values[-1])
    assert 'row 32, column "x": "12 mm" is not a number' in Files(source, source).notes()[1]


@pytest.mark.parametrize("form", ["13/4/{:02}", "13-Apr-{:02}", "13 April {:02}", "Apr 13, {:02}", "13apr{:02} 00:00"])
def test_a_year_of_two_digits_has_one_century_in_every_form(form):
    years = [1950, 1965, 1970, 1999, 2000, 2025, 2049]
    seconds = read(saved([form.format(year % 100) for year in years])).values
    assert seconds.astype("datetime64[s]").astype("datetime64[D]").astype(str).tolist() == [f"{y}-04-13" for y in years]


def test_in_arff_too():
    Path("lab.arff").write_text(
        "@relation r\n@attribute born date 'dd/MM/yy'\n@attribute y {a,b}\n@data\n02/01/65,a\n02/01/05,b\n"
    )
    assert read("lab.arff").values.astype("datetime64[s]").astype("datetime64[Y]").astype(str).tolist() == [
        "1965",
        "2005",
    ]


def test_sparks_timestamps_reach_the_year_9999():
    moments = [datetime.datetime(9999, 12, 31), datetime.datetime(1, 1, 1), datetime.datetime(2020, 1, 1)]
    table = pa.table({"valid to": pa.array(moments, pa.timestamp("us")), "label": [0, 1, 0]})
    parquet.write_table(table, "lab.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert read("lab.parquet").values.astype("datetime64[s]").tolist() == moments


def test_bins_and_periods_are_read_as_their_text():
    bins = pd.cut(pd.Series([*MINUTES[1:], np.nan]), [0.5, 1000.5, 3000.5])
    table = pd.DataFrame({"x": bins, "label": LABELS})
    for source in (table, table.astype({"x": "interval[float64, right]"})):
        assert read(source).values.to_pylist() == [None if each != each else str(each) for each in source["x"]]
    assert read(table.assign(x=pd.period_range("2020-01", periods=30, freq="M"))).kind == "date"


@pytest.mark.parametrize("stored", ["NFKC", "NFKD"])
@pytest.mark.parametrize(
    "words", [("좋아요", "최악", "배송 상품"), ("élevé", "très", "le café"), ("がんば", "かんは", "です")]
)
def test_a_vocabulary_of_either_unicode_form_gives_the_features_it_was_fitted_on(monkeypatch, stored, words):
    rows = pd.DataFrame({"remark": [f"{words[2]} {words[label]} {row}" for row, label in enumerate(LABELS)]})
    with monkeypatch.context() as patch:  # NFKD is what older versions of Arrow gave
        patch.setattr(
            cells,
            "normalised",
            lambda texts, _: pa.array([unicodedata.normalize(stored, t) for t in texts.to_pylist()]),
        )
        data = PairedDataModule(rows, LABELS, rows, text="remark")
    for form in ("NFC", "NFD"):
        later = data.preprocessor.encode(rows.assign(remark=rows["remark"].str.normalize(form)))
        np.testing.assert_array_equal(later.rows, data.target_domain.rows)


class _Tf32(TorchDispatchMode):
    """Rounds what goes into a convolution or a matrix product to ten bits, as a GPU may."""

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        if any(name in str(function) for name in ("conv", "mm")):
            arguments = [
                (a.view(torch.int32) & -8192).view(torch.float32) if torch.is_tensor(a) else a for a in arguments
            ]
        return function(*arguments, **options or {})


@pytest.mark.parametrize("derivative", [1, 2])
def test_derivatives_keep_float32s_precision_under_tf32(derivative):
    spectra = (1 + 0.3 * np.sin(np.linspace(0, 8, 300) + np.arange(4)[:, None])).astype(np.float32)
    with _Tf32():
        found = SavitzkyGolay(f"savgol_d{derivative}", 300)(torch.from_numpy(spectra), 0)
    np.testing.assert_allclose(found, savgol_filter(spectra.astype(float), 11, 2, derivative), atol=2e-7)


def test_a_column_of_amounts_may_have_another_decimal_mark_than_the_rest():
    values = np.linspace(-1500.25, 2500.75, 21)
    table = pd.DataFrame({"x": values, "y": values / 8, "price": [german(value) + "\u00a0€" for value in values]})
    table.assign(label=np.arange(21) % 2).to_csv("lab.csv", index=False)
    table.to_csv("field.csv", index=False)
    *_, price = Files("lab.csv", "field.csv").domain("field").typed_columns()
    np.testing.assert_allclose(price.values, values.round(2), atol=0.011)
