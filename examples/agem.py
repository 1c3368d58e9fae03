"""A-GEM (Chaudhry et al., 2019): a gradient may not oppose that of the stored scans.

ocl3dss benchmark --strategy examples/agem.py:AveragedGem
"""

import torch

from ocl3dss_ros.extend import ExperienceReplay


class AveragedGem(ExperienceReplay):
    def loss(self, batch):
        """Only the new scans are learned. The stored ones give the gradient to keep to."""
        scores = batch.output.scores
        counts = batch.counts
        end = batch.targets[batch.new - 1].rows.stop
        weights = [value for value in batch.network.parameters() if value.requires_grad]
        stored = self.supervised(scores[end:], counts[end:])
        self.reference = torch.autograd.grad(stored, weights, retain_graph=True, allow_unused=True)
        return self.supervised(scores[:end], counts[:end])

    def before_step(self, batch):
        """Where the two gradients disagree, take the stored one's direction out of the new one."""
        gradients = [value.grad for value in batch.network.parameters() if value.requires_grad]
        both = zip(gradients, self.reference, strict=True)
        pairs = [(gradient, stored) for gradient, stored in both if stored is not None]
        agreement = sum((gradient * stored).sum() for gradient, stored in pairs)
        if agreement < 0:
            share = agreement / sum(stored.square().sum() for _, stored in pairs)
            for gradient, stored in pairs:
                gradient -= share * stored
