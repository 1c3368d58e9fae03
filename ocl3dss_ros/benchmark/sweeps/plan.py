"""A study's YAML file as runs: each checked, and given a folder named for what sets it apart."""

import hashlib
import logging
import math
import re
from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from pydantic import ValidationError

from ...core.text_yaml import TextLoader, spelled
from ...errors import InputError, suggestion
from ...settings import Settings
from ...settings.fields import OPTION, flattened, nested
from ...settings.unused import unused_by_benchmark, warnings_for
from ..run import check

_SECTIONS = ("base", "rows", "vary")
_MAX_RUNS = 10_000
_MAX_NAME_LENGTH = 150

logger = logging.getLogger(__name__)


class Variant(NamedTuple):
    """The values of one run of a study."""

    base: dict[str, Any]
    own: dict[str, Any]  # What its row and `vary` give it.


def plan_runs(study: Path, output: Path, overrides: Mapping[str, Any]) -> dict[str, Settings]:
    """A study's runs by name. Raises InputError unless each can start, go on or be skipped."""
    runs: dict[str, Settings] = {}
    seen = set()
    own = {}
    for variant in read_study(study, overrides):
        try:
            settings = Settings(**nested({**variant.base, **variant.own}))
            identity = settings.model_dump_json(exclude={"config"})
            if identity in seen:
                continue
            seen.add(identity)
            name = _name(variant, settings)
            runs[name] = _with_output(settings, output / name)
            own[name] = variant.own
            check(runs[name])
        except InputError as error:
            which = ", ".join(f"{name} {value}" for name, value in variant.own.items())
            where = f"{study}, the run with {which}" if which else study
            raise InputError(f"{where}: {error}") from None
    _warn_of_unused(runs, own)
    return runs


def _warn_of_unused(runs: Mapping[str, Settings], own: Mapping[str, Mapping[str, Any]]) -> None:
    """Warn of settings without effect. One that all runs share is fine if any of them uses it."""
    values = {run: settings.resolved() for run, settings in runs.items()}
    unused = {run: unused_by_benchmark(values[run]) for run in runs}
    by_all = set(Settings.model_fields).intersection(*unused.values())
    warnings = [
        warning
        for run in runs
        for name, warning in warnings_for(values[run], unused[run]).items()
        if name in own[run] or name in by_all
    ]
    for warning in dict.fromkeys(warnings):
        logger.warning(warning)


def _name(variant: Variant, settings: Settings) -> str:
    """A run's folder name. It leaves `base` out, so that the old run refuses a changed base."""
    values = flattened(settings.model_dump(mode="json"))
    names = sorted(variant.own, key=lambda name: (name != "strategy", name == "seed", name))
    exact = ",".join(f"{name}={values[name]}" for name in names) or "base"
    shown = exact
    if weights := settings.backbone_weights:  # The hash below tells two files apart.
        shown = exact.replace(f"backbone_weights={weights}", "pre-trained")
    safe = re.sub(r"[^\w=,.-]+", "_", shown, flags=re.ASCII)[:_MAX_NAME_LENGTH]
    return safe if safe == exact else f"{safe}-{hashlib.sha256(exact.encode()).hexdigest()[:8]}"


def _with_output(settings: Settings, folder: Path) -> Settings:
    checkpoint = settings.checkpoint
    if checkpoint and checkpoint != Path(checkpoint.name):
        raise InputError(
            f"checkpoint: every run would write {checkpoint}: "
            "give a file name alone, and each saves it in its own folder"
        )
    paths = {"output": folder, "checkpoint": folder / checkpoint if checkpoint else None}
    return settings.model_copy(update=paths)


def read_study(path: Path, overrides: Mapping[str, Any]) -> list[Variant]:
    """Read a study. `overrides` replace values in `base` and `vary`, but a row keeps its own."""
    try:
        with path.open("rb") as file:
            return list(_variants(yaml.load(file, TextLoader), _values(overrides, "flags")))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}: give a study file") from None
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not YAML: {' '.join(str(error).split())}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _variants(content: Any, overrides: dict[str, Any]) -> Iterator[Variant]:
    study = _mapping(content, "a study")
    if not study:
        raise InputError(f"it is empty: give {', '.join(_SECTIONS)}, or some of them")
    for name in study:
        if name in Settings.model_fields:
            raise InputError(f"'{name}' is a setting: indent it under base, or under vary")
        if name not in _SECTIONS:
            raise InputError(f"unknown section '{name}': {suggestion(name, _SECTIONS)}")
    base = {**_values(study.get("base"), "base"), **overrides}
    common = _choices(study.get("vary"), "vary")
    rows = study.get("rows") or [{}]
    if not isinstance(rows, list):
        raise InputError("rows must be a list: start each row with '- '")
    count = 0
    set_by_rows = []
    for number, content in enumerate(rows, 1):
        where = f"row {number}"
        if content == "":
            raise InputError(f"{where} is empty: remove its '-', or write {{}} for the base alone")
        row = _mapping(content, where)
        choices = {**common, **_choices(row.pop("vary", None), f"vary of {where}")}
        row = _values(row, where)
        set_by_rows.append(set(row))
        if both := sorted(row.keys() & choices.keys()):
            raise InputError(f"{both[0]} is in {where} and in vary: keep one")
        choices.update({name: [overrides[name]] for name in choices if name in overrides})
        count += math.prod(map(len, choices.values()))
        if count > _MAX_RUNS:
            raise InputError(f"it has more than {_MAX_RUNS} runs: vary fewer values")
        for chosen in product(*choices.values()):
            own = _values({**row, **dict(zip(choices, chosen, strict=True))}, where)
            yield Variant(base, own)
    if unused := sorted(set(overrides).intersection(*set_by_rows)):
        raise InputError(f"every row has its own {unused[0]}: change it there, not with a flag")


def _mapping(content: Any, where: str) -> dict[str, Any]:
    if not isinstance(content or {}, Mapping):
        raise InputError(f"{where} must hold 'name: value' lines, with a space after the colon")
    return {spelled(name): value for name, value in (content or {}).items()}


def _settings(content: Any, where: str) -> dict[str, Any]:
    given = _mapping(content, where)
    for name in given:
        if name == "output":
            raise InputError(f"output in {where}: each run gets a folder under --output: remove it")
        if name not in Settings.model_fields and not name.startswith(OPTION):
            hint = suggestion(name, Settings.model_fields, "see ocl3dss sweep --help")
            raise InputError(f"unknown setting '{name}' in {where}: {hint}")
    return given


def _values(content: Any, where: str) -> dict[str, Any]:
    values = {name: value for name, value in _settings(content, where).items() if value != ""}
    try:
        return flattened(values)
    except ValidationError:
        raise InputError(f"options in {where}: give a mapping, or text such as a=1,b=2") from None


def _choices(content: Any, where: str) -> dict[str, list[Any]]:
    choices = _settings(content, where)
    for name, values in choices.items():
        if not isinstance(values, list) or not values or "" in values:
            raise InputError(f"{name} in {where}: give a list of values, as in {name}: [a, b]")
    return choices
