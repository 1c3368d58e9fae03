"""Letting light clicks win: their classes get a bonus on voxels that are like the clicked ones."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core.scan import Array
from ...features.extractor import UNIT, FeatureRows
from ...native.kernels import kernel
from ...native.vectors import floats_at
from ..specification import DecisionRuleV3
from .batches import BATCH, batch_buffer, in_blocks, load_batch, score_batch
from .candidates import Candidates
from .channels import descriptor_rows
from .samples import Samples

_MAX_ANCHORS = 16  # Of a class. More clicks than that weigh enough in its ridges.


class Anchors(NamedTuple):
    """The mean descriptors of a class's clicks in one layer, with a column a click."""

    means: Array
    width: int  # How many of the descriptors are read. The others are zero.

    @classmethod
    def of(
        cls, clicks: Sequence[Samples], is_ground: bool, channels: int, rows: FeatureRows
    ) -> "Anchors":
        """Those for clouds with these channels, which a click must have had too."""
        suited = [
            click
            for click in sorted(clicks, key=lambda click: click.ranks[0])
            if (click.on_ground.mean() > 0.5) == is_ground
            and click.channels[0] & channels == channels
        ]
        read = descriptor_rows(rows, channels)
        means = np.zeros((rows.size, min(len(suited), _MAX_ANCHORS)), np.float32)
        for column, click in enumerate(suited[:_MAX_ANCHORS]):
            means[read, column] = click.in_layer(is_ground).values[:, read].mean(axis=0)
        return cls(means, len(read))


def add_bonuses(
    pieces: Sequence[Candidates], anchors: Sequence[Anchors | None], rule: DecisionRuleV3
) -> None:
    """`anchors` are those of each class. The bonus falls with the distance from its nearest."""
    present = [(number, each) for number, each in enumerate(anchors) if each]
    owners = np.array([number for number, each in present for _ in each.means.T], np.intp)
    if not len(owners):
        return
    means = np.hstack([each.means for _, each in present])
    blocks = in_blocks(2 * means)
    reach = np.float32(rule.anchor_reach * present[0][1].width * UNIT**2)
    model = blocks, -np.square(means).sum(axis=0), owners, reach, np.float32(rule.anchor_bonus)
    buffers = tuple(map(batch_buffer, (len(means), blocks[:, 0].size, len(anchors), 1)))
    for piece in pieces:
        _add_bonuses(piece.descriptors, model, buffers, piece.classes, piece.values)


@kernel
def _add_bonuses(descriptors: Array, model: Any, buffers: Any, classes: Array, out: Array) -> None:
    blocks, biases, owners, reach, bonus = model
    batch, sums, nearness, one_row = buffers
    squares = one_row[0]
    for done in range(0, out.shape[1], BATCH):
        count = min(BATCH, out.shape[1] - done)
        load_batch(descriptors, done, count, floats_at(batch.ctypes.data))
        score_batch(batch, blocks, biases, sums)
        squares[:] = 0
        for row in range(len(batch)):
            for i in range(BATCH):
                squares[i] += batch[row, i] * batch[row, i]
        nearness[:] = 0
        for anchor, owner in enumerate(owners):
            for i in range(BATCH):
                near = np.float32(1) - (squares[i] - sums[anchor, i]) / reach
                nearness[owner, i] = max(nearness[owner, i], near)
        for k in range(len(out)):
            for i in range(count):
                voxel = np.uint64(done + i)
                out[k, voxel] += bonus * nearness[classes[k, voxel], i]
