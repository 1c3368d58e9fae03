"""A data set as a stream of tasks (the paper's sections 3.3 and 4, and the older protocols).

A draw of scenes depends only on the seed and the task's key.
"""

from collections.abc import Iterator, Sequence
from hashlib import sha256
from typing import Literal, NamedTuple

import numpy as np

from ...core.classes import ClassInfo, class_id
from ...core.scan import OTHER, UNANNOTATED, UNLABELLED, Array, keep_points
from ...core.seeds import keyed_rng
from ...datasets import Dataset, Scene
from ...datasets.splits import evenly
from ...errors import InputError, suggestion
from ...settings import Settings, comma_list
from ...settings.names import BUILT_IN
from .stream import BEFORE_TRAINING, Event, Plan, Step, Task

_HELD_OUT_SHARE = 0.2  # Of each domain's scenes.


class Draw(NamedTuple):
    """A training scene, with the task that labels it. Blur may move it into another task."""

    scene: Scene
    task: int
    key: tuple[int, int]


class Schedule:
    """The stream of a data set. It reads each scene only when its turn comes."""

    def __init__(self, settings: Settings, dataset: Dataset) -> None:
        self._settings = settings
        self._dataset = dataset
        self._counts = dataset.point_counts(dataset.train)
        self._order = _class_order(settings.order, dataset.classes, self._counts.sum(axis=0))
        domains = settings.scenario == "domain"
        self._tasks, scenes, held_out = self._by_domain() if domains else self._by_class()
        self._held_out = [evenly(group, settings.val_scenes) for group in held_out]
        scored = np.concatenate([dataset.point_counts(part) for part in self._held_out])
        if not scored[:, self._order].any():
            raise InputError("val_split: no point in it has one of the classes: choose another")
        # A synthetic world follows from the settings, though processors may round it differently.
        counts = np.concatenate([self._counts, scored]).astype("<i8")
        self.fingerprint = "" if dataset.synthetic else sha256(counts.tobytes()).hexdigest()
        draws = [
            [Draw(scene, task, (self._key(task), place)) for place, scene in enumerate(drawn)]
            for task, drawn in enumerate(scenes)
        ]
        self.draws = _blurred(draws, settings.blur, settings.seed)
        within = [task for task in range(len(self._tasks)) for _ in self._pauses(task)]
        if settings.score_every and not within:
            raise InputError(
                f"score_every: no task has more than {max(map(len, self.draws))} clouds, so "
                f"{settings.score_every} would score within none: give fewer, or leave it out"
            )
        rounds = [*range(BEFORE_TRAINING if domains else 0, len(self._tasks)), *within]
        passes = sum(len(self._choices(task)) for task in rounds)
        self.plan = Plan(
            table=tuple(dataset.classes),
            order=self._order,
            tasks=tuple(self._tasks),
            domains=domains,
            synthetic=dataset.synthetic,
            training_clouds=sum(map(len, self.draws)),
            validation_clouds=sum(map(len, self._held_out)) * passes,
            scenes={"train": len(dataset.train), "val": sum(map(len, held_out))},
            statistics={
                info.name: {"points": int(points.sum()), "scenes": int(np.count_nonzero(points))}
                for info, points in zip(dataset.classes, self._counts.T, strict=True)
            },
        )
        # Beside its clouds, a task has a start and a finish, and a round has an end.
        clouds = self.plan.training_clouds + self.plan.validation_clouds
        self.length = clouds + 2 * len(self._tasks) + len(rounds)

    def events(self, first_task: int = 0) -> Iterator[Event]:
        for number, task in enumerate(self._tasks[first_task:], first_task):
            clouds = len(self.draws[number])
            yield Event(Step(kind="start", task=number, classes=task.classes, clouds=clouds))
            if self.plan.domains and number == 0:
                yield from self._scoring(BEFORE_TRAINING)
            for learned, draw in enumerate(self.draws[number], start=1):
                yield self.training(draw, number)
                if learned in self._pauses(number):
                    yield from self._scoring(number, "score_within")
            yield Event(Step(kind="finish", task=number))
            yield from self._scoring(number)

    def training(self, draw: Draw, task: int) -> Event:
        scan, truth = self._dataset.read(draw.scene)
        classes = self._tasks[draw.task].classes
        if self._settings.scenario == "disjoint":
            later = [number for number in self._order if number not in self._seen(draw.task)]
            kept = ~np.isin(truth, later)
            scan = scan[kept]
            truth = truth[kept]
        labels = np.where(np.isin(truth, classes), truth, OTHER).astype(np.uint16)
        labels[~scan.valid] = UNLABELLED
        # A plug-in marks points only if it wants this.
        if self._settings.ignore_unannotated or self._settings.dataset not in BUILT_IN["dataset"]:
            labels[truth == UNANNOTATED] = UNLABELLED
        if self._settings.label_points:
            rng = keyed_rng(self._settings.seed, "label points", *draw.key)
            labels = keep_points(labels, self._settings.label_points, rng)
        return Event(Step(kind="train", task=task, classes=classes), scan, labels)

    def _pauses(self, task: int) -> range:
        """After how many of its clouds a task is scored, besides at its end."""
        every = self._settings.score_every
        return range(every, len(self.draws[task]), every) if every else range(0)

    def _scoring(
        self, task: int, end: Literal["score", "score_within"] = "score"
    ) -> Iterator[Event]:
        for domain, scenes in enumerate(self._held_out):
            for scene in scenes:
                scan, truth = self._dataset.read(scene)
                for choices in self._choices(task):
                    scored = choices if self._settings.scenario == "task" else self._order
                    labels = np.where(np.isin(truth, scored) & scan.valid, truth, UNLABELLED)
                    step = Step(kind="validate", task=task, classes=choices, domain=domain)
                    yield Event(step, scan, labels.astype(np.uint16))
        yield Event(Step(kind=end, task=task))

    def _choices(self, task: int) -> list[tuple[int, ...]]:
        """The sets of classes that each validation scene is segmented into after a task."""
        if self._settings.scenario == "task":
            return [earlier.classes for earlier in self._tasks[: task + 1]]
        return [self._seen(max(task, 0))]

    def _seen(self, task: int) -> tuple[int, ...]:
        ids = [number for done in self._tasks[: task + 1] for number in done.classes]
        return tuple(dict.fromkeys(ids))

    def _key(self, task: int) -> int:
        """A task's random key: a class gets the same scenes and labels in any order."""
        return task if self._settings.scenario == "domain" else min(self._tasks[task].classes)

    def _by_class(self) -> tuple[list[Task], list[list[Scene]], list[Sequence[Scene]]]:
        """The tasks, each one's training scenes, and the validation scenes."""
        settings = self._settings
        present = self._counts > 0
        count = settings.scenes_per_task or int(present[:, self._order].sum(axis=0).max())
        tasks = []
        scenes = []
        for number, group in enumerate(_class_groups(settings, self._order)[: settings.tasks]):
            self._require_scenes(group)
            if settings.scenario == "task" and len(group) == 1:
                raise InputError(
                    f"scenario: task would end on a task of one class, which naming the task "
                    f"gives away: choose classes_per_task to divide the {len(self._order)} classes"
                )
            found = np.flatnonzero(present[:, group].any(axis=1))
            pool = [self._dataset.train[int(index)] for index in found]
            # An epoch is a pass over all of the task's scenes.
            offline = number == 0 and settings.epochs
            size = settings.scenes_per_task or (len(pool) if offline else count)
            names = ", ".join(self._dataset.classes[member].name for member in group)
            tasks.append(Task(name=names, classes=group))
            drawn = []
            for epoch in range(self._passes(number, group)):
                drawn += _one_pass(pool, size, settings.seed, min(group), epoch)
            scenes.append(drawn)
        return tasks, scenes, [self._dataset.val]

    def _passes(self, task: int, classes: Sequence[int]) -> int:
        settings = self._settings
        if settings.strategy == "joint":
            return settings.epochs or len(classes) * settings.batch_size
        if task == 0 and settings.first_task_classes:
            return settings.epochs or (1 if settings.strategy == "analytic" else len(classes))
        return 1

    def _by_domain(self) -> tuple[list[Task], list[list[Scene]], list[Sequence[Scene]]]:
        settings = self._settings
        self._require_scenes(self._order)
        domains: dict[str, list[Scene]] = {}
        for scene in self._dataset.train:
            domains.setdefault(scene.domain, []).append(scene)
        if len(domains) < 2:
            raise InputError("train_split: scenario domain needs two sequences or areas at least")
        tasks = []
        scenes = []
        held_out: list[Sequence[Scene]] = []
        for number, (name, members) in enumerate([*domains.items()][: settings.tasks]):
            if len(members) < 2:
                raise InputError(
                    f"train_split: {name} has one scene, and scenario domain holds some of "
                    "each domain out to score on: leave it out"
                )
            # The end of a drive, since a random share would neighbour the training scans.
            kept = len(members) - max(1, round(_HELD_OUT_SHARE * len(members)))
            count = settings.scenes_per_task or kept
            tasks.append(Task(name=name, classes=self._order))
            scenes.append(_one_pass(members[:kept], count, settings.seed, number, 0))
            held_out.append(members[kept:])
        return tasks, scenes, held_out

    def _require_scenes(self, classes: Sequence[int]) -> None:
        absent = [number for number in self._order if not self._counts[:, number].any()]
        if set(absent) & set(classes):
            names = ", ".join(f"'{self._dataset.classes[number].name}'" for number in absent)
            raise InputError(
                f"train_split: no scene has class {names}: "
                "add scenes that do, or list the other classes in order"
            )


