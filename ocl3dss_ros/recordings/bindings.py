"""Which of a model's classes each stored class has become, through renaming and forgetting."""

from pathlib import Path
from threading import Lock
from typing import NamedTuple

from pydantic import TypeAdapter

from ..errors import naming_damage
from ..io.files import read_text, replacing
from ..learner.class_entry import ClassEntry
from ..learner.class_table import ClassTable


class Binding(NamedTuple):
    """The identities that a class has had, oldest first, and its last name."""

    uids: tuple[str, ...]
    name: str


_FILE = TypeAdapter(dict[str, Binding])


class Bindings:
    """They are kept in a file, by the stored classes' keys. Any thread may use them."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._lock = Lock()
        self._known: dict[str, Binding] = {}
        if file.exists():
            with naming_damage(lambda cause: f"{file} is damaged ({cause}): restore or delete it"):
                self._known = _FILE.validate_json(read_text(file))

    def name_of(self, key: str, first: Binding, table: ClassTable) -> str:
        """The name that a stored class has in that table, or would have if it were added."""
        binding = self._known.get(key, first)
        entry = _entry_of(binding, table)
        return entry.name if entry else binding.name

    def follow(self, table: ClassTable, new: dict[str, Binding]) -> None:
        """Note the classes as they are now, and bind the new keys too."""
        with self._lock:
            known = new | self._known
            for key, binding in known.items():
                if entry := _entry_of(binding, table):
                    known[key] = Binding((*dict.fromkeys(binding.uids + entry.uids),), entry.name)
            is_changed = known != self._known
            self._known = known
            if is_changed:
                with replacing(self._file) as draft:
                    draft.write_bytes(_FILE.dump_json(known))


def _entry_of(binding: Binding, table: ClassTable) -> ClassEntry | None:
    owners = (entry for uid in binding.uids for entry in table.entries if uid in entry.uids)
    return next(owners, None) or table.find(binding.name)
