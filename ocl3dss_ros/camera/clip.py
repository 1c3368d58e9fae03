"""Scoring every patch of an image against words, with a vision transformer of open_clip.

CLIP describes only a whole image. As in ClearCLIP (Lan et al., 2024), its last block is run with
attention between queries, and without its residual and its MLP, which leaves each patch its own
vector. That attention also fades with distance, which keeps small things apart.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..core.scan import Array
from ..core.words import Word
from ..errors import InputError
from ..networks.clip_models import loading, open_clip_model
from ..networks.sparse.select import require_device
from .matching import WordMatcher
from .windows import prepared, windows

_SETTING, _USUAL = "camera_model", "ViT-B-16-quickgelu"
_CHOICES = "a path, or a name such as ViT-B-16:openai"
_PROMPTS = (
    *("itap of a {}.", "a bad photo of the {}.", "a origami {}.", "a photo of the large {}."),
    *("a {} in a video game.", "art of the {}.", "a photo of the small {}."),
)
"""The seven that OpenAI selected from its eighty for ImageNet."""
_REACH = 2
"""The deviation of the last block's attention, in patches."""


class WordScorer:
    """`model` is open_clip's name:weights, a model's folder, or a file of ViT-B-16's weights."""

    def __init__(self, model: str, device: str = "cpu", threads: int = 1) -> None:
        try:
            require_device(device)
        except InputError as error:  # It names the setting `device`.
            raise InputError(f"camera_{error}") from None
        torch.set_num_threads(threads)
        with loading(_SETTING, model):
            network, self._tokenizer = open_clip_model(_SETTING, str(model), _USUAL, _CHOICES)
        if not _has_patch_vectors(network.visual):
            raise InputError(
                f"{_SETTING}: '{model}' describes no single patches: choose one of open_clip's "
                "own vision transformers, such as ViT-B-16:openai"
            )
        self._network, self._device = network.to(device), torch.device(device)
        *blocks, self._last = network.visual.transformer.resblocks
        self._precision = _fastest_precision(self._device)
        self._blocks = torch.nn.Sequential(*blocks).to(self._precision)
        self._matcher = WordMatcher(self._text_vector)

    def __call__(self, image: Array, words: Sequence[Word]) -> Array:
        """The probability of each word over the whole image, and last that of none of them."""
        if not words:
            raise InputError("words: there are none: give some, as in road,car,terrain=grass")
        return self._matcher.probabilities(self._patch_vectors(image), words)

    @torch.inference_mode()
    def _text_vector(self, text: str) -> Array:
        tokens = self._tokenizer([prompt.format(text) for prompt in _PROMPTS]).to(self._device)
        vectors = _encoded(self._network, tokens)
        return functional.normalize(vectors.mean(dim=0), dim=0).cpu().numpy()

    @torch.inference_mode()
    def _patch_vectors(self, image: Array) -> Array:
        """Unit vectors, of shape (rows, columns, size)."""
        visual = self._network.visual
        mean, deviation = (np.float32(visual.preprocess_cfg[name]) for name in ("mean", "std"))
        pixels = torch.from_numpy((prepared(image, visual.patch_size) - mean) / deviation)
        patches = visual.conv1(pixels.to(self._device).permute(2, 0, 1)).permute(1, 2, 0)
        vectors = patches.new_zeros(*patches.shape[:2], visual.output_dim)
        for window in windows(*patches.shape[:2]):
            vectors[window] += self._in_window(patches[window])
        return functional.normalize(vectors, dim=2).cpu().numpy()

    def _in_window(self, patches: Tensor) -> Tensor:
        visual, shape, attention = self._network.visual, patches.shape[:2], self._last.attn
        first, places = visual.positional_embedding[:1], visual.positional_embedding[1:]
        places = places.T.unflatten(1, visual.grid_size)[None]
        places = functional.interpolate(places, shape, mode="bicubic")[0].permute(1, 2, 0)
        tokens = torch.cat([visual.class_embedding + first, (patches + places).flatten(0, 1)])
        tokens = self._blocks(visual.ln_pre(tokens[None]).to(self._precision))[:, 1:].float()
        mixed = functional.linear(
            self._last.ln_1(tokens), attention.in_proj_weight, attention.in_proj_bias
        )
        queries, _, values = mixed.unflatten(2, (3, attention.num_heads, -1)).permute(2, 0, 3, 1, 4)
        cells = torch.cartesian_prod(*map(torch.arange, shape)).to(tokens)
        fading = -0.5 * (torch.cdist(cells, cells) / _REACH) ** 2
        attended = functional.scaled_dot_product_attention(queries, queries, values, fading)
        vectors = visual.ln_post(attention.out_proj(attended[0].transpose(0, 1).flatten(1)))
        return functional.normalize(vectors @ visual.proj, dim=1).unflatten(0, shape)


def _encoded(network: Any, tokens: Tensor) -> Tensor:
    """Unit vectors. A causal tower need not read the padding, which takes most of its time."""
    mask = getattr(network, "attn_mask", None)
    if mask is None or network.text_pool_type != "argmax" or network.output_dict:
        return network.encode_text(tokens, normalize=True)
    end = int(tokens.argmax(dim=1).max()) + 1
    cut = {
        "positional_embedding": network.positional_embedding[:end],
        "attn_mask": mask[:end, :end],
    }
    return torch.func.functional_call(network, cut, (None, tokens[:, :end]))[1]


def _has_patch_vectors(visual: torch.nn.Module) -> bool:
    """ResNets, timm's towers and those that pool by attention have none in the text's space."""
    return type(visual).__name__ == "VisionTransformer" and visual.attn_pool is None


def _fastest_precision(device: torch.device) -> torch.dtype:
    """bfloat16 is far faster on a CPU that has instructions for it, and far slower on any other."""
    is_native = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    return torch.bfloat16 if device.type == "cpu" and is_native() else torch.float32
