"""`ocl3dss restore`: a checkpoint goes back to one of its revisions."""

from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError, WarnOnce
from ..learner.matching import changed_meanings, succeeding
from ..learner.saved import read_model
from ..settings import mounting_of
from .revisions import Revision, Revisions
from .store import Store


class Restored(NamedTuple):
    """The revision that a checkpoint has now, and the one that keeps what it had."""

    revision: Revision
    content_id: str
    kept: Revision | None
    changed_ids: list[str]


def restore(path: Path, number: int | None) -> Restored:
    """Go back to that revision, or the newest. The checkpoint may be damaged or missing."""
    revision = Revisions(path.resolve()).get(number)
    remedy = f"stop it first, or have it load {revision.path}"
    with closing(Store(path, WarnOnce(), remedy)) as store:
        model = read_model(revision.path)
        state = model.state | model.journal.state()
        changed_ids = []
        with suppress(InputError):
            present = read_model(store.path)
            changed_ids = changed_meanings(model.table, present.table)
            state |= succeeding(model.table, present.table).state()
            state["settings"] |= mounting_of(present.settings)  # The lidar has not moved back.
            state["last_click"] = max(state["last_click"], present.state["last_click"])
        kept = store.keep_file(f"restore {revision.number}")
        store.save(state)
    return Restored(revision, store.content_id, kept, changed_ids)
