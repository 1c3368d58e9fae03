"""Strategies that keep the network of the previous task, frozen."""

from copy import deepcopy

from ..models.network import Network
from .method import State
from .strategy import Strategy


class WithTeacher(Strategy):
    teacher: Network | None = None

    def end_task(self, network: Network) -> None:
        self.teacher = deepcopy(network).eval()

    def state(self) -> State:
        if self.teacher is None:
            return {}
        return {"classes": self.teacher.classes, "weights": self.teacher.weights()}

    def restore(self, state: State, network: Network) -> None:
        if state:
            self.teacher = Network(self.settings).eval()
            for class_id in state["classes"]:
                self.teacher.add_class(class_id)
            self.teacher.set_weights(state["weights"])
