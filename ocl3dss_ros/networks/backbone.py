"""The backbone that the settings name, ours or a plug-in, and what it sees of each voxel.

A class that comes late gets a few dozen updates, too few to learn shape from raw voxels. So with
`inputs: descriptors`, a network also reads the features of the model's extractor.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .. import plugins
from ..core.scan import Array, Scan
from ..errors import InputError
from ..features.extractor import Extractor, channels_of
from ..native.threads import each
from ..settings import Settings, thread_count
from ..settings.names import BUILT_IN
from .decoders import uniform
from .sparse import Grid
from .unet import UNet

CHANNELS = {"relative": 10, "xyz": 6, "plain": 7}
BACKBONE_CHANNELS = 16  # The mixtures of descriptors that go into the backbone.
_BYPASS_CHANNELS = 64  # Those that go round it.
_GROUND_CELL = 10  # The width, in voxels, of the columns whose lowest point counts as the ground.


def voxel_inputs(kind: str, scan: Scan, coords: Array, inverse: Array, size: float) -> Array:
    """A float32 row for each voxel. A channel that the scan lacks is zero."""
    points = np.bincount(inverse, minlength=len(coords))

    def mean(values: Array) -> Array:
        return np.bincount(inverse, values, len(coords)) / points

    rows = np.zeros((len(coords), CHANNELS[kind]), np.float32)
    xyz = np.stack([mean(axis) for axis in scan.xyz.T], axis=1)
    rgb = None if scan.rgb is None else np.stack([mean(each) for each in scan.rgb.T], axis=1)
    if kind == "plain":
        rows[:, :3] = xyz
        rows[:, 3] = 0 if scan.intensity is None else mean(scan.intensity)
        rows[:, 4:] = 0 if rgb is None else rgb / 255
        return rows
    if rgb is not None:
        rows[:, 3:6] = rgb / 127.5 - 1
    if kind == "xyz":
        rows[:, :3] = xyz
        return rows
    # Nothing below depends on the sensor's height or on its scale of intensity.
    rows[:, :3] = 2 * (xyz / size - coords) - 1
    rows[:, 6] = 1
    height = (xyz[:, 2] - _ground_height(coords, xyz[:, 2])) / size
    rows[:, 7] = np.log1p(height) - 1
    rows[:, 8] = np.tanh((xyz[:, 2] - np.quantile(xyz[:, 2], 0.2)) / (10 * size))
    if scan.intensity is not None:
        intensity = mean(scan.intensity)
        scale = np.abs(intensity).mean()
        if scale > 0:
            rows[:, 9] = 2 * (intensity / scale - 1).clip(-2, 2)
    return rows


def _ground_height(coords: Array, z: Array) -> Array:
    """The lowest point in each voxel's column of ground cells and the eight around it."""
    cells = (coords[:, :2] - coords[:, :2].min(axis=0)) // _GROUND_CELL % (1 << 30)
    keys, column = np.unique(cells[:, 0] << 32 | cells[:, 1], return_inverse=True)
    lowest = np.full(len(keys), np.inf)
    np.minimum.at(lowest, column, z)
    around = keys[:, None] + [(x << 32) + y for x in (-1, 0, 1) for y in (-1, 0, 1)]
    found = np.searchsorted(keys, around).clip(max=len(keys) - 1)
    return np.where(keys[found] == around, lowest[found], np.inf).min(axis=1)[column]


def descriptor_inputs(
    scan: Scan, coords: Array, inverse: Array, settings: Settings, extractor: Extractor
) -> Array:
    """The relative inputs, then the descriptors of a raised voxel or those of the ground."""
    raised, ground, width = _columns(extractor)
    rows = np.zeros((len(coords), width), np.float32)
    rows[:, :raised] = voxel_inputs("relative", scan, coords, inverse, settings.voxel_size)
    voxels = extractor(scan, channels_of(scan))
    # The two grids need not be aligned, so any point of a voxel links them.
    linked = np.empty(len(coords), np.intp)
    linked[inverse] = voxels.of_point

    def fill(is_ground: bool) -> None:
        values = voxels.layer(is_ground).values
        first = ground if is_ground else raised
        members = voxels.on_ground == is_ground
        column = (members.cumsum() - 1)[linked[members[linked]]]
        rows[members[linked], first : first + len(values)] = values.take(column, axis=1).T

    each(fill, np.unique(voxels.on_ground).tolist(), thread_count(settings))
    return rows


def _columns(extractor: Extractor) -> tuple[int, int, int]:
    """Where the raised layer's descriptors start, where the ground's do, and where they end."""
    ground = CHANNELS["relative"] + extractor.rows(False).size
    return CHANNELS["relative"], ground, ground + extractor.rows(True).size


class DescriptorBackbone(nn.Module):
    """A backbone behind a 1 x 1 layer, which narrows the descriptors and passes some round it."""

    def __init__(self, inner: UNet, extractor: Extractor, generator: torch.Generator) -> None:
        super().__init__()
        self.inner = inner
        self.width = inner.width + _BYPASS_CHANNELS
        *_, inputs = _columns(extractor)
        self.kernel = uniform([inputs, BACKBONE_CHANNELS + _BYPASS_CHANNELS], inputs, generator)
        self.bias = uniform([BACKBONE_CHANNELS + _BYPASS_CHANNELS], inputs, generator)

    def forward(self, inputs: Tensor, grid: Grid) -> Tensor:
        mixed = torch.addmm(self.bias, inputs, self.kernel)
        narrow, bypass = mixed.split([BACKBONE_CHANNELS, _BYPASS_CHANNELS], dim=1)
        return torch.cat([self.inner(narrow.contiguous(), grid), bypass.relu()], dim=1)


def make_backbone(
    settings: Settings, extractor: Extractor, generator: torch.Generator
) -> UNet | DescriptorBackbone:
    """A module with a `width`. Its weights are random, unless a plug-in loads its own."""
    if settings.inputs == "descriptors":
        inner = _build(settings, BACKBONE_CHANNELS, generator)
        return DescriptorBackbone(inner, extractor, generator)
    return _build(settings, CHANNELS[settings.inputs], generator)


def _build(settings: Settings, channels: int, generator: torch.Generator) -> UNet:
    name = settings.backbone
    if name in BUILT_IN["backbone"]:
        return UNet(name, channels, generator, settings.features, settings.recompute)
    kind: Any = plugins.load("backbone", name)
    if not issubclass(kind, nn.Module):
        raise InputError(f"backbone: {name} must derive from torch.nn.Module")
    # Its layers draw from torch's own generator, which must follow the seed too.
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(generator.initial_seed())
        backbone = kind(settings, channels)
    width = getattr(backbone, "width", None)
    if not isinstance(width, int) or width < 1:
        raise InputError(f"backbone: {name} needs a width: set it to the features of a voxel")
    backbone.register_forward_hook(_check_output)
    return backbone


def _check_output(backbone: Any, arguments: tuple[Any, ...], output: Any) -> None:
    wanted = (len(arguments[0]), backbone.width)
    given = tuple(output.shape) if isinstance(output, Tensor) else f"a {type(output).__name__}"
    if given != wanted:
        raise InputError(
            f"backbone: {type(backbone).__name__} gave {given}: its forward must give a tensor "
            f"of {wanted}, a row of its width for each voxel"
        )
