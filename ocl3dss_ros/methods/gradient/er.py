"""Experience replay (Chaudhry et al., 2019): a stored scan beside each new one."""

from collections.abc import Sequence

from ...core.seeds import keyed_rng
from ...networks.network import Network
from ...settings import Settings
from ..method import Example, State
from .batch import Batch
from .memory import ReplayMemory
from .strategy import Strategy


class ExperienceReplay(Strategy):
    """The strategy `er`. Derive from it for a replay memory, which is `self.memory`."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.memory = ReplayMemory(settings)

    def replayed(self, new: Sequence[Example]) -> list[Example]:
        slots = self.memory.slots(self.memory.classes)
        if self.settings.replay_from == "previous":
            slots = [slot for slot in slots if self.memory.task_of(*slot) < self._tasks_ended]
        order = keyed_rng(self.settings.seed, "replay", *new[0].key).permutation(len(slots))
        return [self.memory.recall(*slots[index]) for index in order[: len(new)]]

    def after_update(self, batch: Batch, new: Sequence[Example]) -> None:
        super().after_update(batch, new)
        for example in new:
            self.memory.offer(example, self._tasks_ended)

    def state(self) -> State:
        return {**super().state(), **self.memory.state()}

    def restore(self, state: State, network: Network) -> None:
        super().restore(state, network)
        self.memory.restore(state)
