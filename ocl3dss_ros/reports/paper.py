"""The paper's own figures, none of which was measured here, and whether a row repeats one."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ..settings import Settings
from .comparison import Row
from .row_names import as_typed
from .runs import Run, result_settings

Figures = tuple[float | None, ...]


class Published(NamedTuple):
    """One row of a table of the paper."""

    table: int
    settings: dict[str, Any]  # Beyond `preset: paper`.
    miou: Figures  # After each of its data set's `after`.
    forgetting: Figures = ()  # Table 7, in the standard order. It may stop before the last class.


class PaperDataset(NamedTuple):
    """The paper's splits and rows for one data set."""

    train_scenes: int
    val_scenes: int
    after: tuple[int, ...]
    rows: tuple[Published, ...]


def _row(
    table: int, strategy: str, *miou: float | None, lost: Figures = (), **own: Any
) -> Published:
    return Published(table, {"strategy": strategy, **own}, miou, lost)


_FT_FORGETTING = (100, 100, 100, 99, 99, 95, 100, 98, *[100] * 11)
_ER_50_FORGETTING = (
    -58, -43, 100, -1467, -116, -282, -18, 67, -75, -367,
    100, -67, -47, -225, 100, -200, -533, 100, -140,
)  # fmt: skip
_LG_CLIP_FORGETTING = (
    30, 52, 95, 79, 96, 96, -1, 92, 95, 62, 5, -884, -142, -115, -9, 46, -200, 42, -1
)  # fmt: skip

_SCANNET = (
    _row(4, "ft", 24.9, 3.9, 2.1, 0.4, lost=_FT_FORGETTING),
    _row(4, "mas", 33.7, 22.6, 10.8, 4.9, lost=(-52, 3, 72, 11, None, 52)),
    _row(4, "lwf", 41.2, 34.1, 17.4, 7.8, lost=(-32, 3)),
    _row(4, "er", 29.6, 30.3, 17.4, 17.0, lost=_ER_50_FORGETTING, memory_size=50),
    _row(4, "er", 42.2, 36.6, 26.8, 35.7, memory_size=200),
    _row(4, "er", 43.6, 36.4, 39.0, 42.1, memory_size=400),
    _row(4, "yang", 40.7, 24.3, 12.1, 7.0, lost=(-0.3, -4, None, None, -0.1)),
    _row(4, "lg_clip", 37.5, 18.5, 10.4, 3.2, lost=_LG_CLIP_FORGETTING),
    _row(4, "joint", None, None, None, 66.4),
    _row(1, "ft", 27.3, 17.4, 9.1, 4.1, augment=True),
    _row(2, "er", 47.1, 41.7, 43.8, 36.1, memory_size=200, dice=True),
    _row(3, "er", 37.0, 29.9, 18.3, 14.1, memory_size=2),
    _row(3, "er", 31.7, 24.8, 18.5, 8.8, memory_size=1),
    _row(3, "er_lg_clip", 30.5, 34.1, 20.7, 8.1, memory_size=1),
    _row(8, "ft", 23.0, 1.6, 0.7, 0.9, dice=True),
    _row(8, "mas", 34.4, 19.2, 8.9, 4.4, dice=True),
    _row(8, "lwf", 31.5, 25.8, 16.3, 7.1, dice=True),
    _row(8, "lg_clip", 25.2, 20.9, 8.6, 5.8, dice=True),
    _row(9, "ft", 1.4, 1.6, 0.4, 0.2, decoder="transformer"),
    _row(9, "mas", 1.4, 1.6, 0.8, 0.4, decoder="transformer"),
    _row(9, "lwf", 34.3, 19.3, 9.3, 4.8, decoder="transformer"),
    _row(9, "er", 40.0, 35.2, 22.9, 11.5, memory_size=50, decoder="transformer"),
    _row(9, "er", 50.9, 36.6, 28.6, 20.9, memory_size=200, decoder="transformer"),
    _row(9, "er", 46.2, 40.3, 33.0, 28.1, memory_size=400, decoder="transformer"),
    _row(9, "lg_clip", 36.1, 20.8, 7.7, 5.2, decoder="transformer"),
)
_S3DIS = (
    _row(5, "ft", 25.1, 16.3, 9.1),
    _row(5, "mas", 29.5, 14.7, 8.6),
    _row(5, "lwf", 30.8, 8.3, 6.4),
    _row(5, "er", 33.2, 17.4, 8.6, memory_size=20),
    _row(5, "er", 33.7, 18.3, 13.7, memory_size=50),
    _row(5, "er", 34.3, 19.4, 16.5, memory_size=100),
    _row(5, "lg_clip", 34.2, 11.6, 4.4),
    _row(5, "joint", None, None, 65.4),
)
_SEMANTICKITTI = (
    _row(6, "ft", 6.4, 4.9, 3.4),
    _row(6, "mas", 7.4, 3.3, 7.1),
    _row(6, "lwf", 41.1, 44.5, 49.1),
    _row(6, "er", 29.0, 33.5, 48.5, memory_size=200),
    _row(6, "er", 29.0, 35.2, 52.5, memory_size=500),
    _row(6, "er", 31.0, 34.4, 52.3, memory_size=1000),
    _row(6, "lg_clip", 3.2, 8.1, 2.2),
    _row(6, "joint", None, None, 67.4),
)

