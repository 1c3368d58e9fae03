"""Replay that reads each label for what it says: other means any class but the labelled ones."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..extend import Batch, Example, ExperienceReplay, keyed_rng

_FIT_STEPS = 30
_FIT_PENALTY = 1e-3


class PartialReplay(ExperienceReplay):
    """The strategy `partial_er`."""

    def replayed(self, new: Sequence[Example]) -> list[Example]:
        """A stored scan for each new one. The classes that the new ones do not label take turns."""
        labelled = {class_id for example in new for class_id in example.classes}
        classes = [c for c in self.memory.classes if c not in labelled] or self.memory.classes
        if not classes:
            return []
        recalled = []
        for task, position in (example.key for example in new):
            turn, index = divmod(position, len(classes))
            slots = self.memory.slots([classes[index]])
            rng = keyed_rng(self.settings.seed, "replay", task, classes[index])
            slot = rng.permutation(len(slots))[turn % len(slots)]
            recalled.append(self.memory.recall(*slots[slot]))
        return recalled

    def loss(self, batch: Batch) -> Tensor:
        return self.partly_supervised(batch.output.scores, batch.targets)

    def after_update(self, batch: Batch, new: Sequence[Example]) -> None:
        known = self.memory.classes
        super().after_update(batch, new)
        fresh = [class_id for class_id in self.memory.classes if class_id not in known]
        # A click has one label, which says nothing of where its class ends.
        labels = batch.counts[: batch.targets[batch.new - 1].rows.stop].any(dim=0).sum()
        if fresh and labels > 1 and self.settings.decoder == "conv":  # Only its outputs are linear.
            self._fit_outputs(batch, batch.network.columns(fresh))

    def _fit_outputs(self, batch: Batch, columns: list[int]) -> None:
        """Solve for new outputs on their first batch: by steps, they would trail the old ones."""
        outputs = batch.network.decoder.get_submodule("outputs")
        assert isinstance(outputs, torch.nn.ParameterList)
        features = torch.nn.functional.pad(batch.output.features.detach(), (0, 1), value=1)
        weights = torch.stack([outputs[c].detach() for c in columns], dim=1).requires_grad_()
        indices = torch.tensor(columns, device=features.device)
        solver = torch.optim.LBFGS([weights], max_iter=_FIT_STEPS, line_search_fn="strong_wolfe")

        def cost() -> Tensor:
            solver.zero_grad()
            scores = batch.output.scores.detach().index_copy(1, indices, features @ weights)
            penalty = _FIT_PENALTY * weights[:-1].square().sum()
            loss = self.partly_supervised(scores, batch.targets) + penalty
            loss.backward()
            return loss.detach()

        solver.step(cost)
        if weights.isfinite().all():
            for column, fitted in zip(columns, weights.detach().T, strict=True):
                outputs[column].data.copy_(fitted)
