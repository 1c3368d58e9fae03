"""The validation clouds that the page can turn, packed to keep it small."""

import hashlib
import zlib
from base64 import b64encode
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from zipfile import BadZipFile

import numpy as np

from ..core.scan import Array
from ..errors import InputError
from ..io.results import CLOSED_VIEW, OPEN_VIEW
from .charts import escape
from .comparison import Comparison, spread
from .exports import as_text
from .runs import Run

_MAX_BYTES = 3_000_000
_COMPRESSION_LEVEL = 3  # Every run's scene is packed, and zlib's default is slow on noisy labels.


def pack_clouds(comparisons: Sequence[Comparison]) -> dict[str, Any]:
    """A view of one run of each row, the best rows first, for as many as the budget holds."""
    candidates = []
    for number, comparison in enumerate(comparisons, 1):
        prefix = f"{number}. {comparison.title}: " if len(comparisons) > 1 else ""
        ranked = enumerate(comparison.rows)
        candidates += [(rank, prefix + row.name, row.runs) for rank, row in ranked]
    views: list[dict[str, Any]] = []
    arrays: dict[str, str] = {}
    for _, name, runs in sorted(candidates, key=lambda candidate: candidate[0]):
        if viewable := [run for run in runs if (run.folder / "view.npz").exists()]:
            view, own = _view(name, viewable[0])
            if views and sum(map(len, {**arrays, **own}.values())) > _MAX_BYTES:
                break
            views.append(view)
            arrays.update(own)
    return {"views": views, "arrays": arrays, "rows": len(candidates)}


def has_closed_view(run: Run) -> bool:
    """Whether the run stored a scene with closed answers only."""
    if not (run.folder / "view.npz").exists():
        return False
    with _stored_view(run) as stored:
        return bool(stored["format_version"] == CLOSED_VIEW)


@contextmanager
def _stored_view(run: Run) -> Iterator[Any]:
    path = run.folder / "view.npz"
    try:
        with path.open("rb") as file, np.load(file) as stored:
            version = int(stored["format_version"])
            if version <= OPEN_VIEW:
                yield stored
                return
    except (OSError, ValueError, KeyError, EOFError, BadZipFile, zlib.error):
        raise InputError(f"{path} is damaged: delete it to compare the run without it") from None
    raise InputError(f"{path} has format {version}: upgrade ocl3dss_ros")


def _view(name: str, run: Run) -> tuple[dict[str, Any], dict[str, str]]:
    with _stored_view(run) as stored:
        is_open = bool(stored["format_version"] == OPEN_VIEW)
        names = stored["names"].tolist()
        colors = stored["colors"].tolist()
        packed = packed_cloud(stored["xyz"], stored["truth"], stored["predicted"])
    # Runs on one scene share its points and its truth.
    keys = {part: hashlib.sha256(text.encode()).hexdigest()[:16] for part, text in packed.items()}
    mious = [spread([miou]) for miou in run.scores(is_open).miou]
    view = {
        **keys,
        "name": f"{name} ({run.label})",
        "tasks": [task.name for task in run.tasks],
        "names": list(map(escape, names)),
        "colors": [f"rgb({red},{green},{blue})" for red, green, blue in colors],
        "isOpen": is_open,
        "mious": [as_text(miou) if miou else "undefined" for miou in mious],
        "firstTasks": [_first_task(run, name) for name in names],
    }
    return view, {keys[part]: text for part, text in packed.items()}


def _first_task(run: Run, name: str) -> int:
    """The task that brings a class, counted from 0. It is past the last if none does."""
    bringing = (number for number, task in enumerate(run.tasks) if name in task.classes)
    return next(bringing, len(run.tasks))


def packed_cloud(xyz: Array, truth: Array, predicted: Array) -> dict[str, str]:
    """The arrays as text, which page.js unpacks."""
    # A GPU draws in float32, and map coordinates run to millions.
    centred = xyz - np.median(xyz, axis=0) if len(xyz) else xyz
    return {
        "xyz": _packed(centred.astype("<f4")),
        "truth": _packed(truth.astype("<u2")),
        "predicted": _packed(predicted.astype("<u2")),
    }


def _packed(array: Array) -> str:
    return b64encode(zlib.compress(array.tobytes(), _COMPRESSION_LEVEL)).decode()