PAPER = {
    "scannet": PaperDataset(1201, 312, (3, 5, 10, 20), _SCANNET),
    "s3dis": PaperDataset(204, 68, (3, 6, 12), _S3DIS),
    "semantickitti": PaperDataset(4541, 4071, (3, 5, 9), _SEMANTICKITTI),
}


# The paper names no seed or machine, and the splits are judged by their scenes.
_NOT_COMPARED = {"seed", "device", "engine", "order", "train_split", "val_split", "score_every"}


class Verdict(NamedTuple):
    """The paper's row that one of ours repeats, or what differs from the nearest."""

    published: Published | None  # Only when nothing differs.
    differences: list[str]


def against_paper(row: Row) -> Verdict:
    """Compare a row's data and settings with the paper's."""
    run = row.runs[0]
    dataset = run.settings["dataset"]
    strategy = run.settings["strategy"]
    if dataset not in PAPER:
        name = run.configuration["dataset"]
        return Verdict(None, [f"dataset is {name} (paper: {', '.join(PAPER)})"])
    differences = list(_data_differences(row))
    if run.pretrained:
        differences.append("the backbone is pre-trained (paper: random weights)")
    if run.variant:
        differences.append(f"the strategy is its former variant {run.variant}")
    candidates = [found for found in PAPER[dataset].rows if found.settings["strategy"] == strategy]
    if not candidates:
        name = run.configuration["strategy"]
        return Verdict(None, [f"the paper has no row for {name} on {dataset}", *differences])
    nearest = min(candidates, key=lambda found: len(_setting_differences(run, found)))
    differences += _setting_differences(run, nearest)
    return Verdict(None if differences else nearest, differences)


def _data_differences(row: Row) -> Iterator[str]:
    run = row.runs[0]
    paper = PAPER[run.settings["dataset"]]
    for split, ours, theirs in (
        ("train", run.scenes.train, paper.train_scenes),
        ("val", run.scenes.val, paper.val_scenes),
    ):
        given = run.settings[f"{split}_split"]
        official = f"scannetv2_{split}.txt"
        if ours != theirs:
            yield f"{split}_split has {ours} scenes (paper: {theirs})"
        # The size of a sequence or an area identifies it, but any list can have that length.
        elif run.settings["dataset"] == "scannet" and given and Path(given).name != official:
            yield f"{split}_split is a list of its own (paper: {official})"
    if others := sorted({each.order for each in row.runs if each.order.lower() != "standard"}):
        yield f"order includes {' and '.join(others)} (paper: standard)"


def _setting_differences(run: Run, published: Published) -> list[str]:
    paper = Settings(preset="paper", dataset=run.settings["dataset"], **published.settings)
    ours = result_settings(run.settings)
    theirs = result_settings(paper.resolved())
    return [
        f"{name} is {as_typed(ours.get(name))} (paper: {as_typed(theirs.get(name))})"
        for name in {**theirs, **ours}
        if name not in _NOT_COMPARED and ours.get(name) != theirs.get(name)
    ]
