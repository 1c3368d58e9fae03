"""Reads `backbone_weights`, and refuses weights that do not fit the backbone in every way."""

import os
from collections.abc import Mapping
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from .. import plugins
from ..errors import InputError
from ..io import checkpoint
from ..settings import Settings
from ..settings.names import BUILT_IN

_BACKBONE_PREFIX = "backbone."
_BATCH_COUNTER = "num_batches_tracked"  # Batch norm's, on which no output depends.


def read_weights(settings: Settings) -> dict[str, Tensor]:
    """The backbone's state dict, from a network's checkpoint or a plain safetensors file."""
    path = settings.backbone_weights
    assert path is not None
    if not os.path.isfile(path):
        raise _refusal(settings, "is not a file: give a network's checkpoint or a state dict")
    try:
        with safe_open(path, "pt") as file:
            if "ocl3dss_format_version" not in (file.metadata() or {}):
                return {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError) as error:
        remedy = "save the state dict with safetensors.torch.save_file"
        raise _refusal(settings, f"cannot be read as safetensors ({error}): {remedy}") from None
    try:
        state = checkpoint.read(path)
    except InputError as error:
        raise InputError(str(error).replace("checkpoint:", "backbone_weights:", 1)) from None
    method = state.get("method", {})
    # The running average, where there is one, is what predicts.
    weights = {**method.get("weights", {}), **method.get("average", {})}
    names = [name for name in weights if name.startswith(_BACKBONE_PREFIX)]
    if not names:
        raise _refusal(settings, "holds no trained network: give the checkpoint of one")
    _require_same_settings(settings, state["settings"])
    return {name.removeprefix(_BACKBONE_PREFIX): torch.tensor(weights[name]) for name in names}


def final_width(weights: Mapping[str, Tensor]) -> int | None:
    """The `features` that our U-Net had when it was trained."""
    kernel = weights.get("final.kernel", weights.get("inner.final.kernel"))
    return kernel.shape[1] if kernel is not None and kernel.ndim == 2 else None


def load_weights(
    backbone: nn.Module, weights: Mapping[str, Tensor], settings: Settings, is_saved: bool = False
) -> None:
    """Set every weight of the backbone, or none. `is_saved` says that a model held them."""
    own = backbone.state_dict()
    whose = f"backbone {settings.backbone} with inputs {settings.inputs}"
    if mismatch := _mismatch(weights, own, whose):
        if is_saved:
            raise InputError(f"checkpoint: it {mismatch}: use the plug-in as it was at the time")
        remedy = "give the backbone, inputs and features that it was trained with"
        raise _refusal(settings, f"{mismatch}: {remedy}")
    for name, value in weights.items():
        if not is_saved and not value.to(own[name].dtype).isfinite().all():
            raise _refusal(settings, f"has values in {name} that are not finite: give another")
    backbone.load_state_dict({**own, **weights})


def _mismatch(weights: Mapping[str, Tensor], own: Mapping[str, Tensor], whose: str) -> str:
    missing = [name for name in own if name not in weights and not name.endswith(_BATCH_COUNTER)]
    if missing:
        return f"lacks {_listed(missing)}, which {whose} needs"
    if extra := [name for name in weights if name not in own]:
        return f"has {_listed(extra)}, which {whose} lacks"
    for name, value in weights.items():
        if value.shape != own[name].shape:
            wanted = tuple(own[name].shape)
            return f"has {name} of shape {tuple(value.shape)}, where {whose} has {wanted}"
    return ""


def _require_same_settings(settings: Settings, saved: Mapping[str, Any]) -> None:
    """Refuse weights that expect other inputs or another voxel size, though their shapes fit."""
    given = settings.resolved()
    names = ["inputs", "voxel_size"]
    if settings.strategy != "analytic":  # Its `features` is the size of the random projection.
        names.append("features")
    # Only the class's name counts, because a plug-in's file may have moved.
    if saved["backbone"].rpartition(":")[2] != given["backbone"].rpartition(":")[2]:
        names.insert(0, "backbone")
    elif model := _options_model(settings):
        before = plugins.options_of(model, Settings(options=saved["options"]))
        if before != plugins.options_of(model, settings):
            names.append("options")
    if differing := [name for name in names if saved[name] != given[name]]:
        wanted = ", ".join(f"{name}: {saved[name] or 'null'}" for name in differing)
        raise _refusal(settings, f"was trained with other settings: set {wanted}")


def _options_model(settings: Settings) -> Any:
    if settings.backbone in BUILT_IN["backbone"]:
        return None
    return getattr(plugins.load("backbone", settings.backbone), "Options", None)


def _listed(names: list[str]) -> str:
    return names[0] + (f" and {len(names) - 1} more" if len(names) > 1 else "")


def _refusal(settings: Settings, fault: str) -> InputError:
    return InputError(f"backbone_weights: {settings.backbone_weights} {fault}")
