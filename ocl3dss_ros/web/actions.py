"""What a browser can ask for. Each action's arguments are checked by their annotations."""

import json
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Annotated, Any

from pydantic import AfterValidator, Field, NonNegativeInt, ValidationError, validate_call

from ..core.classes import name_key, parse_words, require_name
from ..core.text_yaml import NULL
from ..errors import InputError
from ..session.session import Session


def _checked_name(name: str) -> str:
    require_name(name)
    if name.strip() in NULL or "\0" in name:  # A ROS parameter could not hold it.
        raise InputError(f"{name!r} cannot name a class: choose another name")
    return name.strip()


_Name = Annotated[str, AfterValidator(_checked_name)]
_Byte = Annotated[int, Field(ge=0, le=255)]
_Points = Annotated[list[NonNegativeInt], Field(min_length=1)]
_OnePoint = Annotated[_Points, Field(max_length=1)]


def run_action(session: Session, name: str, arguments: bytes) -> Any:
    """Do an action, and return its answer. `arguments` is a JSON object."""
    actions = _actions(session) | session.source_actions()
    if name not in actions:
        raise InputError(f"there is no action '{name}': reload the page")
    try:
        answer = validate_call(actions[name])(**json.loads(arguments))
    except ValidationError as error:
        first = error.errors()[0]
        cause = first.get("ctx", {}).get("error") or f"{first['loc'][0]}: {first['msg']}"
        raise InputError(str(cause)) from None
    return answer.result() if isinstance(answer, Future) else answer


def _actions(session: Session) -> dict[str, Callable[..., Any]]:
    """They drive the same session as RViz and the commands do."""

    def choose(name: _Name) -> dict[str, Any]:
        """It answers with the list's spelling, and the time from which every state has it."""
        entry = session.snapshot().table.find(name)
        name = entry.name if entry else name
        session.change_settings({"teach_class": name}).result()
        return {"name": name, "at": time.time()}

    def teach(name: _Name, drawing: int, points: _OnePoint) -> Future[str]:
        return session.teach(name, drawing, points[0])

    def mark(name: _Name, drawing: int, points: _Points) -> Future[str]:
        return session.mark(name, drawing, points)

    def erase(drawing: int, points: _Points) -> Future[str]:
        return session.erase(drawing, points)

    def relabel(number: int, name: _Name) -> Future[str]:
        return session.relabel(number, name)

    def rename(name: str, new_name: _Name) -> Future[str]:
        return session.rename(name, new_name)

    def recolor(name: str, color: tuple[_Byte, _Byte, _Byte]) -> Future[str]:
        return session.recolor(name, color)

    def delete(number: int) -> str:
        session.delete_click(number).result()
        return f"deleted click {number}"

    def forget(name: str, only_untaught: bool = False) -> str:
        """With `only_untaught`, the page has not asked first."""
        answer = session.forget(name, only_untaught).result()
        if name_key(session.teach_class or "") == name_key(name):
            session.change_settings({"teach_class": None}).result()
        return answer

    def set_words(words: str) -> str:
        names = [_checked_name(word.name) for word in parse_words(words)]
        more = session.change_settings({"words": words}).result()
        answer = f"the camera looks for {', '.join(names)}" if names else "the camera has no words"
        return f"{answer}: {more}" if more else answer

    actions: list[Callable[..., Any]] = [choose, teach, mark, erase, session.display.object_at]
    actions += [relabel, rename, recolor, delete, forget]
    actions += [set_words, session.forget_camera, session.set_free, session.undo, session.redo]
    actions += [session.add_starter, session.free_suggested]
    actions += [session.reset, session.save, session.pause]
    actions += [session.display.suggest, session.display.familiarity]
    return {action.__name__: action for action in actions}
