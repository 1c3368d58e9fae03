"""The defaults that depend on other settings: ours for a CPU, and the paper's."""

from collections.abc import Mapping
from typing import Any

from ..errors import InputError
from .names import BUILT_IN, WITHOUT_TORCH

INDOOR = ("rooms", "scannet", "s3dis")
REPLAY = ("er", "er_lg_clip", "er_ace", "partial_er")
FEATURES = 1024  # The size of the random projection of `analytic`.
OUTDOOR_VOXEL_SIZE = 0.2  # Of `analytic` without torch, and so of the starters.
INDOOR_VOXEL_SIZE = 0.05

# Chosen on held-out training sequences and the synthetic street, for unet_small and AdamW.
_ON_DESCRIPTORS = {"inputs": "descriptors", "learning_rate": 5e-3, "decoder_learning_rate": 1.5e-2}
_BALANCED = {**_ON_DESCRIPTORS, "balance": 0.5, "averaging": 0.95}
_BY_STRATEGY: dict[str, dict[str, Any]] = {
    "analytic": {"features": FEATURES},
    "mas": {"decoder_learning_rate": 2e-2, "method_weight": 50},
    "lwf": {"decoder_learning_rate": 2e-2, "method_weight": 6},
    "mib": {"decoder_learning_rate": 2e-2, "method_weight": 3},
    "ewc": {"decoder_learning_rate": 2e-2, "method_weight": 1e6},
    "yang": {"decoder_learning_rate": 2e-2, "method_weight": 0.1},
    "er": _ON_DESCRIPTORS,
    "er_ace": _ON_DESCRIPTORS,
    "gdumb": {**_ON_DESCRIPTORS, "learning_rate_schedule": "cosine"},
    "partial_er": _BALANCED,
    "joint": {**_BALANCED, "batch_size": 2},
}
# Outdoors and indoors. Other backbones have 0.05 for both.
_VOXEL_SIZES = {
    **dict.fromkeys(WITHOUT_TORCH, (OUTDOOR_VOXEL_SIZE, INDOOR_VOXEL_SIZE)),
    "unet_small": (0.2, 0.1),
}

# The paper's table 10: the backbone's rate, the decoder's, and the method's weight.
_COLUMNS = ("mas", "lwf", "er", "lg_clip")
_TABLE_10 = {
    "scannet": ((1e-4, 1e-5, 50), (5e-3, 1e-4, 1), (1e-3, 1e-4, 1), (1e-3, 1e-4, 1)),
    "s3dis": ((1e-4, 1e-4, 50), (5e-3, 1e-4, 1), (1e-3, 1e-4, 1), (1e-4, 1e-4, 1)),
    "semantickitti": ((5e-3, 1e-4, 1), (5e-3, 1e-4, 1), (1e-3, 1e-4, 1), (1e-4, 1e-4, 1)),
}
# Ours: the table has no column for these, so each takes that of its nearest relative.
_NEAREST_COLUMN = {
    **dict.fromkeys(("ft", "er_ace", "gdumb"), "er"),
    "mib": "lwf",
    "ewc": "mas",
    "er_lg_clip": "lg_clip",
}
# These two follow their own authors: Choy et al. (2019) for joint, and Yang et al. (2023).
_AUTHORS_RATES = {"joint": (1e-1, 1e-1, 1), "yang": (1e-3, 1e-3, 1)}
_AUGMENTED = {"weight_decay": 1e-4, "augment": True}
_PAPER_TRAINING: dict[str, dict[str, Any]] = {
    "joint": {**_AUGMENTED, "learning_rate_schedule": "poly", "epochs": 25},
    "yang": {**_AUGMENTED, "learning_rate_schedule": "step", "optimizer": "adam"},
    **{name: {"replay_from": "previous"} for name in ("er", "er_lg_clip", "er_ace")},
}
_MEMORY_SIZE = {"scannet": 200, "s3dis": 50, "semantickitti": 500}


def defaults_for(given: Mapping[str, Any]) -> dict[str, Any]:
    """The defaults that follow from the `given` values, which are not validated yet."""
    strategy = str(given.get("strategy", "analytic"))
    dataset = str(given.get("dataset", "street"))
    if strategy not in BUILT_IN["strategy"]:
        strategy = "er"  # A plug-in starts from the values of replay, its likeliest baseline.
    transformer = given.get("decoder") == "transformer"
    if given.get("preset") == "paper":
        return _paper_defaults(dataset, strategy, transformer)
    values = dict(_BY_STRATEGY.get(strategy, {}))
    values["backbone"] = "unet_small"
    if strategy == "analytic":  # The protocol of a data set's benchmark allows no pre-training.
        is_benchmark = dataset != "none" and not given.get("start_from")
        values["backbone"] = "geometric" if is_benchmark else "pretrained"
    if transformer:
        values["decoder_learning_rate"] = 1e-4
    backbone = str(given.get("backbone", values["backbone"]))
    if strategy == "analytic" and backbone not in BUILT_IN["backbone"]:
        backbone = "geometric"  # A plug-in's features stand beside the descriptors.
    outdoors, indoors = _VOXEL_SIZES.get(backbone, (0.05, 0.05))
    is_indoors = dataset in INDOOR or given.get("start_from") == "indoor"
    values["voxel_size"] = indoors if is_indoors else outdoors
    values["ignore_unannotated"] = dataset in ("semantickitti19", "nuscenes")
    return values


def usual_decay(optimizer: str) -> float:
    """The weight decay that an empty `weight_decay` stands for."""
    return 0.01 if optimizer == "adamw" else 0.0


def _paper_defaults(dataset: str, strategy: str, transformer: bool) -> dict[str, Any]:
    if dataset not in _TABLE_10:
        known = ", ".join(_TABLE_10)
        raise InputError(
            f"preset: the paper has no values for dataset {dataset}: choose from {known}"
        )
    columns = dict(zip(_COLUMNS, _TABLE_10[dataset], strict=True), **_AUTHORS_RATES)
    column = _NEAREST_COLUMN.get(strategy, strategy)
    if column not in columns:
        known = ", ".join([*columns, *_NEAREST_COLUMN])
        raise InputError(f"preset: the paper has no strategy {strategy}: choose from {known}")
    rate, decoder_rate, weight = columns[column]
    return {
        "backbone": "res16unet34a",
        "inputs": "xyz",
        "features": 512,
        "voxel_size": 0.05,
        "batch_size": 5 if strategy in REPLAY else 10,
        "memory_size": _MEMORY_SIZE[dataset],
        "optimizer": "adamw" if transformer else "sgd",
        "learning_rate": rate,
        "decoder_learning_rate": decoder_rate,
        "method_weight": weight,
        "ignore_unannotated": True,
        "recompute": True,
        **_PAPER_TRAINING.get(strategy, {}),
    }
