"""Whether a row repeats one of the paper's, and if not, what differs."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ...settings import Settings
from .comparison import Row
from .naming import spelled
from .published import PAPER, Published
from .runs import Run, essential

# The paper names no seed or machine, and the splits are judged by their scenes.
_OPEN = {"seed", "device", "engine", "order", "train_split", "val_split"}


class Verdict(NamedTuple):
    published: Published | None
    """Only when nothing differs."""
    differences: list[str]


def against_paper(row: Row) -> Verdict:
    run = row.runs[0]
    dataset, strategy = run.settings["dataset"], run.settings["strategy"]
    if dataset not in PAPER:
        name = run.configuration["dataset"]
        return Verdict(None, [f"dataset is {name} (paper: {', '.join(PAPER)})"])
    differences = list(_of_the_data(row))
    candidates = [found for found in PAPER[dataset].rows if found.settings["strategy"] == strategy]
    if not candidates:
        name = run.configuration["strategy"]
        return Verdict(None, [f"the paper has no row for {name} on {dataset}", *differences])
    nearest = min(candidates, key=lambda found: len(_of_the_settings(run, found)))
    differences += _of_the_settings(run, nearest)
    return Verdict(None if differences else nearest, differences)


def _of_the_data(row: Row) -> Iterator[str]:
    run = row.runs[0]
    paper = PAPER[run.settings["dataset"]]
    for split, ours, theirs in (
        ("train", run.scenes.train, paper.train_scenes),
        ("val", run.scenes.val, paper.val_scenes),
    ):
        given, official = run.settings[f"{split}_split"], f"scannetv2_{split}.txt"
        if ours != theirs:
            yield f"{split}_split has {ours} scenes (paper: {theirs})"
        # The size of a sequence or an area identifies it, but any list can have that length.
        elif run.settings["dataset"] == "scannet" and given and Path(given).name != official:
            yield f"{split}_split is a list of its own (paper: {official})"
    if others := sorted({r.repeat[0] for r in row.runs if r.repeat[0].lower() != "standard"}):
        yield f"order includes {' and '.join(others)} (paper: standard)"


def _of_the_settings(run: Run, published: Published) -> list[str]:
    paper = Settings(preset="paper", dataset=run.settings["dataset"], **published.settings)
    ours, theirs = essential(run.settings), essential(paper.resolved())
    return [
        f"{name} is {spelled(ours.get(name))} (paper: {spelled(theirs.get(name))})"
        for name in {**theirs, **ours}
        if name not in _OPEN and ours.get(name) != theirs.get(name)
    ]
