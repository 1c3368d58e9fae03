"""From a click in RViz, or on a page, to the learner."""

from collections.abc import Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..core.classes import find_class
from ..core.scan import Array, Scan
from ..errors import InputError
from ..learner import Learner
from ..learner.checks import checked_position
from ..learner.clicks import Position
from ..learner.editing import describe_last_click, teach_box
from .clicked import find_clicked, nearest_point
from .cloud import Cloud, Upright
from .held import HeldClouds
from .notes import ClickNote
from .pipeline import Pipeline, Segmented
from .transforms import frame_of, transformed


class Click(NamedTuple):
    """A position that was clicked on the held clouds, or else the recent ones, with its class."""

    name: str | None
    position: tuple[float, float, float]
    frame: str | None = None  # The position's frame, where that may differ from the cloud's.
    stamp: int = 0


class Selection(NamedTuple):
    """Valid points of a cloud that was shown, with their class: one for a click, or a box's."""

    name: str | None
    cloud: Cloud
    upright: Upright
    points: Array
    stop: Any = None  # As a ClickNote has it.


class Clicking:
    """Teaches clicks, each with its note. Only `saw` may be called off the learning thread."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._shown: WeakKeyDictionary[Scan, Array] = WeakKeyDictionary()

    def saw(self, result: Segmented) -> None:
        """Keep the labels that a person is shown, so that a click knows if they were right."""
        self._shown[result.cloud.scan] = result.prediction.labels

    def teach_at(
        self,
        learner: Learner,
        click: Click,
        lidars: Sequence[Sequence[Cloud]],
        held: HeldClouds | None,
    ) -> None:
        def pose_in(cloud: Cloud) -> Array:
            frame = cloud.frame if click.frame is None else frame_of(click.frame)
            if held and (pose := held.pose_in(cloud, frame)) is not None:
                return pose
            return self._pipeline.frames.pose_in(cloud, frame, "set RViz's Fixed Frame to")

        position = checked_position(click.position)
        cloud, place = find_clicked(lidars, np.array(position), click.stamp, pose_in)
        points = np.array([nearest_point(cloud.scan.xyz, cloud.scan.valid, place)[0]])
        upright = self._pipeline.mounting.upright(cloud)
        self._teach(learner, Selection(click.name, cloud, upright, points), place, position)

    def teach(self, learner: Learner, selection: Selection) -> None:
        place = np.median(selection.cloud.scan.xyz[selection.points].astype(np.float64), axis=0)
        self._teach(learner, selection, place, checked_position(place))

    def _teach(self, learner: Learner, chosen: Selection, place: Array, listed: Position) -> None:
        """`place` is in the cloud's frame, and `listed` in the click's own."""
        (_, cloud, (scan, rotation), points, stop), name = chosen, chosen_name(chosen.name)
        labels, shown = self._shown.get(cloud.scan), None
        if labels is not None and find_class(learner.classes, name) in learner.learned:
            shown = int(np.bincount(labels[points]).argmax())
        located = self._pipeline.locate(cloud)
        note = ClickNote.of(cloud, located, place, len(points), shown, stop)
        if len(points) > 1:
            teach_box(learner, scan, points, name)
        else:
            learner.teach(scan, transformed(rotation, place), name)
        # Not rotated back when it is listed, because `up` may be another by then.
        describe_last_click(learner, listed, note._asdict())


def chosen_name(name: str | None) -> str:
    """The name, which must be given."""
    if not name:
        raise InputError("no class is chosen: set the parameter teach_class")
    return name
