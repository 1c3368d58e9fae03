"""Memory Aware Synapses (Aljundi et al., 2018): the paper's equations 4 and 5."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ..extend import Batch, Example, Network, Settings, Strategy

Named = dict[str, Tensor]


def penalty(parameters: Named, anchor: Named, importance: Named) -> Tensor | int:
    """How far the parameters have moved from their anchor, weighed by importance."""
    return sum((importance[n] * (parameters[n] - anchor[n]).square()).sum() for n in importance)


class MemoryAwareSynapses(Strategy):
    """The strategy `mas`."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._anchor: Named = {}
        self._importance: Named = {}
        # A task's scans are seen once, so their importances are summed as they pass.
        self._sums: Named = {}
        self._scans = 0

    def importance(self, scores: Tensor, counts: Tensor, parameters: Named) -> Named:
        """How much each parameter moves the squared length of a voxel's scores, on average."""
        length = scores.square().sum(dim=1).mean()
        gradients = torch.autograd.grad(length, [*parameters.values()], materialize_grads=True)
        return {name: gradient.abs() for name, gradient in zip(parameters, gradients, strict=True)}

    def end_task(self, network: Network) -> None:
        for name, total in self._sums.items():
            self._importance[name] = self._importance.get(name, 0) + total / self._scans
        self._anchor = {name: value.detach().clone() for name, value in _trained(network).items()}
        self._sums = {}
        self._scans = 0

    def loss(self, batch: Batch) -> Tensor:
        drift = penalty(_trained(batch.network), self._anchor, self._importance)
        return super().loss(batch) + self.settings.method_weight * drift

    def after_update(self, batch: Batch, new: Sequence[Example]) -> None:
        batch.network.eval()
        for scene, target in zip(batch.scenes, batch.targets, strict=True):
            scores = batch.network([scene], batch.engine).scores
            found = self.importance(scores, target.counts, _trained(batch.network))
            for name, value in found.items():
                self._sums[name] = self._sums.get(name, 0) + value
            self._scans += 1

    def state(self) -> dict[str, Any]:
        parts = {"anchor": self._anchor, "importance": self._importance, "sums": self._sums}
        arrays = {
            part: {name: value.cpu().numpy() for name, value in values.items()}
            for part, values in parts.items()
        }
        return {**arrays, "scans": self._scans}

    def restore(self, state: dict[str, Any], network: Network) -> None:
        def tensors(arrays: dict[str, Any]) -> Named:
            device = self.settings.device
            return {name: torch.tensor(value, device=device) for name, value in arrays.items()}

        self._anchor = tensors(state["anchor"])
        self._importance = tensors(state["importance"])
        self._sums = tensors(state["sums"])
        self._scans = state["scans"]


def _trained(network: Network) -> Named:
    return {name: value for name, value in network.named_parameters() if value.requires_grad}
