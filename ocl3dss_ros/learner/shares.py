"""One robot's share of a model: what it has taught, and its edits of what others have."""

import time
from collections.abc import Mapping

from ..errors import InputError, suggestion
from ..methods.analytic.memory import Source
from .journal import ABSENT, WITHOUT, Edit, Journal, Key, prevailing


def take_out(robot: str, journal: Journal, sources: Mapping[str, Source]) -> None:
    """Take a robot's share back. That is an edit, so no later merge brings it again."""
    known = journal.robots()
    if robot not in known:
        hint = suggestion(robot, known) if known else "they name none"
        raise InputError(f"without: no robot '{robot}' has taught these models: {hint}")
    now = time.time()
    makers = (edit.robot for edit in journal.edits.values())
    earlier = {name.removeprefix(WITHOUT) for name in makers if name.startswith(WITHOUT)}
    for key in [*journal.keys()]:
        subject, field = key
        made = journal.first(key)
        assert made
        maker = sources[subject].robot if subject in sources else made.robot
        if field == "class" and maker == robot:
            value = None
        elif not _has_a_say(robot, earlier, key, journal):
            continue
        elif field == "class" and maker in earlier and not journal.value(key):
            value = None
        elif edits := _latest_without({robot, *earlier}, key, journal):
            value = prevailing(edits).value
        elif field in ("is_free", "cost", "descriptions"):
            value = ABSENT[field]
        else:  # Others may have taught a class that the robot made.
            value = made.value
        if value != journal.value(key):
            journal.write(key, value, WITHOUT + robot, now)
    # So that taking out another robot falls back on none of this one's edits.
    journal.write((WITHOUT + robot, "is_listed"), True, WITHOUT + robot, now)


def _has_a_say(robot: str, earlier: set[str], key: Key, journal: Journal) -> bool:
    """Whether an edit of that robot holds, once those that were taken out earlier are left out."""
    return any(edit.robot == robot for edit in _latest_without(earlier - {robot}, key, journal))


def _latest_without(robots: set[str], key: Key, journal: Journal) -> list[Edit]:
    """The latest edits, with those that they replaced in place of these robots'."""
    edits = []
    waiting = {edit.uid for edit in journal.latest(key)}
    while waiting:
        edit = journal.edits[waiting.pop()]
        if edit.robot in robots or edit.robot.startswith(WITHOUT):
            waiting.update(edit.replaces)
        else:
            edits.append(edit)
    return edits
