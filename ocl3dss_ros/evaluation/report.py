"""report.html: one page that needs no other file."""

from base64 import b64encode
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader
from matplotlib import rc_context
from matplotlib.figure import Figure

from ..classes import ClassInfo
from ..files import replacing
from . import pictures
from .console import figure, title
from .view import View


def write_report(
    path: Path, results: dict[str, Any], view: View, table: Sequence[ClassInfo]
) -> None:
    with rc_context({"text.parse_math": False}):
        figures = {
            "mIoU over tasks": pictures.miou_over_tasks(results),
            "IoU of each class after each task": pictures.iou_matrix(results),
            "Forgetting by class": pictures.forgetting_by_class(results),
            "The last validation scene, from above": pictures.from_above(view, table),
        }
        images = {name: _png(drawn) for name, drawn in figures.items()}
    environment = Environment(loader=PackageLoader(__package__, ""), autoescape=True)
    environment.filters["figure"] = figure
    page = environment.get_template("report.html").render(
        title=title(results), results=results, images=images
    )
    with replacing(path) as partial:
        partial.write_text(page, "utf-8")


def _png(drawn: Figure) -> str:
    buffer = BytesIO()
    drawn.savefig(buffer, format="png", metadata={"Software": None})
    return b64encode(buffer.getvalue()).decode()
