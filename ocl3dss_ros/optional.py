"""What to say when a light install lacks torch."""

import platform
from importlib.util import find_spec

from .errors import InputError


def require_torch(strategy: str) -> None:
    if strategy == "analytic" or find_spec("torch"):
        return
    remedy = "run pip install '.[networks]' in the checkout"
    if platform.machine() == "aarch64":
        remedy = "install the build for your board (on a Jetson, NVIDIA's)"
    raise InputError(
        f"strategy: {strategy} trains a network, and torch is not installed: "
        f"{remedy}, or use analytic"
    )
