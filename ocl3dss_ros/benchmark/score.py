"""`ocl3dss score`: saved models answer labelled clouds, in one pass. They learn nothing."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..core import metrics
from ..core.classes import ClassInfo, find_class, name_key, new_class
from ..core.scan import (
    OTHER,
    UNLABELLED,
    Array,
    Labels,
    Scan,
    checked_labels,
    class_ids_in,
    valid_sample,
)
from ..errors import InputError, WarnOnce
from ..learner import Learner
from ..learner.matching import renumbered, similar_names
from ..pipeline import settings_beside
from ..recordings.labelled import given_classes, is_own_lidar, labelled_scans, require_named
from ..recordings.recording import naming
from ..settings import DEFAULTS, Settings, comma_list
from ..settings.robot import MOUNTING
from ..version import __version__
from .evaluation.by_name import CloudErrors, NamedTally

FORMAT_VERSION = 1
_WORST_CLOUDS = 5
_VIEW_POINTS = 20_000
_LEAST_LOSS = 0.05  # IoU points. A smaller one would be shown as 0.0.
_SYNTHETIC = ("street", "rooms")


class NamedModel(NamedTuple):
    """A saved model, with what the user calls it."""

    name: str
    learner: Learner


class ScoredCloud(NamedTuple):
    """A cloud's errors, and a sample of its points. The lists have an item for each model."""

    where: str
    points: int
    errors: list[CloudErrors]
    xyz: Array
    truth: Labels
    predicted: list[Labels]


