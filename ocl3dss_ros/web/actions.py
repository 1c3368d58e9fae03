"""What a browser can ask for. Each action's arguments are checked by their annotations."""

import json
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, Field, NonNegativeInt, ValidationError, validate_call

from ..core.classes import find_class, name_key
from ..core.text_yaml import NULL
from ..core.words import parse_words
from ..errors import InputError
from ..learner.checks import require_name
from ..learner.start import STREET
from ..live.clicking import Selection
from ..live.teaching import Teaching
from ..settings import comma_list
from .advising import Advising
from .board import Board
from .drawings import Drawings
from .roster import Roster
from .source import Source


def _name(name: str) -> str:
    require_name(name)
    if name.strip() in NULL or "\0" in name:  # A ROS parameter could not hold it.
        raise InputError(f"{name!r} cannot name a class: choose another name")
    return name.strip()


_Name = Annotated[str, AfterValidator(_name)]
_Byte = Annotated[int, Field(ge=0, le=255)]


class Actions:
    """They drive the same Teaching as RViz and the commands do."""

    def __init__(
        self, teaching: Teaching, board: Board, drawings: Drawings, roster: Roster, source: Source
    ) -> None:
        self._teaching, self._drawings, self._source = teaching, drawings, source
        self._roster, advising = roster, Advising(teaching, board, drawings)
        own = self.choose, self.teach, self.delete, self.relabel, self.restyle, self.set_free
        of_model = self.undo, self.redo, self.forget, self.reset, self.save, self.resume
        every: list[Callable[..., Any]] = [*own, *of_model, *source.actions]
        every += [advising.suggest, advising.familiarity]
        every += [self.start_from_street, self.set_words, self.forget_camera]
        self._by_name = {action.__name__: validate_call(action) for action in every}

    def run(self, name: str, arguments: bytes) -> Any:
        """Do it, and return the answer. `arguments` is a JSON object."""
        if name not in self._by_name:
            raise InputError(f"there is no action '{name}': reload the page")
        try:
            answer = self._by_name[name](**json.loads(arguments))
        except ValidationError as error:
            first = error.errors()[0]
            cause = first.get("ctx", {}).get("error") or f"{first['loc'][0]}: {first['msg']}"
            raise InputError(str(cause)) from None
        return answer.result() if isinstance(answer, Future) else answer

    def choose(self, name: _Name) -> dict[str, Any]:
        """It answers with the list's spelling, and the time from which every state has it."""
        name = self._roster.add(name)
        self._in_turn(self._teaching.change_settings, {"teach_class": name})
        return {"name": name, "at": time.time()}

    def teach(
        self,
        name: _Name,
        drawing: int,
        points: Annotated[list[NonNegativeInt], Field(min_length=1)],
    ) -> Future[str]:
        """`points` are places among those that were drawn."""
        drawn = self._drawings.numbered(drawing)
        if max(points) >= len(drawn.points):
            raise InputError(f"points: the cloud has only {len(drawn.points)}")
        chosen = drawn.points[np.unique(points)]
        selection = Selection(name, drawn.cloud, drawn.upright, chosen, drawn.stop)
        return self._in_turn(self._teaching.select, selection)

    def delete(self, number: int) -> Future[str]:
        return self._edit(lambda edits: f"deleted click {edits.delete(number).number}")

    def relabel(self, number: int, name: _Name) -> Future[str]:
        return self._edit(lambda edits: edits.relabel(number, name))

    def restyle(
        self,
        name: str,
        new_name: _Name | None = None,
        color: tuple[_Byte, _Byte, _Byte] | None = None,
    ) -> Future[str]:
        return self._edit(lambda edits: edits.restyle(name, new_name, color))

    def set_free(self, name: _Name, is_free: bool) -> None:
        def change() -> None:
            listed = comma_list(self._teaching.settings.free_classes or "")
            names = [each for each in listed if name_key(each) != name_key(name)] + [name] * is_free
            self._teaching.change_settings({"free_classes": ",".join(names)})

        self._in_turn(change)

    def undo(self) -> Future[str]:
        return self._edit(lambda edits: edits.undo())

    def redo(self) -> Future[str]:
        return self._edit(lambda edits: edits.redo())

    def forget(self, name: str) -> str:
        """A name that nothing has taught only leaves the list."""
        teaching = self._teaching
        if (number := find_class(teaching.learner.classes, name)) in teaching.learner.learned:
            self._in_turn(teaching.forget, name).result()
        elif number is not None:
            self._in_turn(teaching.drop_untaught, number).result()
        self.set_free(name, False)
        if name_key(teaching.settings.teach_class or "") == name_key(name):
            self._in_turn(teaching.change_settings, {"teach_class": None})
        self._roster.drop(name)
        return f"forgot {name}"

    def reset(self) -> Future[str]:
        return self._in_turn(self._teaching.reset)

    def start_from_street(self) -> Future[str]:
        return self._in_turn(self._teaching.reset, STREET)

    def set_words(self, words: str) -> str:
        teaching, names = self._teaching, [_name(word.name) for word in parse_words(words)]
        before = teaching.learner.classes
        self._in_turn(teaching.change_settings, {"words": words})
        teaching.learning.request(str).result()  # By its turn, the words have their classes.
        for info in before:
            if info.name and find_class(teaching.learner.classes, info.name) is None:
                self._roster.drop(info.name)
        return f"the camera looks for {', '.join(names)}" if names else "the camera has no words"

    def forget_camera(self) -> Future[str]:
        return self._in_turn(self._teaching.forget_camera)

    def save(self) -> Future[str]:
        return self._in_turn(self._teaching.save)

    def resume(self) -> Future[str]:
        return self._in_turn(self._teaching.pause, False)

    def _edit(self, change: Callable[[Any], str]) -> Future[str]:
        return self._in_turn(self._teaching.edit, change)

    def _in_turn(self, call: Callable[..., Any], *arguments: Any) -> Any:
        return self._source.in_turn(call, *arguments).result()
