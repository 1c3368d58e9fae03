"""The settings by part, in the order in which the reference and --help show them."""

from .live import LiveSettings

FILES = ("config", "preset", "checkpoint")
DATA = ("dataset", "data", "train_split", "val_split", "classes")
PROTOCOL = (
    *("order", "tasks", "scenes_per_task", "val_scenes", "label_points", "scenario"),
    *("classes_per_task", "first_task_classes", "blur", "epochs"),
)
RUN = ("output", "tensorboard", "node_timeout")
LIVE = tuple(LiveSettings.model_fields)
MODEL = (
    *("strategy", "backbone", "options", "features", "voxel_size", "batch_size", "unknown"),
    "seed",
)
NETWORK = (
    *("decoder", "inputs", "memory_size", "optimizer", "learning_rate", "decoder_learning_rate"),
    *("method_weight", "background", "balance", "averaging", "dice", "augment", "text_encoder"),
)
ENGINE = ("engine", "precision", "recompute", "device")

GROUPS = {
    "files": FILES,
    "data": DATA,
    "protocol": PROTOCOL,
    "run": RUN,
    "input and output": LIVE,
    "model": MODEL,
    "networks": NETWORK,
    "hardware": ("threads", *ENGINE),
}

ONLY_OF_BENCHMARKS = ("train_split", "val_split", *PROTOCOL, *RUN)
ONLY_OF_ROBOTS = tuple(name for name in LIVE if name != "label_field")
"""The data set `folder` reads label_field too."""