def score_models(
    models: Sequence[NamedModel], sources: Sequence[Path | None], given: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The first model's scores as JSON, against any second one, and a view of the worst clouds."""
    for name, learner in models:
        if not learner.learned:
            raise InputError(f"{name} has learned no class, so there is nothing to score")
    settings = _input_settings(models[0].learner, given)
    classes = _DataClasses(models, settings)
    snapshots = [model.learner.snapshot() for model in models]
    tallies = [NamedTally(snapshot) for snapshot in snapshots]
    worst: list[ScoredCloud] = []
    clouds = 0
    for where, scan, labels, table in labelled_scans(
        sources, settings, WarnOnce(), for_scoring=True
    ):
        with naming(where):
            truth = classes.truth_of(scan, labels, table)
            if not (truth < OTHER).any():
                continue
            answers = [snapshot.predict(scan, unknown=False) for snapshot in snapshots]
        pairs = zip(tallies, answers, strict=True)
        errors = [tally.add(truth, answer, classes.table) for tally, answer in pairs]
        values = scan.xyz, truth, *(answer.labels for answer in answers)
        xyz, seen, *predicted = (valid_sample(scan, each, _VIEW_POINTS).copy() for each in values)
        points = int(np.count_nonzero(truth <= OTHER))
        worst.append(ScoredCloud(where, points, errors, xyz, seen, predicted))
        worst = sorted(worst, key=lambda cloud: -cloud.errors[0].wrong)[:_WORST_CLOUDS]
        clouds += 1
    kind = " (synthetic)" if settings.dataset in _SYNTHETIC else ""
    data = [f"{source or settings.dataset}{kind}" for source in sources]
    if not clouds:
        raise InputError(f"no point has a class in {', '.join(data)}: there is nothing to score")
    sides = [
        {**_identity(model), **tally.scores(classes.table)}
        for model, tally in zip(models, tallies, strict=True)
    ]
    _require_match(sides[0])
    scores = {"format_version": FORMAT_VERSION, "version": __version__, "data": data}
    scores |= {"clouds": clouds, **sides[0], "worst_clouds": [*map(_as_entry, worst)]}
    if len(sides) > 1:
        scores |= _comparison(sides, tallies, classes.table)
    scores["notes"] = [*_notes_on_input(models, settings, given), *classes.notes()]
    return metrics.as_json(scores), _view(worst, classes.table, models)


class _DataClasses:
    """The classes of all the data, joined by name as they come. A place in `table` is an id."""

    def __init__(self, models: Sequence[NamedModel], settings: Settings) -> None:
        self.table: list[ClassInfo] = []
        self._models = models
        self._ids: dict[str, int] = {}
        self._given = given_classes(settings)
        # Both models are scored on the same points.
        self._ignored = set.intersection(*(_outside_protocol(model.learner) for model in models))
        self._left_out: dict[str, str] = {}
        self._has_bare_ids = False

    def truth_of(self, scan: Scan, labels: Array, table: Sequence[ClassInfo] | None) -> Labels:
        """The labels with these ids, and UNLABELLED for each point that is not scored."""
        labels = checked_labels(labels, len(scan))
        named = {n: info for n, info in enumerate(table or self._given) if info.name}
        if not named:
            ids = {*class_ids_in(labels), *self._models[0].learner.learned}
            named = {number: self._of_model(number) for number in sorted(ids)}
        require_named(labels, named)
        truth = renumbered(labels, {number: self._id_of(info) for number, info in named.items()})
        truth[~scan.valid] = UNLABELLED
        return truth

    def notes(self) -> Iterator[str]:
        if self._has_bare_ids:
            yield (
                "Nothing names the labels' classes, so their ids are taken as those of "
                f"{self._models[0].name}. If they are not, give their names in --classes."
            )
        if self._left_out:
            yield (
                "The benchmark that made the model left these classes out of its order, so as "
                f"there, their points are not scored: {', '.join(self._left_out.values())}."
            )
        for name, learner in self._models:
            learned = [learner.classes[number] for number in learner.learned]
            for ours, theirs in similar_names([self.table, learned]):
                yield (
                    f"The data's '{ours}' and '{theirs}' of {name} look alike, but are scored as "
                    "two classes. If they are one, rename either."
                )

    def _of_model(self, number: int) -> ClassInfo:
        self._has_bare_ids = True
        table = self._models[0].learner.classes
        is_named = number < len(table) and table[number].name
        return table[number] if is_named else new_class(f"class {number}", number)

    def _id_of(self, info: ClassInfo) -> int:
        key = name_key(info.name)
        if key in self._ignored:
            self._left_out[key] = info.name
            return UNLABELLED
        if key not in self._ids:
            self._ids[key] = len(self.table)
            self.table.append(info)
        return self._ids[key]


def _outside_protocol(learner: Learner) -> set[str]:
    """The data set's classes that a benchmark's `order` left out, unless taught since, as keys."""
    table = learner.snapshot().table
    order = {name_key(name) for name in comma_list(learner.settings.order)}
    listed = {name_key(e.name): e for e in table.of_id.values() if e.origin == "dataset"}
    if order.isdisjoint(listed):  # It names a whole order, such as standard.
        return set()
    return {key for key, entry in listed.items() if key not in order and not entry.is_learned}


def _input_settings(learner: Learner, given: Mapping[str, Any]) -> Settings:
    values = {"dataset": "none", **given}
    settings = settings_beside(learner, values)
    if is_own_lidar(settings):
        return settings
    return Settings(voxel_size=settings.voxel_size, **values)


def _identity(model: NamedModel) -> dict[str, Any]:
    name, learner = model
    return {"model": name, "content_id": learner.content_id, "unknown": learner.settings.unknown}


def _require_match(scores: Mapping[str, Any]) -> None:
    present = [name for name, points in scores["points"].items() if points]
    if set(present) <= set(scores["not_learned"]):
        raise InputError(
            f"{scores['model']} has learned none of the data's classes ({', '.join(present)}), "
            f"only {', '.join(scores['confusion']['predicted'])}: classes are matched by name, "
            "so rename them in either"
        )


def _as_entry(cloud: ScoredCloud) -> dict[str, Any]:
    (wrong, confusion), *others = cloud.errors
    entry = {"cloud": cloud.where, "points": cloud.points, "wrong": wrong}
    against = {"wrong_against": others[0].wrong} if others else {}
    return {**entry, **against, "confusion": confusion and confusion._asdict()}


def _comparison(
    sides: Sequence[Mapping[str, Any]], tallies: Sequence[NamedTally], table: Sequence[ClassInfo]
) -> dict[str, Any]:
    """What changed from the second model to the first. A class that one lacks has 0 there."""
    new, old = sides
    present = [name for name, points in new["points"].items() if points]
    both = set(present).difference(new["not_learned"], old["not_learned"])
    shared = [number for number, info in enumerate(table) if info.name in both]
    new_mean, old_mean = (tally.miou_among(table, shared) for tally in tallies)
    found: dict[str, Any] = {"miou_shared": new_mean}
    for kind in ("", "_open"):
        change = {name: new[f"iou{kind}"][name] - old[f"iou{kind}"][name] for name in present}
        worse = [name for name in present if change[name] <= -_LEAST_LOSS]
        found |= {f"change{kind}": change, f"worse{kind}": sorted(worse, key=change.__getitem__)}
    return {**found, "against": {**old, "miou_shared": old_mean}}


def _notes_on_input(
    models: Sequence[NamedModel], settings: Settings, given: Collection[str]
) -> Iterator[str]:
    """What was taken from a model, and what was not."""
    for setting in (name for name in MOUNTING if name not in given):
        used = getattr(settings, setting)
        if used != DEFAULTS[setting]:
            yield f"{setting} is {used}, as {models[0].name} has it."
        for name, learner in models:
            saved = getattr(learner.settings, setting)
            if saved not in (used, DEFAULTS[setting]):
                yield f"{name} has {setting} {saved}, which is not applied to this data."
    for name, learner in models:
        run = learner.settings
        other = [
            f"{setting} {getattr(run, setting)}"
            for setting in ("val_split", "val_scenes")
            if getattr(run, setting) not in (None, getattr(settings, setting))
        ]
        if run.scenario in ("task", "domain"):
            other.append(f"scenario {run.scenario}")
        if other:
            yield f"The benchmark that made {name} had {' and '.join(other)}, unlike this score."


def _view(
    worst: Sequence[ScoredCloud], table: Sequence[ClassInfo], models: Sequence[NamedModel]
) -> dict[str, Any]:
    """The worst clouds, with every label as a place in one table."""
    joined = list(table)

    def place_of(name: str) -> int:
        if (place := find_class(joined, name)) is not None:
            return place
        joined.append(new_class(name, len(joined)))
        return len(joined) - 1

    ids = [{n: place_of(each.classes[n].name) for n in each.learned} for _, each in models]
    clouds = []
    for cloud in worst:
        predicted = np.array([*map(renumbered, cloud.predicted, ids)])
        predicted[:, cloud.truth >= OTHER] = UNLABELLED
        truth = np.where(cloud.truth < OTHER, cloud.truth, UNLABELLED)
        clouds.append({"xyz": cloud.xyz, "truth": truth, "predicted": predicted})
    return {"classes": joined, "clouds": clouds}
