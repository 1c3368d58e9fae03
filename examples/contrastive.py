"""Replay with a contrastive head: the loss of Khosla et al. (2020), on a projection of its own.

ocl3dss benchmark --strategy examples/contrastive.py:ContrastiveReplay
"""

import torch
from torch import nn

from ocl3dss_ros.extend import ExperienceReplay

VOXELS = 64  # Of each class.
WIDTH = 32
TEMPERATURE = 0.1


class ContrastiveReplay(ExperienceReplay):
    head = None

    def on_new_classes(self, network, classes):
        """A module that a strategy holds is trained and saved with the network."""
        if self.head is None:
            width = network.backbone.width
            self.head = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, WIDTH))

    def loss(self, batch):
        # Some voxels of each class. Other is left out, as it holds the classes of other tasks.
        labels = batch.counts.argmax(dim=1)
        members = [(labels == label).nonzero()[:, 0] for label in labels[labels > 0].unique()]
        if len(members) < 2:
            return super().loss(batch)
        rows = torch.cat([own[torch.randint(len(own), [VOXELS])] for own in members])
        points = nn.functional.normalize(self.head(batch.output.features[rows]), dim=1)
        itself = torch.eye(len(rows), dtype=torch.bool, device=rows.device)
        log_p = (points @ points.T / TEMPERATURE).masked_fill(itself, -torch.inf).log_softmax(dim=1)
        alike = (labels[rows, None] == labels[rows]) & ~itself
        return super().loss(batch) - self.settings.method_weight * log_p[alike].mean()
