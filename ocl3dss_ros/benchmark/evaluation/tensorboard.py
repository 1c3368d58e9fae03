"""A run's scores as TensorBoard logs."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ...errors import InputError

_OPEN = "Open score: unknown is a possible answer."
_CLOSED = "Closed score, as in the paper: every point gets a learned class."


def require_tensorboard() -> None:
    """Raise InputError if TensorBoard is not installed."""
    if find_spec("tensorboard") is None:
        raise InputError(
            "tensorboard: it is not installed: install the extra, "
            "with pip install '.[tensorboard]' in the checkout"
        )


def log_scores(folder: Path, scores: dict[str, Any]) -> None:
    """Add the scores of the task that has just ended."""
    from tensorboard.summary import Writer

    writer = Writer(str(folder))
    tasks = len(scores["miou"])

    def log(values: dict[str, Any], description: str, step: int = tasks) -> None:
        for tag, value in values.items():
            if value is not None:
                writer.add_scalar(tag, value, step, description=description)

    def by_class(prefix: str, key: str) -> dict[str, Any]:
        pairs = zip(scores["classes"], scores[key][-1], strict=True)
        return {f"{prefix}/{name}": iou for name, iou in pairs}

    # TensorBoard sorts its tags, so a digit puts the open scores first.
    log({"1_open/miou": scores["miou_open"][-1], **by_class("1_open_iou", "iou_open")}, _OPEN)
    log({f"1_open/{name}": value for name, value in scores["metrics_open"].items()}, _OPEN)
    if anytime := scores.get("anytime"):
        for index, clouds in enumerate(anytime["clouds"]):
            if anytime["task"][index] == tasks - 1:
                names = ("average_accuracy", "worst_case_accuracy")
                values = {f"1_open_anytime/{name}": anytime[name][index] for name in names}
                log(values, _OPEN, clouds)
    log({name: scores[name][-1] for name in ("miou", "miou_seen")}, _CLOSED)
    log(by_class("iou", "iou"), _CLOSED)
    writer.close()
