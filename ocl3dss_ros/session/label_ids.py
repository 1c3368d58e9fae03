"""Keeps the ids of a live node's own classes out of the way of those that its labels bring."""

from collections.abc import Callable
from dataclasses import replace

from ..core.scan import Labels, Scan, class_ids_in
from ..learner import Learner

_FIRST_OWN_ID = 1000  # Above those of label images, and of the usual data sets.


def mind_numbered_classes(learner: Learner) -> None:
    """A class such as `class 7` shows a source of labels, which may bring more ids."""
    if any(entry.name == f"class {n}" for n, entry in learner.snapshot().table.of_id.items()):
        _make_room(learner)


def learn_from_stream(
    learner: Learner, scan: Scan, labels: Labels, warn: Callable[[str], object]
) -> None:
    """Learn a message of labels, whose source may number its classes without asking the node."""
    before = learner.snapshot().table.of_id
    ids = class_ids_in(labels)
    learner.learn(scan, labels)
    if any(number not in before or before[number].origin == "labels" for number in ids):
        _make_room(learner)
    for entry in (before[number] for number in ids if number in before):
        if entry.origin == "clicks" and not entry.has_scans:
            warn(
                f"labels with the id {entry.id} now teach {entry.name}, which clicks made: if they "
                "mean another class, forget it, and name the labels' ids in classes"
            )


def _make_room(learner: Learner) -> None:
    if learner.snapshot().table.is_open:
        learner.edit_classes(lambda table: replace(table, first_new_id=_FIRST_OWN_ID))
