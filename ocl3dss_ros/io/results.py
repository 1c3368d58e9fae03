"""Reads and writes a benchmark's results.json."""

import json
from pathlib import Path
from typing import Any

from ..errors import InputError
from .files import replacing
from .migrations import upgrade_results

FORMAT_VERSION = 1
# The formats of the view.npz beside it. In the open one, OTHER is the answer background.
CLOSED_VIEW = 1
OPEN_VIEW = 2


def write_results(folder: Path, results: dict[str, Any]) -> None:
    """Write a run's results.json."""
    with replacing(folder / "results.json") as partial:
        partial.write_text(json.dumps(results, allow_nan=False) + "\n", "utf-8")


def read_results(folder: Path) -> dict[str, Any]:
    """Read a run's results.json, of this version or an older one."""
    path = folder / "results.json"
    try:
        results = json.loads(path.read_bytes())
        if results["format_version"] <= FORMAT_VERSION:
            return upgrade_results(results)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}: give a finished run") from None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is damaged or is not a run's results: run it again") from None
    raise InputError(f"{path} has format {results['format_version']}: upgrade ocl3dss_ros")
