"""The settings that name a built-in part or a plug-in."""

from importlib.metadata import EntryPoints, entry_points

from pydantic import AfterValidator

from ..errors import InputError, suggestion

WITHOUT_TORCH = ("geometric", "pretrained")  # The backbones that only analytic can use.
BUILT_IN = {
    "dataset": (
        "street", "rooms", "semantickitti", "semantickitti19", "nuscenes", "scannet", "s3dis",
        "folder", "bag", "none",
    ),
    "strategy": (
        "analytic", "partial_er", "ft", "mas", "lwf", "er", "yang", "lg_clip", "er_lg_clip",
        "mib", "ewc", "er_ace", "gdumb", "joint",
    ),
    "backbone": (*WITHOUT_TORCH, "unet_small", "res16unet34a"),
}  # fmt: skip


def installed_plugins(kind: str) -> EntryPoints:
    """The entry points of the plug-ins of this kind."""
    return entry_points(group=f"ocl3dss.{kind}")


def known_name(kind: str) -> AfterValidator:
    """A validator of such a name. It imports no plug-in, so reading settings runs no code."""

    def checked(name: str) -> str:
        if name.lower() in BUILT_IN[kind]:
            return name.lower()
        if ":" in name or name in installed_plugins(kind).names:
            return name
        hint = suggestion(name, [*BUILT_IN[kind], *sorted(installed_plugins(kind).names)])
        raise InputError(f"{kind}: unknown value '{name}': {hint}")

    return AfterValidator(checked)
