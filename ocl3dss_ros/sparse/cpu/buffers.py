"""Memory for activations."""

import torch
from torch import Tensor


def empty(*shape: int) -> Tensor:
    return torch.empty(shape, dtype=torch.float32)
