"""Estimates a run's memory, disk and time from a trial of its largest batch."""

import resource
import sys
import tempfile
import time
from dataclasses import dataclass
from math import ceil
from pathlib import Path

import numpy as np

from ..datasets import open_dataset
from ..learner import Learner
from ..settings import Settings
from ..settings.presets import REPLAY
from ..settings.unused import without_unused
from .protocol import Schedule

_REPORT_BYTES = 6e6
_SAVES_ON_DISK = 3  # The last two tasks' learners, and the checkpoint.


@dataclass(frozen=True)
class Needs:
    """The memory, disk and time that a run will take."""

    updates: int
    validation_clouds: int
    batch_points: int
    update_seconds: float
    peak_bytes: float
    replay_bytes: float
    gpu_bytes: float
    disk_bytes: float
    seconds: float

    def __str__(self) -> str:
        gpu = f", and {self.gpu_bytes / 1e9:.1f} GB on the GPU" if self.gpu_bytes else ""
        return (
            f"run:    {self.updates:,} updates, {self.validation_clouds:,} validation clouds\n"
            f"tried:  the largest batch, {self.batch_points:,} new points: "
            f"{self.update_seconds:.1f} s, {self.peak_bytes / 1e9:.1f} GB at the peak\n"
            f"memory: {(self.peak_bytes + self.replay_bytes) / 1e9:.1f} GB, of which "
            f"{self.replay_bytes / 1e9:.1f} GB is the full replay memory{gpu}\n"
            f"disk:   {self.disk_bytes / 1e6:,.0f} MB at most, with the files to resume from\n"
            f"time:   about {self.seconds / 3600:.2f} hours ({self.seconds / 60:,.0f} minutes)"
        )


def estimate(settings: Settings) -> Needs:
    """Try the run's largest batch, and work out from that what the whole run needs."""
    dataset = open_dataset(settings)
    schedule = Schedule(settings, dataset)
    plan = schedule.plan
    size = settings.batch_size
    # Points in the classes stand in for all points, because their counts are cached.
    points = dict(zip(dataset.train, dataset.point_counts(dataset.train).sum(axis=1), strict=True))
    batches = [task[i : i + size] for task in schedule.draws for i in range(0, len(task), size)]
    loads = np.array([sum(points[draw.scene] for draw in batch) for batch in batches])
    largest = batches[loads.argmax()]
    events = [schedule.training(draw, draw.task) for draw in largest]
    scans = [
        (scan, labels, step.classes) for step, scan, labels in events if scan and labels is not None
    ]
    classes = {number for task in plan.tasks for number in task.classes}

    trial = without_unused(settings)
    updates = len(batches)
    total_load = loads.sum()
    if settings.strategy == "gdumb":  # Its updates are those of ft, on the stored scans.
        trial = without_unused(trial.model_copy(update={"strategy": "ft"}))
        updates = _retraining_updates(settings, schedule)
        total_load = updates * loads.mean()
    learner = Learner(trial)
    # The first update compiles kernels, and leaves a teacher or a memory for the second to use.
    for _ in range(2):
        learner.start_task(classes, len(scans))
        start = time.perf_counter()
        for scan, labels, labelled in scans:
            learner.learn(scan, labels, labelled)
        learner.finish_task()
        update_seconds = time.perf_counter() - start
    for _ in range(2):
        start = time.perf_counter()
        learner.predict(scans[0][0])
        predict_seconds = time.perf_counter() - start

    replay_bytes = 0.0
    if settings.strategy in (*REPLAY, "gdumb"):
        from ..methods.gradient.memory import stored_bytes

        slots = min(settings.memory_size * len(classes), plan.training_clouds)
        scan, labels, labelled = scans[0]
        scan_bytes, label_bytes = stored_bytes(scan, labels, labelled, settings)
        replay_bytes = min(slots, len(points)) * scan_bytes + slots * label_bytes
    with tempfile.TemporaryDirectory() as folder:
        learner.save(Path(folder) / "trial")
        saved_bytes = (Path(folder) / "trial").stat().st_size + replay_bytes
    training_seconds = update_seconds * total_load / loads.max()
    return Needs(
        updates=updates,
        validation_clouds=plan.validation_clouds,
        batch_points=sum(len(scan) for scan, _, _ in scans),
        update_seconds=update_seconds,
        peak_bytes=resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024,
        replay_bytes=replay_bytes,
        gpu_bytes=_gpu_bytes(settings.device),
        disk_bytes=_REPORT_BYTES + _SAVES_ON_DISK * saved_bytes,
        seconds=training_seconds + predict_seconds * plan.validation_clouds,
    )


def _retraining_updates(settings: Settings, schedule: Schedule) -> int:
    """The updates of gdumb, which learns its whole memory again for each round of scoring."""
    slots: dict[int, int] = {}
    updates = 0
    for task, draws in zip(schedule.plan.tasks, schedule.draws, strict=True):
        slots |= dict.fromkeys(task.classes, min(settings.memory_size, len(draws)))
        rounds = ceil(len(draws) / (settings.score_every or len(draws)))
        updates += rounds * settings.memory_epochs * ceil(sum(slots.values()) / settings.batch_size)
    return updates


def _gpu_bytes(device: str) -> float:
    return 0 if device == "cpu" else sys.modules["torch"].cuda.max_memory_reserved(device)
