"""One self-contained HTML page of a monitor's periods. It has no script and loads nothing."""

from collections import Counter
from typing import Any

from lightning_da.monitoring import charts
from lightning_da.monitoring.history import History
from lightning_da.reporting.rendering import render

_MOST_CLASSES, _MOST_COLUMNS = 7, 15


def page(history: History) -> str:
    return render("monitor.html.jinja", **_contents(history))


def fragment(history: History) -> str:
    """For a notebook: the headline and the charts, without a style sheet, which would reach its other cells."""
    return render("monitor_notebook.html.jinja", **_contents(history))


def _contents(history: History) -> dict[str, Any]:
    periods, timeline = history.periods, charts.Timeline([entry["period"] for entry in history.periods])
    measured = [entry.get("scores", {}).get(history.measure) for entry in periods]
    measured = [None if entry["too_small"] else value for entry, value in zip(periods, measured, strict=True)]
    return {
        "history": history,
        "timeline": timeline,
        "charts": charts,
        "estimate": _ranges(history, timeline, "estimate", "value", measured),
        "values": _ranges(history, timeline, "predicted_values", "mean", []) if history.measure == "rmse" else None,
        "shares": _shares(history, timeline) if history.measure == "accuracy" else None,
        "rows": charts.Scale.over([0, *(entry["rows"] for entry in periods)], 90),
        "columns": _columns(history),
    }


def _ranges(
    history: History, timeline: charts.Timeline, key: str, middle: str, measured: list[float | None]
) -> dict[str, Any]:
    ranges: list[dict[str, float]] = [{} if entry["too_small"] else entry[key] for entry in history.periods]
    lows, middles, highs = ([each.get(name) for each in ranges] for name in ("low", middle, "high"))
    scale = charts.Scale.over([value for value in (*lows, *middles, *highs, *measured) if value is not None], 200)
    line, bands = charts.runs(timeline, scale, middles), charts.bands(timeline, scale, lows, highs)
    return {"scale": scale, "bands": bands, "line": line, "measured": charts.runs(timeline, scale, measured)}


def _shares(history: History, timeline: charts.Timeline) -> dict[str, Any]:
    """Of the classes that are predicted most."""
    shares = [None if entry["too_small"] else entry["predicted_shares"] for entry in history.periods]
    totals = sum(map(Counter, filter(None, shares)), Counter[str]())
    percents = {name: [own and 100 * own[name] for own in shares] for name, _ in totals.most_common(_MOST_CLASSES)}
    scale = charts.Scale.over([0, *(value for values in percents.values() for value in values if value)], 160)
    lines = {name: charts.runs(timeline, scale, values) for name, values in percents.items()}
    return {"scale": scale, "lines": lines, "hidden": len(totals) - len(lines)}


def _columns(history: History) -> dict[str, Any]:
    """Those that moved, with their findings by the period's position. The ones that raised alarms come first."""
    found: dict[str, dict[int, dict[str, Any]]] = {}
    for position, entry in enumerate(history.periods):
        for each in entry["shifted_columns"]:
            found.setdefault(each["column"], {})[position] = each
    names = sorted(found, key=lambda name: -sum(each["size"] + 100 * each["matters"] for each in found[name].values()))
    return {"shown": {name: found[name] for name in names[:_MOST_COLUMNS]}, "hidden": len(names[_MOST_COLUMNS:])}