def _one_pass(pool: Sequence[Scene], count: int, seed: int, *key: int) -> list[Scene]:
    """Draw each of the pool once, topped up with replacement or cut to `count`, shuffled."""
    rng = keyed_rng(seed, "scenes", *key)
    extra = rng.integers(len(pool), size=max(count - len(pool), 0))
    drawn = rng.permutation(np.concatenate([np.arange(len(pool)), extra]))
    return [pool[i] for i in drawn[:count]]


def _blurred(tasks: Sequence[Sequence[Draw]], share: float, seed: int) -> list[list[Draw]]:
    """Move `share` of each task's items, half to either neighbour, and mix them into its end."""
    placed: list[list[tuple[float, Draw]]] = [[] for _ in tasks]
    for task, items in enumerate(tasks):
        rng = keyed_rng(seed, "blur", task)
        neighbours = [other for other in (task - 1, task + 1) if 0 <= other < len(tasks)]
        moved = round(share * len(items)) if neighbours else 0
        for place, item in enumerate(items[moved:]):
            placed[task].append(((place + 0.5) / (len(items) - moved), item))
        for place, item in enumerate(items[:moved]):
            host = neighbours[place % len(neighbours)]
            half = 0.5 if host < task else 0.0  # The half of the host that borders on this task.
            placed[host].append((rng.uniform(0, 0.5) + half, item))
    return [[item for _, item in sorted(items, key=lambda pair: pair[0])] for items in placed]


