"""What a gradient strategy may change. The trainer owns the network and the optimiser step."""

from collections.abc import Sequence

from torch import Tensor

from ..models.network import Network
from ..settings import Settings
from . import losses
from .batch import Batch
from .method import Example, State


class Strategy:
    uses_text = False

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def end_task(self, network: Network) -> None:
        """Called between two tasks, before the network gains the next one's outputs."""

    def select_labels(self, example: Example) -> Example:
        return example

    def replayed(self, new: Sequence[Example]) -> list[Example]:
        """Stored examples to train on beside the new ones."""
        return []

    def loss(self, batch: Batch) -> Tensor:
        return self.supervised(batch.output.scores, batch.counts)

    def supervised(self, scores: Tensor, counts: Tensor) -> Tensor:
        loss = losses.cross_entropy(scores, losses.balanced(counts, self.settings.balance))
        return loss + self.dice(scores, counts)

    def dice(self, scores: Tensor, counts: Tensor) -> Tensor | float:
        return losses.DICE_WEIGHT * losses.dice(scores, counts) if self.settings.dice else 0.0

    def after_update(self, batch: Batch, new: Sequence[Example]) -> None:
        pass

    def state(self) -> State:
        """Its arrays count as the learner's memory."""
        return {}

    def restore(self, state: State, network: Network) -> None:
        pass
