"""The paper's transformer decoder: a token for each class, which attends to a scene's voxels."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .decoders import cosine_scores, uniform

WIDTH = 512
HEADS = 8
LAYERS = 3
FEED_FORWARD = 1024


class Attention(nn.Module):
    """Multi-head attention of a few tokens to many rows.

    The key and value projections are applied on the tokens' side, which gives the same result
    and keeps one number for each row, token and head.
    """

    def __init__(self, row_width: int, generator: torch.Generator) -> None:
        super().__init__()
        self.query = uniform([WIDTH, HEADS, WIDTH // HEADS], WIDTH, generator)
        self.key = uniform([row_width, HEADS, WIDTH // HEADS], row_width, generator)
        self.value = uniform([row_width, HEADS, WIDTH // HEADS], row_width, generator)
        self.out = uniform([WIDTH, WIDTH], WIDTH, generator)

    def forward(self, tokens: Tensor, rows: Tensor) -> Tensor:
        queries = torch.einsum("tw,whd->thd", tokens, self.query) * (WIDTH // HEADS) ** -0.5
        weights = (torch.einsum("thd,rhd->thr", queries, self.key) @ rows.T).softmax(dim=-1)
        return torch.einsum("thr,rhd->thd", weights @ rows, self.value).flatten(1) @ self.out


class _Layer(nn.Module):
    """Attention among the tokens, attention to the voxels, and a feed-forward step."""

    def __init__(self, width: int, generator: torch.Generator) -> None:
        super().__init__()
        self.among_tokens = Attention(WIDTH, generator)
        self.to_voxels = Attention(width, generator)
        self.widen = uniform([WIDTH, FEED_FORWARD], WIDTH, generator)
        self.narrow = uniform([FEED_FORWARD, WIDTH], FEED_FORWARD, generator)
        self.norms = nn.ModuleList(nn.LayerNorm(WIDTH) for _ in range(3))

    def forward(self, tokens: Tensor, features: Tensor) -> Tensor:
        tokens = self.norms[0](tokens + self.among_tokens(tokens, tokens))
        tokens = self.norms[1](tokens + self.to_voxels(tokens, features))
        return self.norms[2](tokens + (tokens @ self.widen).relu() @ self.narrow)


class TransformerDecoder(nn.Module):
    """The decoder `transformer`. With `language`, tokens start as texts, and scores are cosines."""

    def __init__(self, width: int, language: bool, generator: torch.Generator) -> None:
        super().__init__()
        self._language = language
        self.layers = nn.ModuleList(_Layer(width, generator) for _ in range(LAYERS))
        self.projection = uniform([width, WIDTH], width, generator)
        self.tokens = nn.ParameterList()
        self.add_class(generator)

    def add_class(self, generator: torch.Generator, text: Tensor | None = None) -> None:
        if text is None:
            token = torch.randn(WIDTH, generator=generator)
        else:
            token = nn.functional.pad(text, (0, WIDTH - len(text))) * WIDTH**0.5
        self.tokens.append(nn.Parameter(token, requires_grad=text is None))

    def forward(self, features: Tensor, sizes: Sequence[int]) -> Tensor:
        return torch.cat([self._scene(scene) for scene in features.split(list(sizes))])

    def _scene(self, features: Tensor) -> Tensor:
        tokens = torch.stack(list(self.tokens))
        for layer in self.layers:
            tokens = layer(tokens, features)
        if self._language:
            scores = cosine_scores(features, self.projection, tokens[1:])
            return nn.functional.pad(scores, (1, 0))
        return features @ (self.projection @ tokens.T * WIDTH**-0.5)
