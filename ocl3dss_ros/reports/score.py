"""A saved model's scores in sentences and tables, which the terminal and the page both show."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..io.files import require_own, require_writable
from . import render, write_text
from .charts import Chart, escape
from .clouds import packed_cloud
from .comparison import Spread, spread
from .exports import Lines, Table

_Scores = Mapping[str, Any]
_MARKS = {".json": b'"miou_present"', ".html": b"<title>Scores of "}
"""By suffix, what every such output of ours has in it."""


def require_output(path: Path) -> None:
    """Refuse a file that cannot be written, or that holds anything but earlier scores."""
    if path.suffix.lower() not in _MARKS:
        raise InputError(f"output: give a file that ends in {' or '.join(_MARKS)}, not {path}")
    require_writable("output", path)
    require_own(path, _MARKS[path.suffix.lower()])


def write_scores(path: Path, scores: _Scores, view: Mapping[str, Any]) -> None:
    """Write the scores as JSON or as a page, by the file's suffix."""
    if path.suffix.lower() == ".json":
        text = json.dumps(scores, indent=2, allow_nan=False) + "\n"
    else:
        text = render(
            "score.html",
            scores=scores,
            summary=[*summary_of(scores)],
            notes=[*notes_of(scores)],
            tables=score_tables(scores),
            charts={"iou": _iou_chart(scores), "confusion": _confusion_chart(scores)},
            clouds=_clouds(scores, view),
        )
    write_text(path, text)


def summary_of(scores: _Scores) -> Iterator[str]:
    """The result, in a few sentences."""
    present = _present(scores)
    clouds = f"{scores['clouds']:,} cloud{'s' * (scores['clouds'] != 1)}"
    counted = [n for n, iou in scores["iou"].items() if iou is not None]
    learned = [name for name in counted if name not in scores["not_learned"]]
    yield (
        f"{_title(scores)} has an mIoU of {scores['miou']:.1f} on {clouds} of "
        f"{', '.join(scores['data'])}, over {len(learned)} of the data's {len(counted)} classes."
    )
    against = scores.get("against")
    if not against:
        if learned != present:
            yield f"Over the {len(present)} that have points, it is {scores['miou_present']:.1f}."
        return
    yield (
        f"Over the {len(present)} that have points, it has {scores['miou_present']:.1f}, and "
        f"{_title(against)} has {against['miou_present']:.1f}."
    )
    if scores["miou_shared"] is not None and _lacking(scores) + _lacking(against):
        yield (
            f"On the points of those that both have learned, the two have "
            f"{scores['miou_shared']:.1f} and {against['miou_shared']:.1f}."
        )
    only_open = [name for name in scores["worse_open"] if name not in scores["worse"]]
    if scores["worse"]:
        yield f"These classes got worse: {_losses(scores['worse'], scores['change'])}."
    if only_open:
        yield f"These got worse only in the open IoU: {_losses(only_open, scores['change_open'])}."
    if not scores["worse"] and not only_open:
        yield "No class got worse."


def notes_of(scores: _Scores) -> Iterator[str]:
    """How the classes were matched, and all else that the figures rest on."""
    for side in _sides(scores):
        model = side["model"]
        if lacking := _lacking(side):
            yield (
                f"{model} has not learned {', '.join(lacking)}. Such a class has an IoU of 0, and "
                "its points count against the classes that they were given."
            )
        if side["not_in_data"]:
            yield (
                f"The data has no class {', '.join(side['not_in_data'])}. Where {model} gives "
                "such a class, that is a miss of the true one."
            )
        if side["unknown"]:
            yield f"{model} has unknown on, so what it gives on a robot has the open IoU."
    if absent := [name for name, points in scores["points"].items() if not points]:
        yield (
            f"No point is of {', '.join(absent)}. As in the benchmark, such a class has an IoU of "
            "0 if a model gives it, and otherwise none."
        )
    yield from scores["notes"]


def score_tables(scores: _Scores) -> dict[str, Table]:
    """The tables by name. A model that made no mistake has only the first."""
    tables = {
        "by-class": _class_table(scores),
        "confusions": _confusion_table(scores),
        "worst": _cloud_table(scores),
    }
    return {name: table for name, table in tables.items() if table.lines}


def _class_table(scores: _Scores) -> Table:
    against = scores.get("against")

    def figures(key: str, name: str | None = None) -> Iterator[Spread | None]:
        for kind in (key, f"{key}_open"):
            values = [side[kind] if name is None else side[kind][name] for side in _sides(scores)]
            if against:
                values.append(None if None in values else values[0] - values[1])
            yield from (spread([value]) for value in values)

    points = scores["points"]
    lines: Lines = [[name, count, *figures("iou", name)] for name, count in points.items()]
    # Each model's own mIoU is over the classes that it has, so those two may not be compared.
    if not against:
        lines.append(["mIoU", None, *figures("miou")])
    if against or scores["miou_present"] != scores["miou"]:
        lines.append(["all with points", sum(points.values()), *figures("miou_present")])
    beside = ["against", "change"] if against else []
    caption = "IoU (%) by class. The open one allows the answer unknown"
    return Table(caption, ["class", "points", "IoU", *beside, "open IoU", *beside], lines)


