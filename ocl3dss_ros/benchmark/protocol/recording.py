"""A benchmark's stream as a bag: each step on `stream`, followed by its clouds."""

import json
import zlib
from collections.abc import Iterable, Iterator, Mapping
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...errors import InputError
from ...io.bags import messages
from ...io.bags.opening import GROUND_TRUTH, POINTS, STREAM, BenchmarkHeader, read_opening
from ...io.bags.reading import Bag, Message
from ...io.bags.writing import new_bag
from ...io.output_fields import labelled_fields
from ...io.pointcloud2 import column, fields_of, scan_fields, scan_of
from ...settings import DEFAULTS, Group, Settings, names_in
from ...settings.presets import defaults_for
from ...settings.unused import schedules_by_task, unused_by_learner
from .stream import Event, Plan, Step

_LABELS_OF = {"train": "/labels", "validate": GROUND_TRUTH}
_FRAME = "lidar"
_PERIOD_NS = 100_000_000  # Between steps: a lidar's pace, for when the bag is played as a robot's.
_FIXED = names_in(Group.PROTOCOL)
# A replay may change these, as long as that would have made the same stream.
_SHARED = ("dataset", "strategy", "batch_size", "seed")


def record(path: Path, settings: Settings, plan: Plan, events: Iterable[Event]) -> None:
    """Write a stream as a new bag."""
    outline = plan.model_dump(exclude={"recorded"})
    shaping = settings.model_dump(mode="json", include={*_FIXED, *_SHARED})
    opening = BenchmarkHeader(table=plan.table, settings=shaping, plan=outline)
    with new_bag(path) as bag:
        bag.write(STREAM, 0, messages.text(opening.model_dump_json()))
        bag.write_classes(1, plan.table)
        for number, event in enumerate(events, start=1):
            step, scan, labels = event
            time = number * _PERIOD_NS
            entry = {"number": number, "step": step.model_dump(), "crc32": _checksum(event)}
            bag.write(STREAM, time, messages.text(json.dumps(entry)))
            if scan is None or labels is None:
                continue
            header = messages.header(time, _FRAME)
            if step.kind == "train":
                fields = {"label": labels.astype(np.uint32)}
            else:
                fields = labelled_fields(scan, labels, plan.table)
            # A nanosecond apart, since tools keep no order among messages of the same time.
            bag.write(POINTS, time + 1, messages.cloud(header, scan_fields(scan)))
            bag.write(_LABELS_OF[step.kind], time + 2, messages.cloud(header, fields))


class _Start(NamedTuple):
    """A task's first step, and its place in the bag."""

    number: int
    time: int
    step: Step


