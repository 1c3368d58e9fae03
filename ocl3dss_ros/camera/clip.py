"""Scoring every patch of an image against words, with a vision transformer of open_clip.

CLIP describes only a whole image. As in ClearCLIP (Lan et al., 2024), its last block is run with
attention between queries, and without its residual and its MLP, which leaves each patch its own
vector. That attention also fades with distance, which keeps small things apart.
"""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import numpy as np
import torch
from PIL import Image
from scipy.special import softmax
from torch import Tensor
from torch.nn import functional

from ..core.classes import Word
from ..core.scan import Array
from ..errors import InputError
from ..networks.clip_models import loading, open_clip_model
from ..networks.downloads import Report, on_terminal
from ..networks.sparse.select import require_device

_SETTING = "camera_model"
_USUAL_MODEL = "ViT-B-16-quickgelu"
_CHOICES = "a path, or a name such as ViT-B-16:openai"
_PROMPTS = (
    *("itap of a {}.", "a bad photo of the {}.", "a origami {}.", "a photo of the large {}."),
    *("a {} in a video game.", "art of the {}.", "a photo of the small {}."),
)
"""The seven that OpenAI selected from its eighty for ImageNet."""
_ATTENTION_REACH = 2  # The deviation of the last block's attention, in patches.
_PATCHES = 1800  # Of an image of any size and shape, so that its time is always about the same.
_WINDOW = 14  # In patches. Larger windows than CLIP was trained on lose thin things.
_OVERLAP = 4
_MIN_GAMMA = 0.6
_COMMON = (
    *("sky", "building", "wall", "fence", "pole", "sign", "tree", "bush", "grass", "road"),
    *("sidewalk", "dirt", "rock", "water", "snow", "car", "truck", "bicycle", "person", "animal"),
    *("floor", "ceiling", "door", "window", "stairs", "table", "chair", "sofa", "bed", "shelf"),
    *("cabinet", "box", "screen", "lamp", "curtain", "machine"),
)
_MIN_LIKENESS = 0.3  # A description means its nearest common thing, if that is so alike,
_LIKENESS_SHARE = 0.75  # and any other that has this share of that likeness.
_HANDICAP = 0.01  # Taken from a common thing's cosine, as it may be a part of what a word names.
_SHARPNESS = 60


class WordScorer:
    """`model` is open_clip's name:weights, a model's folder, or a file of ViT-B-16's weights."""

    def __init__(
        self, model: str, device: str = "cpu", threads: int = 1, report: Report = on_terminal
    ) -> None:
        try:
            require_device(device)
        except InputError as error:  # It names the setting `device`.
            raise InputError(f"camera_{error}") from None
        torch.set_num_threads(threads)
        with loading(_SETTING, model):
            network, self._tokenizer = open_clip_model(
                _SETTING, str(model), _USUAL_MODEL, _CHOICES, report
            )
        if not _has_patch_vectors(network.visual):
            raise InputError(
                f"{_SETTING}: '{model}' describes no single patches: choose one of open_clip's "
                "own vision transformers, such as ViT-B-16:openai"
            )
        self._network = network.to(device)
        self._device = torch.device(device)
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
        """The patches' unit vectors, of shape (rows, columns, size)."""
        visual = self._network.visual
        mean, deviation = (np.float32(visual.preprocess_cfg[name]) for name in ("mean", "std"))
        pixels = torch.from_numpy((prepared(image, visual.patch_size) - mean) / deviation)
        patches = visual.conv1(pixels.to(self._device).permute(2, 0, 1)).permute(1, 2, 0)
        vectors = patches.new_zeros(*patches.shape[:2], visual.output_dim)
        for window in windows(*patches.shape[:2]):
            vectors[window] += self._in_window(patches[window])
        return functional.normalize(vectors, dim=2).cpu().numpy()

    def _in_window(self, patches: Tensor) -> Tensor:
        visual = self._network.visual
        shape = patches.shape[:2]
        attention = self._last.attn
        first = visual.positional_embedding[:1]
        places = visual.positional_embedding[1:]
        places = places.T.unflatten(1, visual.grid_size)[None]
        places = functional.interpolate(places, shape, mode="bicubic")[0].permute(1, 2, 0)
        tokens = torch.cat([visual.class_embedding + first, (patches + places).flatten(0, 1)])
        tokens = self._blocks(visual.ln_pre(tokens[None]).to(self._precision))[:, 1:].float()
        mixed = functional.linear(
            self._last.ln_1(tokens), attention.in_proj_weight, attention.in_proj_bias
        )
        queries, _, values = mixed.unflatten(2, (3, attention.num_heads, -1)).permute(2, 0, 3, 1, 4)
        cells = torch.cartesian_prod(*map(torch.arange, shape)).to(tokens)
        fading = -0.5 * (torch.cdist(cells, cells) / _ATTENTION_REACH) ** 2
        attended = functional.scaled_dot_product_attention(queries, queries, values, fading)
        vectors = visual.ln_post(attention.out_proj(attended[0].transpose(0, 1).flatten(1)))
        return functional.normalize(vectors @ visual.proj, dim=1).unflatten(0, shape)