def _confusion_table(scores: _Scores) -> Table:
    lines: Lines = [
        [each["truth"], each["predicted"], each["points"], Spread(each["share"])]
        for each in scores["confusions"]
    ]
    return Table("The main confusions", ["class", "taken for", "points", "% of the class"], lines)


def _cloud_table(scores: _Scores) -> Table:
    shares = {"wrong": "% wrong"} | ({"wrong_against": "against"} if "against" in scores else {})
    lines: Lines = []
    for cloud in (each for each in scores["worst_clouds"] if each["wrong"]):
        largest = (
            "{truth} as {predicted}".format(**cloud["confusion"]) if cloud["confusion"] else ""
        )
        figures = [Spread(cloud[key]) for key in shares]
        lines.append([cloud["cloud"], cloud["points"], *figures, largest])
    return Table("The worst clouds", ["cloud", "points", *shares.values(), "mostly"], lines)


def _iou_chart(scores: _Scores) -> Chart:
    present = _present(scores)
    bars = [
        {
            "type": "bar",
            "name": escape(side["model"]),
            "x": [*map(escape, present)],
            "y": [round(side["iou"][name], 1) for name in present],
            "marker": {"color": color},
            "hoverlabel": {"namelength": -1},
        }
        for side, color in zip(_sides(scores), ("#2166ac", "#b0b0b0"), strict=False)
    ]
    layout = {
        "xaxis": {"type": "category", "automargin": True},
        "yaxis": {"title": {"text": "IoU (%)"}, "range": [0, 100]},
        "legend": {"orientation": "h", "y": 1, "yanchor": "bottom"},
    }
    return {"data": bars, "layout": layout}


def _confusion_chart(scores: _Scores) -> Chart:
    """The share of each true class's points that got each answer."""
    matrix = scores["confusion"]
    points = np.array(matrix["points"])
    points = points[points.any(axis=1)]
    shares = (100 * points / points.sum(axis=1, keepdims=True)).round(1)
    cells = {
        "type": "heatmap",
        "x": [*map(escape, matrix["predicted"])],
        "y": [*map(escape, _present(scores))],
        "z": shares.tolist(),
        "text": [[f"{share:.0f}" if share > 0.5 else "" for share in row] for row in shares],
        "texttemplate": "%{text}",
        "hovertemplate": "%{z}% of %{y} as %{x}<extra></extra>",
        "zmin": 0,
        "zmax": 100,
        "colorscale": [[0, "white"], [1, "#2166ac"]],
    }
    axis = {"type": "category", "showgrid": False, "automargin": True}
    layout = {
        "xaxis": {**axis, "title": {"text": "taken for (% of the class)"}},
        "yaxis": {**axis, "title": {"text": "class"}, "autorange": "reversed"},
        "height": 200 + 28 * len(shares),
    }
    return {"data": [cells], "layout": layout}


def _clouds(scores: _Scores, view: Mapping[str, Any]) -> dict[str, Any]:
    """The worst clouds for the page's viewer, whose steps are the models, the scored one last."""
    shared = {
        "tasks": [side["model"] for side in _sides(scores)][::-1],
        "names": [escape(info.name) for info in view["classes"]],
        "colors": ["rgb({},{},{})".format(*info.color) for info in view["classes"]],
    }
    views = []
    arrays: dict[str, str] = {}
    for number, cloud in enumerate(view["clouds"]):
        parts = packed_cloud(cloud["xyz"], cloud["truth"], cloud["predicted"][::-1])
        arrays |= {f"{part}{number}": text for part, text in parts.items()}
        name = scores["worst_clouds"][number]["cloud"]
        views.append({**shared, **{part: f"{part}{number}" for part in parts}, "name": name})
    return {"views": views, "arrays": arrays}


def _sides(scores: _Scores) -> list[_Scores]:
    return [scores, scores["against"]] if "against" in scores else [scores]


def _title(side: _Scores) -> str:
    return "{model} ({content_id})".format(**side)


def _present(scores: _Scores) -> list[str]:
    return [name for name, points in scores["points"].items() if points]


def _lacking(side: _Scores) -> list[str]:
    return [name for name in side["not_learned"] if side["points"][name]]


def _losses(names: list[str], change: Mapping[str, float]) -> str:
    return ", ".join(f"{name} ({change[name]:.1f})" for name in names)
