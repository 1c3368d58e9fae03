"""Learning without Forgetting (Li and Hoiem, 2017): the paper's equation 6."""

from torch import Tensor

from ..extend import Batch, WithTeacher, losses

TEMPERATURE = 2.0


class LearningWithoutForgetting(WithTeacher):
    """The strategy `lwf`."""

    def loss(self, batch: Batch) -> Tensor:
        if self.teacher is None:
            return super().loss(batch)
        old_scores = batch.output_of(self.teacher, batch_statistics=True).scores
        # The softmax spans the new outputs too, or nothing would hold those down.
        distilled = losses.distillation(batch.output.scores, old_scores, TEMPERATURE)
        return super().loss(batch) + self.settings.method_weight * distilled
