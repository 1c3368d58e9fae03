"""GDumb (Prabhu et al., 2020): store greedily, and train a new network on what is stored."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..extend import Batch, Example, ExperienceReplay, keyed_rng


class GreedySampler(ExperienceReplay):
    """The strategy `gdumb`."""

    def replayed(self, new: Sequence[Example]) -> list[Example]:
        return []

    def after_update(self, batch: Batch, new: Sequence[Example]) -> None:
        """Each class keeps its first scans, until it has its share of the memory."""
        for example in new:
            self.memory.offer(example, greedy=True)

    def retraining(self) -> Iterator[tuple[list[Example], float]]:
        settings = self.settings
        slots = self.memory.slots(sorted(self.memory.classes))
        for epoch in range(settings.memory_epochs):
            order = keyed_rng(settings.seed, "gdumb", epoch).permutation(len(slots))
            for start in range(0, len(slots), settings.batch_size):
                chosen = order[start : start + settings.batch_size].tolist()
                # A key of its own for each pass, so that augmentation does not repeat.
                batch = [replace(self.memory.recall(*slots[n]), key=(epoch, n)) for n in chosen]
                yield batch, (epoch + start / len(slots)) / settings.memory_epochs
