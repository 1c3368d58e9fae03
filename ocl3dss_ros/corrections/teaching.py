"""A click or a mark, as the learner gets it: with the correction that it makes."""

import numpy as np

from ..core.classes import require_name
from ..core.scan import Array, Position, checked_position
from ..core.set_by import SetBy
from ..geometry.rigid import transformed
from ..learner.clicks import ClickRecord
from ..learner.learner import Learner
from ..methods.method import State
from ..result import Result
from .chosen import ChosenPoints
from .corrector import Corrector
from .selection import Selection, nearby, views_of
from .shapes import new_correction
from .spreading import spread
from .surroundings import Surroundings, nearest_point


def teach_click(
    learner: Learner,
    corrector: Corrector,
    result: Result,
    place: Array,
    name: str,
    listed: Position,
    note: State | None,
) -> ClickRecord:
    """Learn a click at `place` in the sensor's axes.

    On an object, it teaches that object from the views that its track has had.
    """
    require_name(name)
    cloud = result.segmented.cloud
    found = result.found
    size = learner.settings.voxel_size
    entry = learner.snapshot().table.find(name)
    class_id = entry.id if entry else None
    levelled = transformed(cloud.rotation, cloud.deskewed(place))
    clicked, _ = nearest_point(cloud.scan.xyz, cloud.scan.valid, levelled)
    scan, _ = nearby(cloud.scan, np.array([clicked]), size)
    views = [(scan, learner.points_at(scan, levelled))]
    is_rival = (result.set_by >= SetBy.CARRIED_MARK) & (result.set_by < SetBy.CHECKED)
    is_rival &= result.labels != class_id
    is_rival[clicked] = False
    whole = found.views_of(int(found.instance[clicked])) if found else []
    if whole and not is_rival[whole[0][1]].any():  # Otherwise the person sees two things in it.
        views = whole
        around = Surroundings.of(cloud.scan, whole[0][1], size, middle=clicked)
        is_inside = np.isin(around.points, whole[0][1])
    else:
        around = Surroundings.of(cloud.scan, np.array([clicked]), size)
        is_inside = spread(result, around, is_rival, class_id, learner.learned, size)
    is_inside[around.points.searchsorted(clicked)] = True
    parts = [ChosenPoints(result, around.points[is_inside])]
    pose = corrector.pose_of(cloud.source.key)
    correction = new_correction(cloud, pose, around, is_inside, parts, clicked, size)
    return learner.teach_points(*views[0], name, listed, note, views[1:], correction)


def teach_mark(
    learner: Learner,
    corrector: Corrector,
    selection: Selection,
    name: str,
    note: State | None = None,
) -> ClickRecord:
    """Learn a mark. It is listed as a click at its middle."""
    require_name(name)
    size = learner.settings.voxel_size
    cloud = selection.cloud
    correction = selection.correction(corrector.pose_of(cloud.source.key), size)
    position = checked_position(transformed(cloud.rotation.T, correction.place))
    first, *others = views_of(selection.parts, size)
    return learner.teach_points(*first, name, position, note, others, correction)
