"""A replay memory: a reservoir for each class, over scans that are stored once."""

import hashlib
import zlib
from collections.abc import Sequence

import numpy as np

from ...core.scan import Array, Scan
from ...core.seeds import keyed_rng
from ...settings import Settings
from ..method import Example, State, state_bytes
from .batch import thinned

_STEPS_A_VOXEL = 16


class ReplayMemory:
    """Up to `memory_size` examples of each class."""

    def __init__(self, settings: Settings) -> None:
        self._size = settings.memory_size
        self._seed = settings.seed
        self._is_plain = settings.inputs == "plain"
        self._step = settings.voxel_size / _STEPS_A_VOXEL
        self._scans: dict[str, State] = {}
        self._slots: dict[int, list[State]] = {}
        self._offered: dict[int, int] = {}

    @property
    def classes(self) -> list[int]:
        return list(self._slots)

    @property
    def keys(self) -> set[tuple[int, int]]:
        """The keys of the stored examples."""
        return {tuple(entry["key"]) for slots in self._slots.values() for entry in slots}

    def slots(self, classes: Sequence[int]) -> list[tuple[int, int]]:
        return [(c, slot) for c in classes for slot in range(len(self._slots[c]))]

    def task_of(self, class_id: int, slot: int) -> int:
        """The task number that the slot's example was offered with."""
        return self._slots[class_id][slot]["task"]

    def offer(self, example: Example, task: int = -1, greedy: bool = False) -> None:
        """Store an example by reservoir sampling. With `greedy`, a class's first ones stay."""
        entry = None
        for class_id in np.intersect1d(example.classes, example.labels).tolist():
            slots = self._slots.setdefault(class_id, [])
            offered = self._offered[class_id] = self._offered.get(class_id, 0) + 1
            rng = keyed_rng(self._seed, "reservoir", class_id, offered)
            slot = len(slots) if greedy or len(slots) < self._size else int(rng.integers(offered))
            if slot < self._size:
                entry = entry or {**self._store(example), "task": task}
                slots[slot : slot + 1] = [entry]
        if entry:
            used = {kept["scan"] for slots in self._slots.values() for kept in slots}
            self._scans = {name: scan for name, scan in self._scans.items() if name in used}

    def recall(self, class_id: int, slot: int) -> Example:
        entry = self._slots[class_id][slot]
        stored = self._scans[entry["scan"]]
        xyz = (stored["steps"] + stored["origin"] + 0.5) * self._step
        labels = np.frombuffer(zlib.decompress(entry["labels"].tobytes()), "<u2")
        scan = Scan(xyz, stored["intensity"], stored["rgb"])
        return Example(scan, labels, tuple(entry["classes"]), tuple(entry["key"]))

    def state(self) -> State:
        reservoirs = [
            {"class": class_id, "offered": self._offered[class_id], "slots": slots}
            for class_id, slots in self._slots.items()
        ]
        return {"scans": self._scans, "reservoirs": reservoirs}

    def restore(self, state: State) -> None:
        self._scans = state["scans"]
        self._slots = {kept["class"]: kept["slots"] for kept in state["reservoirs"]}
        self._offered = {kept["class"]: kept["offered"] for kept in state["reservoirs"]}

    def _store(self, example: Example) -> State:
        scan = example.scan
        steps = np.floor(scan.xyz.astype(np.float64) / self._step).astype(np.int64)
        origin = steps.min(axis=0)
        steps -= origin
        intensity = scan.intensity
        # Other inputs ignore its scale, which float16 may not reach.
        if intensity is not None and not self._is_plain:
            intensity = (intensity / (np.abs(intensity).max() or 1)).astype(np.float16)
        stored = {
            "origin": origin.astype(np.float64),
            "steps": steps.astype(np.min_scalar_type(steps.max())),
            "intensity": intensity,
            "rgb": scan.rgb,
        }
        content = b"".join(array.tobytes() for array in stored.values() if array is not None)
        name = hashlib.sha256(content).hexdigest()[:32]
        self._scans[name] = stored
        labels = zlib.compress(example.labels.astype("<u2").tobytes())
        return {
            "scan": name,
            "labels": np.frombuffer(labels, np.uint8),
            "classes": [*example.classes],
            "key": [*example.key],
        }


def stored_bytes(
    scan: Scan, labels: Array, classes: tuple[int, ...], settings: Settings
) -> tuple[int, int]:
    """The bytes that a scan takes in a memory, and that its labels take in each slot."""
    memory = ReplayMemory(settings)
    example = Example(scan[scan.valid], labels[scan.valid], classes, (0, 0))
    memory.offer(thinned(example, settings.voxel_size))
    state = memory.state()
    return state_bytes(state["scans"]), state_bytes(state["reservoirs"][:1])
