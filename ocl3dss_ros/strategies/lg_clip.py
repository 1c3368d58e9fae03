"""Language guidance (the paper's section 5): features are drawn to their class's text."""

from dataclasses import replace

import torch
from torch import Tensor

from ..extend import Batch, Example, Strategy, keep_points, keyed_rng, losses

POINTS_PER_LABEL = 10
MARGIN = 1.0


class LanguageGuidance(Strategy):
    """The strategy `lg_clip`."""

    uses_text = True

    def select_labels(self, example: Example) -> Example:
        rng = keyed_rng(self.settings.seed, "triplets", *example.key)
        return replace(example, labels=keep_points(example.labels, POINTS_PER_LABEL, rng))

    def loss(self, batch: Batch) -> Tensor:
        cosines = batch.cosines
        terms = []
        for target in batch.targets:
            for column in target.columns:
                positives = target.counts[:, column]
                negatives = target.counts.sum(dim=1) - positives
                own = cosines[target.rows, column]
                terms.append(losses.triplet(own, positives, negatives, MARGIN, self.settings.hinge))
        guidance = self.settings.method_weight * torch.stack(terms).sum() / len(batch.targets)
        return guidance + self.dice(batch.output.scores, batch.counts)
