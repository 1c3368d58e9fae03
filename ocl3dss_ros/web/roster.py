"""The page's list of classes. It also has names that wait for their first click."""

from collections.abc import Iterable, Sequence
from threading import RLock

from ..core.classes import ClassInfo, find_class, name_key


class Roster:
    """A name keeps its place, and so its key, whether it is taught, undone or renamed."""

    def __init__(self) -> None:
        self.dropped, self._lock = 0, RLock()
        self._names: list[str] = []
        self._table: Sequence[ClassInfo] = ()

    def add(self, name: str) -> str:
        """Returns it as the list spells it."""
        with self._lock:
            if (place := self._place(name)) is None:
                self._names.append(name)
            return name if place is None else self._names[place]

    def drop(self, name: str) -> None:
        with self._lock:
            self._names = [each for each in self._names if name_key(each) != name_key(name)]
            self.dropped += 1

    def listed(
        self, table: Sequence[ClassInfo], others: Iterable[str | None]
    ) -> list[tuple[str, int | None]]:
        """Each name, with its id in the learner's table if it has one."""
        with self._lock:
            for (old, _), (new, _) in zip(self._table, table, strict=False):
                is_renamed = new and find_class(table, old) is None and self._place(new) is None
                if is_renamed and (place := self._place(old)) is not None:
                    self._names[place] = new
            self._table = table
            for name in filter(None, [*(info.name for info in table), *others]):
                self.add(name)
            return [(name, find_class(table, name)) for name in self._names]

    def _place(self, name: str) -> int | None:
        keys = [name_key(each) for each in self._names]
        return keys.index(name_key(name)) if name_key(name) in keys else None
