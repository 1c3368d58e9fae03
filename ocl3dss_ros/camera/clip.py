"""Scoring every patch of an image against words, with a vision transformer of open_clip.

CLIP describes only a whole image. As in ClearCLIP (Lan et al., 2024), its last block is run with
attention between queries, and without its residual and its MLP, which leaves each patch its own.
"""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from ..core.scan import Array
from ..core.words import Word
from ..errors import InputError
from ..networks.clip_models import loading, open_clip_model
from ..networks.sparse.select import require_device
from .vocabulary import PROMPTS, Vocabulary
from .windows import patch_grid, windows

_SETTING, _USUAL = "camera_model", "ViT-B-16"
_CHOICES = "a path, or a name such as ViT-B-16:openai"


class WordScorer:
    """`model` is open_clip's name:weights, a model's folder, or a file of ViT-B-16's weights."""

    def __init__(self, model: str, device: str = "cpu", threads: int = 1) -> None:
        require_device(device)
        torch.set_num_threads(threads)
        with loading(_SETTING, model):
            usual = _USUAL + "-quickgelu"
            network, self._tokenizer = open_clip_model(_SETTING, str(model), usual, _CHOICES)
        if not _has_patch_vectors(network.visual):
            raise InputError(
                f"{_SETTING}: '{model}' describes no single patches: choose one of open_clip's "
                "own vision transformers, such as ViT-B-16:openai"
            )
        self._network, self._device = network.to(device), torch.device(device)
        self._vocabulary = Vocabulary(self._text_vectors)

    def __call__(self, image: Array, words: Sequence[Word]) -> Array:
        """The probability of each word over the whole image, and last that of none of them."""
        if not words:
            raise InputError("words: there are none: give some, as in road,car,terrain=grass")
        return self._vocabulary.probabilities(self._patch_vectors(image), words)

    @torch.inference_mode()
    def _text_vectors(self, texts: Sequence[str]) -> Array:
        vectors = []
        for text in texts:
            tokens = self._tokenizer([prompt.format(text) for prompt in PROMPTS]).to(self._device)
            vectors.append(self._network.encode_text(tokens, normalize=True).mean(dim=0))
        return functional.normalize(torch.stack(vectors), dim=1).cpu().numpy()

    @torch.inference_mode()
    def _patch_vectors(self, image: Array) -> Array:
        """Unit vectors, of shape (rows, columns, size)."""
        if image.ndim != 3 or image.shape[2] != 3 or image.dtype != np.uint8 or not image.size:
            raise InputError(f"the image is {image.dtype} of shape {image.shape}: give uint8 RGB")
        visual, (rows, columns) = self._network.visual, patch_grid(image.shape)
        size = columns * visual.patch_size[1], rows * visual.patch_size[0]
        resized = np.array(Image.fromarray(image).resize(size, Image.Resampling.BICUBIC))
        mean, deviation = (np.float32(visual.preprocess_cfg[name]) for name in ("mean", "std"))
        pixels = torch.from_numpy((resized / np.float32(255) - mean) / deviation)
        patches = visual.conv1(pixels.to(self._device).permute(2, 0, 1)).permute(1, 2, 0)
        vectors = patches.new_zeros(rows, columns, visual.output_dim)
        for window in windows(rows, columns):
            vectors[window] += self._in_window(patches[window])
        return functional.normalize(vectors, dim=2).cpu().numpy()

    def _in_window(self, patches: Tensor) -> Tensor:
        visual, shape = self._network.visual, patches.shape[:2]
        first, places = visual.positional_embedding[:1], visual.positional_embedding[1:]
        places = places.T.unflatten(1, visual.grid_size)[None]
        places = functional.interpolate(places, shape, mode="bicubic")[0].permute(1, 2, 0)
        tokens = torch.cat([visual.class_embedding + first, (patches + places).flatten(0, 1)])
        *blocks, last = visual.transformer.resblocks
        tokens = visual.ln_pre(tokens[None])
        for block in blocks:
            tokens = block(tokens)
        attention = last.attn
        mixed = functional.linear(
            last.ln_1(tokens), attention.in_proj_weight, attention.in_proj_bias
        )
        queries, _, values = mixed.unflatten(2, (3, attention.num_heads, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(queries, queries, values)
        vectors = visual.ln_post(attention.out_proj(attended[0].transpose(0, 1).flatten(1)))
        return functional.normalize(vectors[1:] @ visual.proj, dim=1).unflatten(0, shape)


def _has_patch_vectors(visual: torch.nn.Module) -> bool:
    """ResNets, timm's towers and those that pool by attention have none in the text's space."""
    return type(visual).__name__ == "VisionTransformer" and visual.attn_pool is None
