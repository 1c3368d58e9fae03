"""The settings that name a built-in part or a plug-in."""

from collections.abc import Callable
from importlib.metadata import entry_points

from ..errors import InputError, suggestion

BUILT_IN = {
    "dataset": (
        *("street", "rooms", "semantickitti", "semantickitti19", "nuscenes", "scannet", "s3dis"),
        *("folder", "bag", "none"),
    ),
    "strategy": (
        *("analytic", "partial_er", "ft", "mas", "lwf", "er", "yang"),
        *("lg_clip", "er_lg_clip", "mib", "ewc", "er_ace", "gdumb", "joint"),
    ),
    "backbone": ("geometric", "unet_small", "res16unet34a"),
}


def group_of(kind: str) -> str:
    """The entry-point group for plug-ins of this kind."""
    return f"ocl3dss.{kind}"


def name_of(kind: str) -> Callable[[str], str]:
    """A validator. It imports no plug-in, so reading a file's settings runs no code."""

    def checked(name: str) -> str:
        if name.lower() in BUILT_IN[kind]:
            return name.lower()
        if ":" in name or name in (names := entry_points(group=group_of(kind)).names):
            return name
        hint = suggestion(name, [*BUILT_IN[kind], *sorted(names)])
        raise InputError(f"{kind}: unknown value '{name}': {hint}")

    return checked
