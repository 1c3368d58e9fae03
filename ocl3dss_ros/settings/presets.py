"""Values that depend on other settings: our defaults for a CPU, and the paper's."""

from collections.abc import Mapping
from typing import Any

from ..errors import InputError
from .names import BUILT_IN

INDOOR = ("rooms", "scannet", "s3dis")
REPLAY = ("er", "er_lg_clip", "er_ace", "partial_er")
FEATURES = 1024
"""Of `analytic`."""

# Chosen on held-out training sequences and the synthetic street, for unet_small and AdamW.
_DESCRIBED = {"inputs": "descriptors", "learning_rate": 5e-3, "decoder_learning_rate": 1.5e-2}
_PARTIAL = {**_DESCRIBED, "balance": 0.5, "averaging": 0.95}
_OURS: dict[str, dict[str, Any]] = {
    "analytic": {"features": FEATURES},
    "mas": {"decoder_learning_rate": 2e-2, "method_weight": 50},
    "lwf": {"decoder_learning_rate": 2e-2, "method_weight": 6},
    "mib": {"decoder_learning_rate": 2e-2, "method_weight": 3},
    "ewc": {"decoder_learning_rate": 2e-2, "method_weight": 1e6},
    "yang": {"decoder_learning_rate": 2e-2, "method_weight": 0.1},
    "er": _DESCRIBED,
    "er_ace": _DESCRIBED,
    "gdumb": {**_DESCRIBED, "learning_rate_schedule": "cosine"},
    "partial_er": _PARTIAL,
    "joint": {**_PARTIAL, "batch_size": 2},
}

# The paper's table 10: the backbone's rate, the decoder's, and the method's weight.
_COLUMNS = ("mas", "lwf", "er", "lg_clip")
_TABLE_10 = {
    "scannet": ((1e-4, 1e-5, 50), (5e-3, 1e-4, 1), (1e-3, 1e-4, 1), (1e-3, 1e-4, 1)),
    "s3dis": ((1e-4, 1e-4, 50), (5e-3, 1e-4, 1), (1e-3, 1e-4, 1), (1e-4, 1e-4, 1)),
    "semantickitti": ((5e-3, 1e-4, 1), (5e-3, 1e-4, 1), (1e-3, 1e-4, 1), (1e-4, 1e-4, 1)),
}
# Ours: the table has no column for these, so each takes that of its nearest relative.
_BORROWS = {
    **dict.fromkeys(("ft", "er_ace", "gdumb"), "er"),
    "mib": "lwf",
    "ewc": "mas",
    "er_lg_clip": "lg_clip",
}
# These two follow their own authors: Choy et al. (2019) for joint, and Yang et al. (2023).
_OWN_RATES = {"joint": (1e-1, 1e-1, 1), "yang": (1e-3, 1e-3, 1)}
_AUGMENTED = {"weight_decay": 1e-4, "augment": True}
_PIPELINES: dict[str, dict[str, Any]] = {
    "joint": {**_AUGMENTED, "learning_rate_schedule": "poly", "epochs": 25},
    "yang": {**_AUGMENTED, "learning_rate_schedule": "step", "optimizer": "adam"},
    **{name: {"replay_from": "previous"} for name in ("er", "er_lg_clip", "er_ace")},
}
_MEMORY_SIZE = {"scannet": 200, "s3dis": 50, "semantickitti": 500}


def defaults_for(given: Mapping[str, Any]) -> dict[str, Any]:
    """The defaults that follow from the `given` values, which are not validated yet."""
    strategy, dataset = str(given.get("strategy", "analytic")), str(given.get("dataset", "street"))
    if strategy not in BUILT_IN["strategy"]:
        strategy = "er"  # A plug-in starts from the values of replay, its likeliest baseline.
    transformer = given.get("decoder") == "transformer"
    if given.get("preset") == "paper":
        return _paper(dataset, strategy, transformer)
    values = {"backbone": "geometric" if strategy == "analytic" else "unet_small"}
    sizes = {"geometric": (0.2, 0.05), "unet_small": (0.2, 0.1)}
    backbone = str(given.get("backbone", values["backbone"]))
    if strategy == "analytic" and backbone not in BUILT_IN["backbone"]:
        backbone = "geometric"  # A plug-in's features stand beside the descriptors.
    outdoors, indoors = sizes.get(backbone, (0.05, 0.05))
    return {
        **values,
        **_OURS.get(strategy, {}),
        **({"decoder_learning_rate": 1e-4} if transformer else {}),
        "voxel_size": indoors if dataset in INDOOR else outdoors,
        "ignore_unannotated": dataset in ("semantickitti19", "nuscenes"),
    }


def usual_decay(optimizer: str) -> float:
    """What an empty `weight_decay` stands for."""
    return 0.01 if optimizer == "adamw" else 0.0


def _paper(dataset: str, strategy: str, transformer: bool) -> dict[str, Any]:
    if dataset not in _TABLE_10:
        raise InputError(
            f"preset: the paper has no values for dataset {dataset}: "
            f"choose from {', '.join(_TABLE_10)}"
        )
    rows = dict(zip(_COLUMNS, _TABLE_10[dataset], strict=True), **_OWN_RATES)
    if _BORROWS.get(strategy, strategy) not in rows:
        raise InputError(
            f"preset: the paper has no strategy {strategy}: "
            f"choose from {', '.join([*rows, *_BORROWS])}"
        )
    rate, decoder_rate, weight = rows[_BORROWS.get(strategy, strategy)]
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
        **_PIPELINES.get(strategy, {}),
    }
