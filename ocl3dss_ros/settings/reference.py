"""Each setting in words, for --help, launch arguments and docs/settings.md."""

from typing import Any, Literal, get_args, get_origin

from . import Settings
from .names import BUILT_IN

_HEAD = """# Settings

A setting has one name: a YAML key (`voxel_size: 0.1`), a ROS parameter, a launch argument
(`voxel_size:=0.1`), a flag (`--voxel-size 0.1`) and a keyword of `Settings`. Explicit values win
over the `config` file, which wins over `preset`, which wins over the defaults.

`python -m ocl3dss_ros.settings.reference > docs/settings.md` writes this page.

| setting | meaning |
|---|---|
"""


def describe(name: str) -> str:
    field = Settings.model_fields[name]
    text = field.description or ""
    if name in BUILT_IN:
        text += f" One of: {', '.join(BUILT_IN[name])}; or a plug-in."
    elif choices := _choices(field.annotation):
        text += f" One of: {', '.join(choices)}."
    if field.default not in (None, {}, "") and "default" not in text.lower():
        text += f" Default: {str(field.default).lower()}."
    return text


def page() -> str:
    return _HEAD + "".join(f"| `{name}` | {describe(name)} |\n" for name in Settings.model_fields)


def _choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for part in get_args(annotation) for choice in _choices(part)]


if __name__ == "__main__":
    print(page(), end="")
