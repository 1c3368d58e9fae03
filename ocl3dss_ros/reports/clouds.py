"""The validation clouds that the page can turn, packed to keep it small."""

import hashlib
import zlib
from base64 import b64encode
from collections.abc import Sequence
from typing import Any
from zipfile import BadZipFile

import numpy as np

from ..core.scan import Array
from ..errors import InputError
from .charts import escape
from .comparison import Comparison
from .runs import Run

_MAX_BYTES = 3_000_000


def pack_clouds(comparisons: Sequence[Comparison]) -> dict[str, Any]:
    """A view of one run of each row, the best rows first, for as many as the budget holds."""
    candidates = []
    for number, comparison in enumerate(comparisons, 1):
        rows = comparison.rows_with(comparison.has_open)
        ranked = sorted(rows, key=lambda row: -row.final.mean if row.final else 0)
        prefix = f"{number}. {comparison.title}: " if len(comparisons) > 1 else ""
        candidates += [(rank, prefix + row.name, row.runs) for rank, row in enumerate(ranked)]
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


def _view(name: str, run: Run) -> tuple[dict[str, Any], dict[str, str]]:
    path = run.folder / "view.npz"
    try:
        with path.open("rb") as file, np.load(file) as stored:
            xyz = stored["xyz"]
            names = stored["names"].tolist()
            colors = stored["colors"].tolist()
            packed = {
                # Centred, since a GPU draws in float32 and map coordinates run to millions.
                "xyz": _packed((xyz - np.median(xyz, axis=0) if len(xyz) else xyz).astype("<f4")),
                "truth": _packed(stored["truth"].astype("<u2")),
                "predicted": _packed(stored["predicted"].astype("<u2")),
            }
    except (OSError, ValueError, KeyError, EOFError, BadZipFile, zlib.error):
        raise InputError(f"{path} is damaged: delete it to compare the run without it") from None
    # Runs on one scene share its points and its truth.
    keys = {part: hashlib.sha256(text.encode()).hexdigest()[:16] for part, text in packed.items()}
    view = {
        **keys,
        "name": f"{name} (order {run.order}, seed {run.seed})",
        "tasks": [task.name for task in run.tasks],
        "names": list(map(escape, names)),
        "colors": [f"rgb({red},{green},{blue})" for red, green, blue in colors],
    }
    return view, {keys[part]: text for part, text in packed.items()}


def _packed(array: Array) -> str:
    return b64encode(zlib.compress(array.tobytes())).decode()
