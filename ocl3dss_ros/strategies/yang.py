"""Yang et al. (2023): geometry distillation, and pseudo-labels where the teacher is certain."""

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor
from torch.special import entr

from ..extend import Batch, WithTeacher, keyed_rng, losses

NEIGHBOURS = 12
MAX_ANCHORS = 512
DROPOUT = 0.3
MAX_UNCERTAINTY = 0.2


def uncertainty(probabilities: Tensor, neighbours: Tensor) -> Tensor:
    """The mutual information between a neighbour and its label: zero where all agree."""
    around = probabilities[neighbours]
    return entr(around.mean(dim=1)).sum(dim=1) - entr(around).sum(dim=2).mean(dim=1)


def pseudo_labelled(counts: Tensor, old_scores: Tensor, neighbours: Tensor) -> Tensor:
    """The counts, with other as the teacher's label of the nearest certain voxel, or ignored."""
    certain = (uncertainty(old_scores.softmax(dim=1), neighbours) <= MAX_UNCERTAINTY)[neighbours]
    nearest = neighbours.gather(1, certain.byte().argmax(dim=1, keepdim=True))
    moved = counts[:, :1] * certain.any(dim=1, keepdim=True)
    true = torch.nn.functional.pad(counts[:, 1:], (1, 0))
    return true.scatter_add(1, old_scores.argmax(dim=1)[nearest], moved)


def anchors_of(coords: np.ndarray) -> list[int]:
    """A quarter of the voxels by farthest-point sampling, capped for whole scenes."""
    stride = max(len(coords) // (8 * MAX_ANCHORS), 1)
    candidates = coords[::stride].T.astype(np.float64)
    distance = np.full(candidates.shape[1], np.inf)
    chosen = []
    for _ in range(min(MAX_ANCHORS, max(len(coords) // 4, 1))):
        farthest = int(distance.argmax())
        distance = np.minimum(distance, np.square(candidates - candidates[:, [farthest]]).sum(0))
        chosen.append(stride * farthest)
    return chosen


class Yang(WithTeacher):
    """The strategy `yang`."""

    def loss(self, batch: Batch) -> Tensor:
        if self.teacher is None:
            return super().loss(batch)
        old = batch.output_of(self.teacher).features
        neighbours, anchors = _geometry(batch)
        kept = keyed_rng(self.settings.seed, "dropout", *batch.key).random(old.shape, np.float32)
        with torch.no_grad():
            dropped = old * torch.from_numpy(kept >= DROPOUT).to(old) / (1 - DROPOUT)
            old_scores = self.teacher.decoder(dropped, [len(s.voxels) for s in batch.scenes])
        counts = pseudo_labelled(batch.counts, old_scores, neighbours)
        drift = losses.relation_distillation(batch.output.features, old, neighbours[anchors])
        return self.supervised(batch.output.scores, counts) + self.settings.method_weight * drift


def _geometry(batch: Batch) -> tuple[Tensor, list[int]]:
    """The rows of each voxel's nearest in its own scene, itself first; and the anchors' rows."""
    neighbours = []
    anchors = []
    for scene, target in zip(batch.scenes, batch.targets, strict=True):
        coords = scene.voxels.coords.cpu().numpy()
        nearest = KDTree(coords).query(coords, NEIGHBOURS)[1].clip(max=len(coords) - 1)
        neighbours.append(torch.from_numpy(nearest) + target.rows.start)
        anchors += [target.rows.start + row for row in anchors_of(coords)]
    return torch.cat(neighbours).to(batch.counts.device), anchors
