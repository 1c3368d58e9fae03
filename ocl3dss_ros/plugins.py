"""Strategies, backbones and data sets from the user's own file or package."""

import hashlib
import inspect
import sys
from collections.abc import Mapping
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from .errors import InputError, suggestion
from .settings import Settings
from .settings.names import BUILT_IN, installed_plugins

Options = TypeVar("Options", bound=BaseModel)


def named_in(values: Mapping[str, Any]) -> dict[str, str]:
    """The settings whose value is a plug-in. It imports nothing."""
    return {kind: values[kind] for kind in BUILT_IN if values[kind] not in BUILT_IN[kind]}


def of_the_model(values: Mapping[str, Any]) -> dict[str, str]:
    """The plug-ins that a saved learner cannot do without."""
    return {kind: name for kind, name in named_in(values).items() if kind != "dataset"}


def load(kind: str, name: str) -> Any:
    """Import a plug-in's class. `name` is `module:Class`, `file.py:Class` or an entry point's."""
    target = name if ":" in name else installed_plugins(kind)[name].value
    where, _, attribute = target.rpartition(":")
    try:
        module = _from_file(Path(where)) if where.endswith(".py") else import_module(where)
    except Exception as error:  # The user's module may raise anything.
        raise InputError(
            f"{kind}: cannot import {where}: {type(error).__name__}: {error}"
        ) from None
    found = getattr(module, attribute, None)
    if not inspect.isclass(found):
        known = [key for key, value in vars(module).items() if inspect.isclass(value)]
        raise InputError(
            f"{kind}: {where} has no class '{attribute}': {suggestion(attribute, known)}"
        )
    return found


def options_of(model: type[Options], settings: Settings) -> Options:
    """A plug-in's own settings: its share of `options`, checked by its `Options` model."""
    given = {name: value for name, value in settings.options.items() if name in model.model_fields}
    try:
        return model(**given)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"options: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None


def check_options(settings: Settings) -> None:
    """Refuse an option that no plug-in of these settings has, or accepts."""
    known: list[str] = []
    for kind, name in named_in(settings.resolved()).items():
        if model := getattr(load(kind, name), "Options", None):
            options_of(model, settings)
            known += model.model_fields
    for name in settings.options:
        if name not in known:
            hint = suggestion(name, known) if known else "no plug-in here has any"
            raise InputError(f"options: unknown option '{name}': {hint}")


def source_hashes(settings: Settings) -> dict[str, str]:
    """The hash of each plug-in's file, or of all the Python files of its package."""
    hashes = {}
    for kind, name in named_in(settings.resolved()).items():
        package = sys.modules[load(kind, name).__module__.partition(".")[0]]
        folders = getattr(package, "__path__", ())
        files = sorted(file for folder in folders for file in Path(folder).rglob("*.py"))
        files = files or [Path(inspect.getfile(package))]
        hashes[kind] = hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()
    return hashes


def _from_file(path: Path) -> ModuleType:
    path = path.expanduser().resolve()
    source = path.read_bytes()
    # Named for its content, so that a long-lived worker runs the file as it is now.
    name = f"ocl3dss_plugin_{hashlib.sha256(bytes(path) + source).hexdigest()[:16]}"
    if name not in sys.modules:
        spec = spec_from_file_location(name, path)
        assert spec is not None
        module = module_from_spec(spec)
        sys.modules[name] = module
        try:
            exec(compile(source, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
