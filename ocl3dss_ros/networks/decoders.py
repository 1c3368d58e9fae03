"""From a backbone's features to scores. Column 0 is the background, and classes follow."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

COSINE_SCALE = 10.0  # A language decoder's scores are cosines times this, so a softmax can peak.


def uniform(shape: Sequence[int], fan: int, generator: torch.Generator) -> nn.Parameter:
    """New weights, drawn as torch draws a linear layer's."""
    return nn.Parameter(torch.empty(*shape).uniform_(-(fan**-0.5), fan**-0.5, generator=generator))


class ConvDecoder(nn.Module):
    """A 1 x 1 convolution. Each output is a parameter of its own, so that adding one is free."""

    def __init__(self, width: int, generator: torch.Generator) -> None:
        super().__init__()
        self._width = width
        self.outputs = nn.ParameterList()
        self.add_class(generator)

    def add_class(self, generator: torch.Generator, text: Tensor | None = None) -> None:
        self.outputs.append(uniform([self._width + 1], self._width, generator))

    def forward(self, features: Tensor, sizes: Sequence[int]) -> Tensor:
        weights = torch.stack(list(self.outputs), dim=1)
        return torch.addmm(weights[-1], features, weights[:-1])


class LanguageDecoder(nn.Module):
    """A 1 x 1 convolution into the text encoder's space, then the cosine with each class's text."""

    texts: Tensor

    def __init__(self, width: int, text_width: int, generator: torch.Generator) -> None:
        super().__init__()
        self.projection = uniform([width, text_width], width, generator)
        # The background has no text, so its cosine is always zero.
        self.register_buffer("texts", torch.zeros(1, text_width))

    def add_class(self, generator: torch.Generator, text: Tensor | None = None) -> None:
        assert text is not None
        self.texts = torch.cat([self.texts, text[None].to(self.texts)])

    def forward(self, features: Tensor, sizes: Sequence[int]) -> Tensor:
        return cosine_scores(features, self.projection, self.texts)


def cosine_scores(features: Tensor, projection: Tensor, anchors: Tensor) -> Tensor:
    """The scaled cosine of `features @ projection` with each anchor, without that wide product."""
    dots = features @ (projection @ nn.functional.normalize(anchors, dim=1).T)
    squared_norms = (features @ (projection @ projection.T) * features).sum(dim=1, keepdim=True)
    return COSINE_SCALE * dots * squared_norms.clamp(min=1e-12).rsqrt()
