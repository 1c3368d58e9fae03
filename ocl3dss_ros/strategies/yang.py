"""Yang et al. (2023): geometry distillation, and pseudo-labels where the teacher is certain."""

import torch
from scipy.spatial import KDTree
from torch import Tensor
from torch.special import entr

from .batch import Batch
from .losses import relation_distillation
from .teacher import WithTeacher

NEIGHBOURS = 12
ANCHOR_STRIDE = 4
MAX_UNCERTAINTY = 0.05


def uncertainty(probabilities: Tensor, neighbours: Tensor) -> Tensor:
    """The mutual information between a neighbour and its label: zero where all agree."""
    around = probabilities[neighbours]
    return entr(around.mean(dim=1)).sum(dim=1) - entr(around).sum(dim=2).mean(dim=1)


def pseudo_labelled(counts: Tensor, old_scores: Tensor, neighbours: Tensor) -> Tensor:
    """Points labelled other take the old class of which the teacher is certain."""
    best = old_scores.argmax(dim=1)
    certain = uncertainty(old_scores.softmax(dim=1), neighbours) <= MAX_UNCERTAINTY
    moved = counts[:, :1] * certain[:, None]
    counts = torch.cat([counts[:, :1] - moved, counts[:, 1:]], dim=1)
    return counts.scatter_add(1, best[:, None], moved)


class Yang(WithTeacher):
    def loss(self, batch: Batch) -> Tensor:
        if self.teacher is None:
            return super().loss(batch)
        old, neighbours = batch.output_of(self.teacher), _neighbours(batch)
        counts = pseudo_labelled(batch.counts, old.scores, neighbours)
        anchors = neighbours[::ANCHOR_STRIDE]
        held = relation_distillation(batch.output.features, old.features, anchors)
        return self.supervised(batch.output.scores, counts) + self.settings.method_weight * held


def _neighbours(batch: Batch) -> Tensor:
    """The rows of each voxel's nearest voxels in its own scene, itself first."""
    parts = []
    for scene, target in zip(batch.scenes, batch.targets, strict=True):
        coords = scene.voxels.coords.cpu().numpy()
        nearest = KDTree(coords).query(coords, NEIGHBOURS)[1].clip(max=len(coords) - 1)
        parts.append(torch.from_numpy(nearest) + target.rows.start)
    return torch.cat(parts).to(batch.counts.device)
