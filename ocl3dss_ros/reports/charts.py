"""The report's charts, in Plotly's JSON form."""

import html
from collections.abc import Callable
from functools import partial
from itertools import cycle
from typing import Any

from plotly.colors import qualitative

from .comparison import Comparison, Row, Spread, mean_curve
from .runs import Run, Scores

Chart = dict[str, Any]
_COLORS = (*qualitative.D3, *qualitative.Dark24)
_DASHES = ("solid", "dash", "dot", "dashdot", "longdash")
_ANYTIME = {"average_accuracy": "anytime accuracy", "worst_case_accuracy": "worst-case accuracy"}


def escape(text: str) -> str:
    """Text made safe for Plotly, which reads tags and entities in all of it."""
    return html.escape(text, quote=False)


def charts_of(comparison: Comparison, own: dict[str, Any] | None = None) -> dict[str, Chart]:
    """A comparison's charts, by name. They show the open scores, unless no row has any."""
    closed = list(zip(comparison.rows, cycle(_COLORS)))
    rows = [(row._replace(is_open=True), color) for row, color in closed if row.has_open] or closed
    kind = "open" if comparison.has_open else "closed"
    tick = 1 + comparison.steps[-1] // 25
    steps = {"title": {"text": f"{comparison.unit} learned"}, "dtick": tick}

    def curves(title: str, curve: Callable[[Row], dict[int, Spread]], axis: Chart = steps) -> Chart:
        traces = [trace for row, color in rows for trace in _band(row, curve(row), color)]
        return _chart(traces, axis, f"{kind} {title} (%)")

    def against(title: str, cost: Callable[[Row], Spread | None]) -> Chart:
        traces = [_point(row, cost(row), color) for row, color in rows]
        axis = {"title": {"text": title}, "rangemode": "tozero"}
        return _chart(traces, axis, f"final {kind} mIoU (%)")

    of_closed = [trace for row, color in closed for trace in _band(row, row.curve(), color)]
    charts = {
        "miou": _chart(of_closed, steps, "closed mIoU, as in the paper (%)"),
        "old": curves("IoU, earlier classes", partial(_mean_iou, new=False)),
        "new": curves("IoU, classes just learned", partial(_mean_iou, new=True)),
        "memory": against("memory beside the weights (MB)", lambda row: row.megabytes),
        "time": against("time of a run (s)", lambda row: row.seconds),
        "points": _bars(comparison.first, "points"),
        "scenes": _bars(comparison.first, "scenes"),
    }
    if comparison.has_open:
        charts["miou_open"] = curves("mIoU", Row.curve)
    if any(run.anytime for run in comparison.runs):
        clouds = {"title": {"text": "training clouds"}, "rangemode": "tozero"}
        for name, title in _ANYTIME.items():
            charts[name] = curves(title, partial(_anytime, name=name), clouds)
    if own:  # The results of the one run whose page this is.
        charts["matrix"] = _matrix(comparison.first.scores(comparison.has_open))
        seen = mean_curve([zip(comparison.steps, own["miou_seen"], strict=False)])
        charts["miou"]["data"].append(_line("without classes still to come", seen, "gray", "dot"))
    if len(comparison.orders) > 1:
        traces = [
            _line(f"{row.name}: {order}", row.in_order(order).curve(), color, dash)
            for row, color in rows
            for order, dash in zip(comparison.orders, cycle(_DASHES))
        ]
        charts["orders"] = _chart(traces, steps, f"{kind} mIoU (%)")
    return charts


def _mean_iou(row: Row, new: bool) -> dict[int, Spread]:
    return row.curve(lambda scores: scores.mean_iou(new))


def _anytime(row: Row, name: str) -> dict[int, Spread]:
    rounds = [run.anytime for run in row.runs if run.anytime]
    return mean_curve(zip(each.clouds, getattr(each, name), strict=True) for each in rounds)


def _matrix(scores: Scores) -> Chart:
    """One run's IoU of each class after each task."""
    run = scores.run
    tasks = [escape(f"{number}. {task.name}"[:32]) for number, task in enumerate(run.tasks, 1)]
    cells = {"type": "heatmap", "x": [*map(escape, run.classes)], "y": tasks, "z": scores.iou}
    style = {
        "texttemplate": "%{z:.0f}",
        "zmin": 0,
        "zmax": 100,
        "colorscale": [[0, "white"], [1, "#2166ac"]],
    }
    chart = _chart([cells | style], {"type": "category", "showgrid": False}, "after task")
    chart["layout"]["yaxis"] |= {"type": "category", "autorange": "reversed", "showgrid": False}
    return chart


def _chart(traces: list[Chart], x_axis: Chart, y_title: str) -> Chart:
    y_axis = {"title": {"text": y_title}, "rangemode": "tozero", "automargin": True}
    return {"data": traces, "layout": {"xaxis": {**x_axis, "automargin": True}, "yaxis": y_axis}}


def _trace(name: str, color: str) -> Chart:
    return {
        "name": escape(name),
        "legendgroup": name,
        "showlegend": True,
        "marker": {"color": color},
        "hoverlabel": {"namelength": -1},
    }


def _line(name: str, curve: dict[int, Spread], color: str, dash: str = "solid") -> Chart:
    return {
        **_trace(name, color),
        "x": list(curve),
        "y": [round(point.mean, 2) for point in curve.values()],
        "mode": "lines+markers",
        "line": {"color": color, "dash": dash},
    }


def _band(row: Row, curve: dict[int, Spread], color: str) -> list[Chart]:
    """A row's mean, in a band from its lowest run to its highest, so that no collapse is hidden."""
    line = _line(row.name, curve, color)
    points = list(curve.values())
    if not any(point.deviation for point in points):
        return [line]
    if len(points) == 1:
        return [{**line, "error_y": _error_bar(points[0], color)}]
    above = [round(point.highest, 2) for point in points]
    below = [round(point.lowest, 2) for point in points]
    band = {
        "x": line["x"] + line["x"][::-1],
        "y": above + below[::-1],
        "mode": "none",
        "fill": "toself",
        "fillcolor": color,
        "opacity": 0.13,
        "legendgroup": row.name,
        "showlegend": False,
        "hoverinfo": "skip",
    }
    return [band, line]


def _point(row: Row, cost: Spread | None, color: str) -> Chart:
    trace = {**_trace(row.name, color), "mode": "markers", "marker": {"color": color, "size": 11}}
    for axis, value in {"x": cost, "y": row.final}.items():
        trace[axis] = [round(value.mean, 2)] if value else []
        if value and value.deviation:
            trace[f"error_{axis}"] = _error_bar(value, color)
    return trace


def _error_bar(value: Spread, color: str) -> Chart:
    return {
        "array": [round(value.highest - value.mean, 2)],
        "arrayminus": [round(value.mean - value.lowest, 2)],
        "color": color,
    }


def _bars(run: Run, what: str) -> Chart:
    counts = {name: getattr(found, what) for name, found in run.statistics.items()}
    names = sorted(counts, key=lambda name: -counts[name])
    bars = {"type": "bar", "x": list(map(escape, names)), "y": [counts[name] for name in names]}
    return _chart([bars], {"type": "category"}, f"training {what} of each class")
