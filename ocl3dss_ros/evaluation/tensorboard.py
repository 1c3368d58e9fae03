"""Scores for TensorBoard."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..errors import InputError


def require_tensorboard() -> None:
    if find_spec("tensorboard") is None:
        raise InputError(
            "tensorboard: it is not installed: install the extra, "
            "with pip install '.[tensorboard]' in the checkout"
        )


def log_scores(folder: Path, scores: dict[str, Any]) -> None:
    from tensorboard.summary import Writer

    values = {
        f"iou/{name}": iou for name, iou in zip(scores["classes"], scores["iou"][-1], strict=True)
    }
    values.update(miou=scores["miou"][-1], miou_seen=scores["miou_seen"][-1])
    writer = Writer(str(folder))
    for tag, value in values.items():
        if value is not None:
            writer.add_scalar(tag, value, len(scores["miou"]))
    writer.close()
