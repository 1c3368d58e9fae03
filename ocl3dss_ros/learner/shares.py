"""One robot's share of a model: what it has taught, and its edits of what others have."""

import time
from collections.abc import Collection, Mapping

from ..errors import InputError, suggestion
from ..methods.analytic.memory import Source
from .journal import ABSENT, Edit, Journal, prevailing


def take_out(
    robots: Collection[str], journal: Journal, sources: Mapping[str, Source], by: str
) -> None:
    """Take these robots' shares back. That is an edit, so no later merge brings them again."""
    known = sorted({edit.robot for edit in journal.edits.values()} - {""})
    for robot in sorted(set(robots).difference(known)):
        hint = suggestion(robot, known) if known else "they name none"
        raise InputError(f"without: no robot '{robot}' has taught these models: {hint}")
    now = time.time()
    for key in [*journal.keys()] if robots else ():
        subject, field = key
        made = journal.first(key)
        assert made
        maker = sources[subject].robot if subject in sources else made.robot
        if field == "class" and maker in robots:
            value = None
        elif edits := _of_others(journal.latest(key), robots, journal):
            value = prevailing(edits).value
        elif field in ("is_free", "cost", "descriptions"):
            value = ABSENT[field]
        else:  # Others may have taught a class that the robot made.
            value = made.value
        if value != journal.value(key):
            journal.write(key, value, by, now)


def _of_others(edits: list[Edit], robots: Collection[str], journal: Journal) -> list[Edit]:
    """The edits, with those that they replaced in place of these robots' own."""
    others = []
    waiting = {edit.uid for edit in edits}
    while waiting:
        edit = journal.edits[waiting.pop()]
        if edit.robot in robots:
            waiting.update(edit.replaces)
        else:
            others.append(edit)
    return others
