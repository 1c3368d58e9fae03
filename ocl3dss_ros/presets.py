"""Values that depend on other settings, and the combinations that are refused."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from .errors import InputError

if TYPE_CHECKING:
    from .settings import Settings

INDOOR = ("rooms", "scannet", "s3dis")


def defaults_for(given: Mapping[str, Any]) -> dict[str, Any]:
    strategy = given.get("strategy", "analytic")
    values: dict[str, Any] = {"backbone": "geometric" if strategy == "analytic" else "unet_small"}
    backbone = given.get("backbone", values["backbone"])
    indoor = given.get("dataset") in INDOOR
    if backbone == "geometric":
        values["voxel_size"] = 0.05 if indoor else 0.2
    elif backbone == "unet_small":
        values["voxel_size"] = 0.1 if indoor else 0.2
    else:
        values["voxel_size"] = 0.05
    return values


def refuse_nonsense(settings: "Settings") -> None:
    if (settings.strategy == "analytic") != (settings.backbone == "geometric"):
        raise InputError("backbone: geometric goes with strategy analytic, and no other does")
