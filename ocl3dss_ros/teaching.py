"""How a method learns a click, and takes it back exactly."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from functools import partial
from typing import Any, NamedTuple

from .errors import InputError
from .settings import Settings
from .strategies import make_method
from .strategies.method import Example, Method, State, state_bytes

_MOST_COPIES = 16
_MOST_BYTES = 256 << 20


def make_teaching(settings: Settings, names: Sequence[str]) -> "KeptApart | Rewinding":
    make = partial(make_method, settings, names)
    method = make()
    return KeptApart(method) if hasattr(method, "teach") else Rewinding(method, make, settings)


class KeptApart:
    """For a method that keeps its clicks apart from what scans taught."""

    def __init__(self, method: Any) -> None:
        self.method = method
        self.nbytes = 0

    def teach(self, example: Example, new: Mapping[int, str]) -> None:
        self.method.teach(example)

    def undo(self) -> None:
        self.method.undo()

    def forget(self, class_id: int, clicks: int, has_scans: bool) -> None:
        self.method.forget(class_id)

    def seal(self) -> None:
        pass


class _Step(NamedTuple):
    before: State
    example: Example
    new: Mapping[int, str]


class Rewinding:
    """For a network. A click is an update, and only an earlier copy of the state is without it."""

    def __init__(self, method: Method, make: Callable[[], Method], settings: Settings) -> None:
        self.method, self._make, self._settings = method, make, settings
        self._steps: list[_Step] = []

    @property
    def nbytes(self) -> int:
        return state_bytes([[step.before, step.example.state()] for step in self._steps])

    def teach(self, example: Example, new: Mapping[int, str]) -> None:
        """`new` names the click's class, if the method does not have it yet."""
        before = deepcopy(self.method.state())
        try:
            if new:
                self.method.start_task(new)
            self.method.update([example])
        except Exception:
            self._return_to(before)
            raise
        self._steps = [*self._steps, _Step(before, example, new)][-_MOST_COPIES:]
        while len(self._steps) > 1 and self.nbytes > _MOST_BYTES:
            del self._steps[0]

    def undo(self) -> None:
        if not self._steps:
            raise self._refusal("undo the last click")
        self._return_to(self._steps.pop().before)

    def forget(self, class_id: int, clicks: int, has_scans: bool) -> None:
        """Goes back to before the class's first click, and learns the others' clicks again."""
        own = [n for n, step in enumerate(self._steps) if class_id in step.example.classes]
        if has_scans or len(own) < clicks:
            raise self._refusal("forget this class")
        self._steps, later = self._steps[: own[0]], self._steps[own[0] :]
        self._return_to(later[0].before)
        for step in later:
            if class_id not in step.example.classes:
                self.teach(step.example, step.new)

    def seal(self) -> None:
        """Labels are about to be learned, which a return to any copy would lose."""
        self._steps = []

    def _return_to(self, state: State) -> None:
        self.method = self._make()
        self.method.restore(state)

    def _refusal(self, action: str) -> InputError:
        return InputError(
            f"strategy: {self._settings.strategy} cannot {action} exactly, because a network only "
            f"takes back its last clicks (up to {_MOST_COPIES}) since any labels or restart: "
            "click the right class there, or use analytic"
        )
