"""From scans to what a network and its loss need: thinning, augmentation, voxels and targets."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from threading import Lock

import numpy as np
import torch
from torch import Tensor

from ...core.scan import OTHER, UNLABELLED, Array, Scan
from ...core.seeds import keyed_rng
from ...features.extractor import Extractor
from ...networks.decoders import COSINE_SCALE
from ...networks.network import Network, Output, SceneInputs, scene_inputs
from ...networks.sparse import Engine, voxelise
from ...settings import Settings
from ..method import Example


def _thinning(scan: Scan, voxel_size: float) -> tuple[Array, Array]:
    """The first point in each eighth of a voxel, and each point's place among those."""
    cell = voxelise(scan.xyz, voxel_size / 2).inverse.numpy()
    first = np.full(cell.max() + 1, len(cell))
    np.minimum.at(first, cell, np.arange(len(cell)))
    return first, cell


def thinned(example: Example, voxel_size: float) -> Example:
    """An example with a point for each eighth of a voxel: a network sees little more in the rest.

    The points do not depend on the labels, and every cell with a label keeps one.
    """
    first, cell = _thinning(example.scan, voxel_size)
    labelled = np.flatnonzero(example.labels != UNLABELLED)
    first_labelled = np.full(len(first), len(cell))  # Past the end, for a cell without a label.
    np.minimum.at(first_labelled, cell[labelled], labelled)
    labels = np.append(example.labels, np.uint16(UNLABELLED))[first_labelled]
    return replace(example, scan=example.scan[first], labels=labels)


def thinned_to_predict(scan: Scan, settings: Settings) -> tuple[Scan, Array | slice]:
    """The points that a network should see, and each point's place among those."""
    if settings.inputs != "descriptors":
        return scan, slice(None)
    # Descriptors count points, so thin as training does.
    first, cell = _thinning(scan, settings.voxel_size)
    return scan[first], cell


def _augmented(scan: Scan, rng: np.random.Generator) -> Scan:
    """The scan rotated about the vertical, mirrored half of the time, and scaled by up to 5%."""
    angle = rng.uniform(0, 2 * np.pi)
    scale = rng.uniform(0.95, 1.05)
    mirror = rng.choice([-1, 1])
    cos, sin = np.cos(angle), np.sin(angle)
    turn = scale * np.array([[cos, sin, 0], [-sin * mirror, cos * mirror, 0], [0, 0, 1]])
    return replace(scan, xyz=scan.xyz @ turn)


@dataclass(frozen=True, eq=False)
class Target:
    """One scene's labels."""

    rows: slice
    counts: Tensor  # The labelled points in each voxel, by the network's columns. OTHER's is 0.
    columns: list[int]  # Of the classes that OTHER rules out.


class Batch:
    """The examples of one update, ready for a loss. The `new` ones come before the replayed."""

    def __init__(
        self,
        new: Sequence[Example],
        replayed: Sequence[Example],
        network: Network,
        engine: Engine,
        settings: Settings,
        recall: Callable[[Scan], SceneInputs],  # Voxelises a replayed scan, perhaps from a cache.
    ) -> None:
        self.network = network
        self.engine = engine
        self.examples = [*new, *replayed]
        self.new = len(new)
        self.scenes: list[SceneInputs] = []
        self.targets: list[Target] = []
        self._is_frozen = settings.freeze_backbone
        column_of_label = np.full(UNLABELLED + 1, -1)
        column_of_label[network.classes] = network.columns(network.classes)
        column_of_label[OTHER] = 0 if settings.background else -1
        width = len(network.classes) + 1
        for index, example in enumerate(self.examples):
            scan = example.scan
            if settings.augment:
                scan = _augmented(scan, keyed_rng(settings.seed, "augment", *self.key, index))
            is_repeat = index >= self.new and not settings.augment
            scene = recall(scan) if is_repeat else scene_inputs(scan, settings, network.extractor)
            columns = column_of_label[example.labels]
            cells = (scene.voxels.inverse.cpu().numpy() * width + columns)[columns >= 0]
            table = np.bincount(cells, minlength=len(scene.voxels) * width).reshape(-1, width)
            counts = torch.from_numpy(table).to(settings.device, torch.float32)
            start = self.targets[-1].rows.stop if self.targets else 0
            rows = slice(start, start + len(counts))
            self.scenes.append(scene)
            self.targets.append(Target(rows, counts, network.columns(example.classes)))

    @property
    def key(self) -> tuple[int, int]:
        return self.examples[0].key

    @cached_property
    def output(self) -> Output:
        return self.network(self.scenes, self.engine)

    @cached_property
    def counts(self) -> Tensor:
        return torch.cat([target.counts for target in self.targets])

    @property
    def cosines(self) -> Tensor:
        """For a strategy that uses text: the scores as cosines with each class's embedding."""
        return self.output.scores / COSINE_SCALE

    @torch.no_grad()
    def output_of(self, teacher: Network, batch_statistics: bool = False) -> Output:
        """A teacher's output. With `batch_statistics`, its batch norm follows this batch.

        The network's own does, so only then does one that has not changed agree with its teacher.
        """
        if batch_statistics and not self._is_frozen:
            teacher = deepcopy(teacher)  # Its running statistics would move.
            for module in teacher.modules():
                if isinstance(module, torch.nn.BatchNorm1d):
                    module.train()
        return teacher(self.scenes, self.engine)


class SceneCache:
    """The voxels, inputs and kernel maps of recent scans, as replay and validation repeat them."""

    def __init__(self, settings: Settings, extractor: Extractor, limit: int = 128 << 20) -> None:
        self._settings = settings
        self._extractor = extractor
        self._limit = limit  # In bytes.
        self._scenes: dict[bytes, tuple[SceneInputs, int]] = {}
        self._lock = Lock()

    @contextmanager
    def borrowed(self, scan: Scan) -> Iterator[SceneInputs]:
        """Lend a scan's scene to one thread only, because a network adds its kernel maps to it."""
        key = _digest(scan)
        with self._lock:
            kept = self._scenes.pop(key, None)
        scene = kept[0] if kept else scene_inputs(scan, self._settings, self._extractor)
        yield scene
        with self._lock:
            self._scenes[key] = scene, scene.voxels.nbytes + scene.inputs.nbytes
            while sum(size for _, size in self._scenes.values()) > self._limit:
                del self._scenes[next(iter(self._scenes))]


def _digest(scan: Scan) -> bytes:
    digest = hashlib.sha256()
    for array in (scan.xyz, scan.intensity, scan.rgb):
        if array is not None:
            digest.update(f"{array.dtype}{array.shape}".encode())
            digest.update(np.ascontiguousarray(array).data)
    return digest.digest()
