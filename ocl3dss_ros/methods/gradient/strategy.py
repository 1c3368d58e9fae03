"""What a gradient strategy may change. The trainer owns the network and the optimiser step."""

from collections.abc import Iterator, Sequence
from copy import deepcopy

import torch
from torch import Tensor

from ...networks.network import Network, Output
from ...settings import Settings
from ..method import Example, State
from . import losses
from .batch import Batch, Target


class Strategy:
    """A way of training a network on a stream. As it stands, it is plain fine-tuning."""

    uses_text = False
    _tasks_ended = 0  # The trainer counts them, as a plug-in's `end_task` may not call ours.

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def end_task(self, network: Network) -> None:
        """Called between two tasks, before the network gains the next one's outputs."""

    def on_new_classes(self, network: Network, classes: Sequence[int]) -> None:
        """Called when the network has gained outputs, and again for each time before `restore`."""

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

    def partly_supervised(self, scores: Tensor, targets: Sequence[Target]) -> Tensor:
        """The mean of `supervised` over scenes, with other as any class but the labelled ones."""
        terms = []
        for target in targets:
            pooled = losses.pooled(scores[target.rows], target.columns)
            terms.append(self.supervised(pooled, target.counts[:, [0, *target.columns]]))
        return torch.stack(terms).mean()

    def dice(self, scores: Tensor, counts: Tensor) -> Tensor | float:
        return losses.DICE_WEIGHT * losses.dice(scores, counts) if self.settings.dice else 0.0

    def before_step(self, batch: Batch) -> None:
        """Called after the backward pass, to read or change the gradients."""

    def after_update(self, batch: Batch, new: Sequence[Example]) -> None:
        pass

    def retraining(self) -> Iterator[tuple[list[Example], float]]:
        """Batches for a new network, each with the share that is done before it.

        A strategy that has this makes no step on the stream. It is retrained before it predicts.
        """
        raise NotImplementedError

    def predicted_scores(self, output: Output, network: Network) -> Tensor:
        """The scores of one scan's voxels. It is called on a copy of the strategy."""
        return output.scores

    def state(self) -> State:
        """What to save. Its arrays count as the learner's memory."""
        return {}

    def restore(self, state: State, network: Network) -> None:
        pass


def overrides(strategy: Strategy, hook: str) -> bool:
    """Whether a strategy has its own version of a hook that costs something to serve."""
    return getattr(type(strategy), hook) is not getattr(Strategy, hook)


class WithTeacher(Strategy):
    """A strategy that keeps the network of the previous task, frozen."""

    teacher: Network | None = None

    def end_task(self, network: Network) -> None:
        super().end_task(network)
        self.teacher = deepcopy(network).eval()

    def state(self) -> State:
        if self.teacher is None:
            return super().state()
        teacher = {"classes": self.teacher.classes, "weights": self.teacher.weights()}
        return {**super().state(), **teacher}

    def restore(self, state: State, network: Network) -> None:
        super().restore(state, network)
        if "weights" in state:
            texts = state["weights"].get("decoder.texts")
            width = 0 if texts is None else texts.shape[1]
            self.teacher = Network(self.settings, network.extractor, width).eval()
            for column, class_id in enumerate(state["classes"], 1):
                self.teacher.add_class(class_id, None if texts is None else texts[column])
            self.teacher.set_weights(state["weights"])
