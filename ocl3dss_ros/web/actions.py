"""What a browser can ask for. Each action's arguments are checked by their annotations."""

import json
import time
from concurrent.futures import Future
from typing import Annotated, Any

from pydantic import AfterValidator, Field, NonNegativeInt, ValidationError, validate_call

from ..core.classes import name_key, require_name
from ..core.scan import Position
from ..core.text_yaml import NULL
from ..core.words import parse_words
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


def run_action(session: Session, name: str, arguments: bytes) -> Any:
    """Do an action, and return its answer. `arguments` is a JSON object."""
    kind = _LiveActions if session.state()["source"]["kind"] == "live" else _RecordingActions
    if name.startswith("_") or not hasattr(kind, name):
        raise InputError(f"there is no action '{name}': reload the page")
    try:
        answer = validate_call(getattr(kind(session), name))(**json.loads(arguments))
    except ValidationError as error:
        first = error.errors()[0]
        cause = first.get("ctx", {}).get("error") or f"{first['loc'][0]}: {first['msg']}"
        raise InputError(str(cause)) from None
    return answer.result() if isinstance(answer, Future) else answer


class _Actions:
    """Each public method is an action. They drive the same session as RViz and the commands do."""

    def __init__(self, session: Any) -> None:
        self._session = session

    def choose(self, name: _Name) -> dict[str, Any]:
        """It answers with the list's spelling, and the time from which every state has it."""
        entry = self._session.snapshot().table.find(name)
        name = entry.name if entry else name
        self._session.change_settings({"teach_class": name}).result()
        return {"name": name, "at": time.time()}

    def teach(self, name: _Name, drawing: int, points: _Points) -> Future[str]:
        return self._session.teach(name, drawing, points)

    def delete(self, number: int) -> str:
        self._session.delete_click(number).result()
        return f"deleted click {number}"

    def relabel(self, number: int, name: _Name) -> Future[str]:
        return self._session.relabel(number, name)

    def rename(self, name: str, new_name: _Name) -> Future[str]:
        return self._session.rename(name, new_name)

    def recolor(self, name: str, color: tuple[_Byte, _Byte, _Byte]) -> Future[str]:
        return self._session.recolor(name, color)

    def set_free(self, name: str, is_free: bool) -> None:
        self._session.set_free(name, is_free).result()

    def forget(self, name: str, only_untaught: bool = False) -> str:
        """With `only_untaught`, the page has not asked first."""
        answer = self._session.forget(name, only_untaught).result()
        if name_key(self._session.teach_class or "") == name_key(name):
            self._session.change_settings({"teach_class": None}).result()
        return answer

    def undo(self) -> Future[str]:
        return self._session.undo()

    def redo(self) -> Future[str]:
        return self._session.redo()

    def reset(self) -> Future[str]:
        return self._session.reset()

    def start_from_street(self) -> Future[str]:
        return self._session.reset(from_street=True)

    def set_words(self, words: str) -> str:
        names = [_checked_name(word.name) for word in parse_words(words)]
        self._session.change_settings({"words": words}).result()
        return f"the camera looks for {', '.join(names)}" if names else "the camera has no words"

    def forget_camera(self) -> Future[str]:
        return self._session.forget_camera()

    def save(self) -> Future[str]:
        return self._session.save()

    def resume(self) -> Future[str]:
        return self._session.pause(False)

    def suggest(self, drawing: int, avoided: list[Position]) -> Position:
        return self._session.display.suggest(drawing, avoided)

    def familiarity(self, lidar: str) -> dict[str, Any]:
        return self._session.display.familiarity(lidar)


class _LiveActions(_Actions):
    def hold(self, is_held: bool, cloud: int | None = None) -> None:
        """`cloud` is the fingerprint of the one on the screen, which the node has long passed."""
        (self._session.hold(seen=cloud) if is_held else self._session.release()).result()


class _RecordingActions(_Actions):
    def seek(self, position: NonNegativeInt) -> None:
        self._session.playback.seek(position)

    def play(self, is_playing: bool) -> None:
        self._session.playback.play(is_playing)

    def start_export(self, kind: str, output: str, with_map: bool = False) -> None:
        self._session.export.start(kind, output, with_map)

    def stop_export(self) -> None:
        self._session.export.stop()
