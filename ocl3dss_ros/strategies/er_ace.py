"""Replay with an asymmetric cross-entropy (Caccia et al., 2022)."""

from torch import Tensor

from ..extend import Batch, ExperienceReplay


class AsymmetricReplay(ExperienceReplay):
    """The strategy `er_ace`. A new scan pushes no old output down: only stored scans do."""

    def loss(self, batch: Batch) -> Tensor:
        scores = batch.output.scores
        new = batch.targets[: batch.new]
        present = [0, *sorted({column for target in new for column in target.columns})]
        end = new[-1].rows.stop
        incoming = self.supervised(scores[:end, present], batch.counts[:end, present])
        return incoming + self.supervised(scores[end:], batch.counts[end:])
