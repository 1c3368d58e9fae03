"""DER++ (Buzzega et al., 2020) as a plug-in: replay that also holds the scores it once gave.

ocl3dss benchmark --strategy examples/der.py:DarkReplay --options alpha=0.3
"""

import torch
from pydantic import BaseModel, NonNegativeFloat

from ocl3dss_ros.extend import ExperienceReplay, options_of

STRIDE = 16  # Scores are kept for every 16th point.


class DarkReplay(ExperienceReplay):
    class Options(BaseModel):
        alpha: NonNegativeFloat = 0.3

    def __init__(self, settings):
        super().__init__(settings)
        self.alpha = options_of(self.Options, settings).alpha
        self.scores = {}

    def sampled(self, batch, place):
        scores = batch.output.scores[batch.targets[place].rows]
        return scores[batch.scenes[place].voxels.inverse[::STRIDE]]

    def loss(self, batch):
        loss = super().loss(batch)
        for place in range(batch.new, len(batch.examples)):
            old = torch.tensor(self.scores[batch.examples[place].key], device=loss.device)
            now = self.sampled(batch, place)[:, : old.shape[1]]
            loss = loss + self.alpha * (now - old).square().mean() / batch.new
        return loss

    def after_update(self, batch, new):
        super().after_update(batch, new)
        for place, example in enumerate(new):
            self.scores[example.key] = self.sampled(batch, place).detach().cpu().numpy()
        self.scores = {key: self.scores[key] for key in sorted(self.memory.keys)}

    def state(self):
        return {**super().state(), "scores": [[*key, old] for key, old in self.scores.items()]}

    def restore(self, state, network):
        super().restore(state, network)
        self.scores = {(task, place): old for task, place, old in state["scores"]}
