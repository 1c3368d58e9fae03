"""`ocl3dss unlearn` and `ocl3dss upgrade`: changes of a checkpoint that keep it as a revision."""

from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from ..errors import InputError, WarnOnce
from ..learner import Learner
from ..learner.saved import SavedModel, read_model
from ..learner.summary import label_sources
from ..methods.method import State
from ..methods.specification import SpecificationV3
from .learn import source_name
from .revisions import Revision
from .store import Store


def unlearn(path: Path, data: Sequence[Path], allow_plugins: bool) -> tuple[str, Revision]:
    """Take back a source, given by its name or by the data of its `learn`. Returns the name."""
    known = label_sources(read_model(path))
    name = " ".join(map(str, data))
    if name not in known and source_name(data) in known:
        name = source_name(data)

    def without(model: SavedModel) -> State:
        learner = Learner.from_saved(model, allow_plugins)
        learner.unlearn(name)
        return learner.state()

    return name, _rewrite(path, f"unlearn {name}", without)


def upgrade(path: Path, allow_plugins: bool) -> Revision | None:
    """Move a model to the newest version. None if it is of that already."""
    model = read_model(path)
    if model.specification.version == 1:
        raise InputError(
            f"cannot upgrade {path}: a network or a version 1 model kept no samples, "
            "so a new model must be taught again"
        )
    if isinstance(model.specification, SpecificationV3):
        return None

    def upgraded(model: SavedModel) -> State:
        del model.state["method"]["layers"]  # The samples stay, and the units are drawn anew.
        specification = SpecificationV3(saved_backbone=model.state["method"].get("backbone"))
        model = model._replace(specification=specification)
        return Learner.from_saved(model, allow_plugins).state()

    return _rewrite(path, "upgrade to version 3", upgraded)


def _rewrite(path: Path, cause: str, change: Callable[[SavedModel], State]) -> Revision:
    remedy = "stop it first, or change a copy and have it load that"
    with closing(Store(path, WarnOnce(), remedy)) as store:
        state = change(read_model(store.path))
        revision = store.keep_file(cause)
        assert revision
        store.save(state)
    return revision