class RecordedStream:
    """The stream of `dataset: bag`. It holds one event at a time."""

    def __init__(self, settings: Settings) -> None:
        opening = read_opening(settings.data)
        assert settings.data is not None
        self._path = settings.data
        _refuse_changes(settings, opening.settings)
        try:
            fixed = {name: value for name, value in opening.settings.items() if name in _FIXED}
            self.plan = Plan(**{**opening.plan, "recorded": fixed})
        except ValueError:
            raise self._damaged("its plan cannot be read") from None
        self.fingerprint = sha256(opening.model_dump_json().encode()).hexdigest()
        expected = {
            POINTS: self.plan.training_clouds + self.plan.validation_clouds,
            _LABELS_OF["train"]: self.plan.training_clouds,
            _LABELS_OF["validate"]: self.plan.validation_clouds,
        }
        with Bag(self._path) as bag:
            for topic, count in expected.items():
                if bag.count(topic) != count:
                    raise self._damaged(f"{topic} has {bag.count(topic)} of its {count} clouds")
            if _needs_task_lengths(settings) and self._find_start(bag, 0).step.clouds is None:
                raise InputError(
                    f"learning_rate_schedule: {settings.learning_rate_schedule} needs each task's "
                    f"length, which the older recording {self._path} lacks: "
                    "record it again, or choose constant"
                )

    def events(self, first_task: int = 0) -> Iterator[Event]:
        """The events from that task's `start` step on."""
        if first_task >= len(self.plan.tasks):
            return
        with Bag(self._path) as bag:
            number, start, _ = self._find_start(bag, first_task)
            rest = bag.messages(STREAM, POINTS, *_LABELS_OF.values(), start=start)
            for message in rest:
                event = self._event(number, message, rest)
                yield event
                number += 1
                if (event.step.kind, event.step.task) == ("score", len(self.plan.tasks) - 1):
                    return
        raise self._damaged(f"it ends before step {number}")

    def _find_start(self, bag: Bag, task: int) -> _Start:
        steps = islice(bag.messages(STREAM), 1, None)  # They follow the opening.
        for number, message in enumerate(steps, start=1):
            step, _ = self._entry(number, message)
            if step.task == task:
                return _Start(number, message.time, step)
        raise self._damaged(f"it ends before task {task + 1}")

    def _entry(self, number: int, message: Message) -> tuple[Step, Any]:
        try:
            entry = json.loads(message.content.data if message.topic == STREAM else "")
            if entry["number"] == number:
                return Step(**entry["step"]), entry["crc32"]
        except (ValueError, KeyError, TypeError):
            pass
        raise self._damaged(f"step {number} is missing")

    def _event(self, number: int, message: Message, rest: Iterator[Message]) -> Event:
        step, checksum = self._entry(number, message)
        event = Event(step)
        if step.kind in _LABELS_OF:
            clouds = {found.topic: found.content for found in islice(rest, 2)}
            try:
                scan = scan_of(fields_of(clouds[POINTS]))
                labels = column(fields_of(clouds[_LABELS_OF[step.kind]]), "label")
            except (KeyError, InputError):
                raise self._damaged(f"step {number} lacks its clouds") from None
            event = Event(step, scan, labels.astype(np.uint16))
        if _checksum(event) != checksum:
            raise self._damaged(f"step {number} has changed")
        return event

    def _damaged(self, fault: str) -> InputError:
        return InputError(f"data: {self._path} is damaged ({fault}): copy or record it again")


def _needs_task_lengths(settings: Settings) -> bool:
    return (
        settings.learning_rate_schedule != "constant"
        and schedules_by_task(settings.strategy)
        and "learning_rate_schedule" not in unused_by_learner(dict(settings))
    )


def _checksum(event: Event) -> int:
    """An event's CRC-32. MCAP's own checksums are optional, and rosbags writes none."""
    step, scan, labels = event
    checksum = zlib.crc32(repr((step.kind, step.task, step.classes, step.domain)).encode())
    if scan is not None and labels is not None:
        for values in (scan.xyz, scan.intensity, scan.rgb, labels.astype(np.uint16)):
            if values is not None:
                checksum = zlib.crc32(values.tobytes(), checksum)
    return checksum


def _refuse_changes(settings: Settings, recorded: Mapping[str, Any]) -> None:
    """Refuse what a replay would ignore, or would run differently from a direct run."""

    def refuse(name: str, remedy: str) -> None:
        value = recorded.get(name)
        was = f"without {name}" if value is None else f"with {name} {value}"
        raise InputError(f"{name}: {settings.data} was recorded {was}: {remedy}")

    for name in _FIXED:
        if getattr(settings, name) not in (DEFAULTS[name], recorded.get(name)):
            refuse(name, "leave it out, or record again with it")
    strategies = {settings.strategy, recorded.get("strategy")}
    counts_passes = not recorded.get("epochs")
    if len(strategies) > 1 and "joint" in strategies:
        refuse("strategy", "joint has a stream of its own, so record again for this strategy")
    offline = counts_passes and recorded.get("first_task_classes")
    if len(strategies) > 1 and "analytic" in strategies and offline:
        refuse("strategy", "that set the passes of its first task, so record it with epochs")
    other_batch_size = settings.batch_size != recorded.get("batch_size")
    if "joint" in strategies and counts_passes and other_batch_size:
        refuse("batch_size", "that set joint's passes, so give the same, or record it with epochs")
    model = {"strategy": settings.strategy, "backbone": settings.backbone}
    size_for_bag = defaults_for({**model, "dataset": "bag"})["voxel_size"]
    size = defaults_for({**model, "dataset": recorded.get("dataset")})["voxel_size"]
    if settings.voxel_size == size_for_bag and size_for_bag != size:
        raise InputError(
            f"voxel_size: {settings.data} was recorded indoors, from {recorded['dataset']}, and "
            f"{settings.voxel_size} is the default for outdoors: give {size}, as a direct run has"
        )
