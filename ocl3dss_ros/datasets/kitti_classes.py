"""The classes of a user's own sequences, in the form of the SemanticKITTI tools' configuration."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import yaml
from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from ..core.classes import MAX_CLASSES, ClassInfo, name_key, new_class
from ..errors import InputError

CLASSES_FILE = "classes.yaml"
"""It lies beside the folder `sequences`."""

_RawId = Annotated[int, Field(ge=0, lt=1 << 16)]
_Channel = Annotated[int, Field(ge=0, le=255)]


class _Content(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    labels: dict[_RawId, Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]]
    color_map: dict[_RawId, tuple[_Channel, _Channel, _Channel]] = {}  # Blue, green and red.


def read_classes(path: Path) -> dict[int, ClassInfo]:
    """The class of each raw id but 0, in the file's order."""
    try:
        content = _Content.model_validate(yaml.safe_load(path.read_bytes()))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (yaml.YAMLError, ValueError):
        raise InputError(
            f"{path} is not a list of classes: under labels, give lines such as '40: road', "
            "and under color_map, lines such as '40: [255, 0, 255]'"
        ) from None
    names = {raw: name for raw, name in content.labels.items() if raw}
    if not 0 < len(names) == len({*map(name_key, names.values())}) <= MAX_CLASSES:
        raise InputError(f"{path} must name 1 to {MAX_CLASSES} classes: give each name once")
    classes = {raw: new_class(name, place) for place, (raw, name) in enumerate(names.items())}
    for raw in classes.keys() & content.color_map.keys():
        classes[raw] = ClassInfo(names[raw], content.color_map[raw][::-1])
    return classes


def write_classes(path: Path, classes: Mapping[int, ClassInfo]) -> None:
    """Write the class of each raw id. The three learning keys are only for other programs."""
    every = {0: ClassInfo("unlabeled", (0, 0, 0)), **classes}
    content = {
        "labels": {raw: info.name for raw, info in every.items()},
        "color_map": {raw: [*info.color[::-1]] for raw, info in every.items()},
        "learning_map": {raw: place for place, raw in enumerate(every)},
        "learning_map_inv": dict(enumerate(every)),
        "learning_ignore": {place: not raw for place, raw in enumerate(every)},
    }
    text = yaml.safe_dump(content, sort_keys=False, allow_unicode=True)
    path.write_text(f"# These sequences are model-labelled, by ocl3dss segment.\n{text}", "utf-8")
