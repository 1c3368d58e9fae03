"""Each setting in words, for --help, launch arguments and docs/reference/settings.md."""

import json
import sys
from typing import Any, Literal, get_args, get_origin

from . import DEFAULTS, Group, Scope, Settings, names_in
from .names import BUILT_IN
from .unused import NEVER_SAVED

# Where the live node has another meaning or default than a benchmark.
LIVE_HELP = {
    "dataset": "The data set whose classes a new model starts with. Default: none.",
    "data": "A ROS 1 or ROS 2 bag to play in a loop.",
    "classes": "Names for the ids 0, 1, ... of labels: a comma list.",
    "topic": "The input cloud, or a comma list for several lidars. Default: points.",
    "unknown": "Points unlike any learned class get 65535. Default: true, without a data set.",
    "checkpoint": "The model's file, loaded at the start and saved as it changes. "
    "Default: $ROS_HOME/ocl3dss/NAMESPACE-TOPIC.safetensors.",
}

_HEAD = """# Settings

You can give a setting as a flag (`--voxel-size 0.1`), a launch argument (`voxel_size:=0.1`), a
YAML key (`voxel_size: 0.1`), a ROS parameter or a keyword of `Settings`. Explicit values win over
the `config` file, which wins over `preset`, which wins over the defaults. A command's `--help`
shows its own settings and defaults. The last column says whether a saved model can be loaded with
another value.

A setting that has no effect, such as `learning_rate` for `analytic` or `order` for the live node,
is accepted. It gets a warning unless it has its default value, and it does not set two runs apart
in a report.

`python -m ocl3dss_ros.settings.reference > docs/reference/settings.md` writes this page.
"""


def help_of(name: str) -> str:
    """A setting's description, with its choices and its default."""
    field = Settings.model_fields[name]
    text = field.description or ""
    if name in BUILT_IN:
        text += f" One of: {', '.join(BUILT_IN[name])}; or a plug-in."
    elif choices := _choices(field.annotation):
        text += f" One of: {', '.join(choices)}."
    if field.default not in (None, {}, "") and "default" not in text.lower():
        shown = str(field.default)
        text += f" Default: {shown.lower() if isinstance(field.default, bool) else shown}."
    return text


def page() -> str:
    """The content of docs/reference/settings.md."""
    when_saved = dict.fromkeys(names_in(Scope.MODEL), "fixed")
    when_saved |= dict.fromkeys(names_in(Scope.USE), "kept unless given")
    when_saved |= dict.fromkeys(NEVER_SAVED, "not saved")
    lines = [_HEAD]
    for group in Group:
        lines.append(f"\n## {group.title.capitalize()}\n\n")
        lines.append("| setting | what it sets | in a saved model |\n|---|---|---|\n")
        for name in names_in(group):
            about = help_of(name).replace("|", "\\|")
            lines.append(f"| `{name}` | {about} | {when_saved.get(name, 'free')} |\n")
    return "".join(lines)


def launch_arguments() -> str:
    """The content of ros/launch_arguments.json. Launch files cannot import the settings."""
    every = {name: help_of(name) for group in Group for name in names_in(group)}
    content = {"settings": every, "live": LIVE_HELP, "node_timeout": DEFAULTS["node_timeout"]}
    return json.dumps(content, indent=1) + "\n"


def _choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for part in get_args(annotation) for choice in _choices(part)]


if __name__ == "__main__":
    print(launch_arguments() if "--launch" in sys.argv else page(), end="")