def _class_order(order: str, table: Sequence[ClassInfo], points: Array) -> tuple[int, ...]:
    """The class ids in the named order. The more training `points`, the easier a class."""
    easy_first = tuple(np.argsort(-points, kind="stable").tolist())
    named = {
        "standard": tuple(range(len(table))),
        "easy_to_difficult": easy_first,
        "difficult_to_easy": easy_first[::-1],
    }
    if order.lower() in named:
        return named[order.lower()]
    ids: list[int] = []
    for name in comma_list(order) or [order]:
        try:
            number = class_id(table, name)
        except InputError:
            hint = suggestion(name, [*(info.name for info in table), *named])
            raise InputError(f"order: unknown class or order '{name}': {hint}") from None
        if number in ids:
            raise InputError(f"order: '{name}' comes twice: name each class once")
        ids.append(number)
    return tuple(ids)


def _class_groups(settings: Settings, order: tuple[int, ...]) -> list[tuple[int, ...]]:
    """The classes of each task."""
    if settings.strategy == "joint":
        return [order]
    size = settings.classes_per_task
    first = settings.first_task_classes or size
    if first > len(order):
        name = "first_task_classes" if settings.first_task_classes else "classes_per_task"
        raise InputError(f"{name}: {first} is more than the {len(order)} classes of this run")
    return [order[:first], *(order[i : i + size] for i in range(first, len(order), size))]
