"""The report's figures. They need no display and no pyplot."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ..classes import UNLABELLED_COLOR, ClassInfo, colors_of
from ..scan import Array
from .view import View

_BLUE, _ORANGE = "#2166ac", "#d6604d"


def _figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), dpi=110, layout="constrained")


def _task_names(results: dict[str, Any]) -> list[str]:
    return [
        task["name"] if len(task["name"]) <= 24 else f"{len(task['classes'])} classes"
        for task in results["tasks"]
    ]


def _floats(values: Any) -> Array:
    return np.array(values, np.float64)


def miou_over_tasks(results: dict[str, Any]) -> Figure:
    figure = _figure(9, 3.6)
    axes = figure.subplots()
    axes.plot(_floats(results["miou"]), "o-", color=_BLUE, label="mIoU")
    label = "without the points of classes still to come"
    axes.plot(_floats(results["miou_seen"]), ".--", color=_ORANGE, label=label)
    axes.set_xticks(range(len(results["tasks"])), _task_names(results), rotation=30, ha="right")
    axes.set(ylim=(0, 102), xlabel="after task", ylabel="mIoU (%)")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure


def iou_matrix(results: dict[str, Any]) -> Figure:
    iou = _floats(results["iou"])
    figure = _figure(9, 1.6 + 0.36 * len(iou))
    axes = figure.subplots()
    axes.imshow(iou, cmap="Blues", vmin=0, vmax=100, aspect="auto")
    for (row, column), value in np.ndenumerate(iou):
        if not np.isnan(value):
            color = "white" if value > 55 else "black"
            axes.text(column, row, f"{value:.0f}", ha="center", va="center", color=color)
    axes.set_xticks(range(iou.shape[1]), results["classes"], rotation=30, ha="right")
    axes.set_yticks(range(len(iou)), _task_names(results))
    axes.set(xlabel="IoU (%) of class", ylabel="after task")
    return figure


def forgetting_by_class(results: dict[str, Any]) -> Figure:
    values = _floats(list(results["forgetting"].values()))
    figure = _figure(9, 3.4)
    axes = figure.subplots()
    colors = [_ORANGE if value > 0 else _BLUE for value in values]
    # A class that began near zero can gain thousands of percent, which would flatten the rest.
    bars = axes.bar(range(len(values)), np.nan_to_num(values).clip(-100, 100), color=colors)
    axes.bar_label(bars, ["undefined" if np.isnan(v) else f"{v:.0f}" for v in values], fontsize=8)
    axes.axhline(0, color="black", linewidth=0.8)
    axes.set_xticks(range(len(values)), results["classes"], rotation=30, ha="right")
    axes.set(ylim=(-115, 115), ylabel="IoU lost (%)")
    return figure


def from_above(view: View, table: Sequence[ClassInfo]) -> Figure:
    """Points that are not scored are grey on both sides."""
    truth, predicted = view.truth, view.predicted[-1]
    shown = np.ones(len(truth), bool)
    for number, info in enumerate(table):
        if info.name == "ceiling" and (truth != number).any():
            shown &= truth != number
    points = np.flatnonzero(shown)
    points = points[np.argsort(view.xyz[points, 2], kind="stable")]
    xy = view.xyz[points, :2]
    low, high = np.percentile(xy, (1, 99), axis=0) if len(xy) else np.zeros((2, 2))
    margin = 0.06 * (high - low).max() + 0.1
    low, high = low - margin, high + margin
    aspect = float(np.clip((high - low)[1] / (high - low)[0], 0.4, 1.2))
    figure = _figure(11, 1.4 + 5.2 * aspect)
    size = float(np.clip(6e4 / max(len(xy), 1), 0.6, 12))
    sides = {"truth": truth, "prediction": predicted}
    for axes, (name, labels) in zip(figure.subplots(1, 2, sharey=True), sides.items(), strict=True):
        axes.scatter(*xy.T, s=size, c=colors_of(table, labels[points]) / 255, linewidths=0)
        axes.set(title=name, xlim=(low[0], high[0]), ylim=(low[1], high[1]), xlabel="metres")
        axes.set(aspect="equal", facecolor="#c4c8ce")
    present = np.union1d(truth[points], predicted[points])
    entries = [table[c] if c < len(table) else ("not scored", UNLABELLED_COLOR) for c in present]
    handles = [Patch(color=np.array(color) / 255, label=name) for name, color in entries]
    figure.legend(handles=handles, loc="outside lower center", ncols=7, frameon=False)
    return figure