def prepared(image: Array, patch_size: tuple[int, int]) -> Array:
    """The image as whole patches, from 0 to 1. A dark one is brightened, to show its shadows."""
    if image.ndim != 3 or image.shape[2] != 3 or image.dtype != np.uint8 or not image.size:
        raise InputError(f"the image is {image.dtype} of shape {image.shape}: give uint8 RGB")
    rows = int(np.clip(round((_PATCHES * image.shape[0] / image.shape[1]) ** 0.5), 1, _PATCHES))
    size = _PATCHES // rows * patch_size[1], rows * patch_size[0]
    pixels = np.asarray(Image.fromarray(image).resize(size, Image.Resampling.BICUBIC), np.float32)
    pixels /= 255
    median = np.median(pixels[::8, ::8].mean(axis=2)).clip(0.01, 0.5)
    return pixels ** np.float32(max(np.log(0.5) / np.log(median), _MIN_GAMMA))


def windows(rows: int, columns: int) -> list[tuple[slice, slice]]:
    """Equal windows that cover a grid of patches."""
    return [*product(_spans(rows), _spans(columns))]


def _spans(length: int) -> list[slice]:
    count = max(-(-(length - _OVERLAP) // (_WINDOW - _OVERLAP)), 1)
    size = -(-(length + (count - 1) * _OVERLAP) // count)
    starts = np.linspace(0, length - size, count).round().astype(int).tolist()
    return [slice(start, start + size) for start in starts]


def _encoded(network: Any, tokens: Tensor) -> Tensor:
    """The texts' unit vectors. A causal tower need not read the padding, which is slow."""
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


class WordMatcher:
    """CLIP only ranks texts, so the words compete with common things, which stand for none of them.

    `encode` gives a text's unit vector.
    """

    def __init__(self, encode: Callable[[str], Array]) -> None:
        self._encode = encode
        self._known: dict[str, Array] = {}

    def probabilities(self, patches: Array, words: Sequence[Word]) -> Array:
        """A map for each word and one for none. `patches` is rows x columns x size."""
        own = [self._vectors(word.descriptions) for word in words]
        texts = (*own, self._rivals(np.vstack(own)))
        cosines = np.stack([(patches @ each.T).max(axis=2, initial=-1) for each in texts])
        cosines[-1] -= _HANDICAP
        return softmax(_SHARPNESS * cosines, axis=0).astype(np.float32)

    def _rivals(self, descriptions: Array) -> Array:
        """The common things that no description means."""
        common = self._vectors(_COMMON)
        # All texts point much the same way, which says nothing of their meaning.
        centre = common.mean(axis=0)
        likeness = _unit(descriptions - centre) @ _unit(common - centre).T
        least = np.maximum(_LIKENESS_SHARE * likeness.max(axis=1, keepdims=True), _MIN_LIKENESS)
        return common[(likeness < least).all(axis=0)]

    def _vectors(self, texts: Sequence[str]) -> Array:
        self._known |= {text: self._encode(text) for text in texts if text not in self._known}
        return np.stack([self._known[text] for text in texts])


def _unit(rows: Array) -> Array:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-3)
