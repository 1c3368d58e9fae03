"""Text embeddings of class names, for language guidance. They are computed once and cached."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..core.scan import Array
from ..errors import InputError
from ..io.files import cache_folder, replacing
from .clip_models import loading, open_clip_model

_CLIP = "ViT-B-32-quickgelu"
_MINILM = "sentence-transformers/all-MiniLM-L6-v2"
_CACHE_VERSION = 2  # Raise it when an encoder's vector for the same text changes.


def embed(encoder: str, names: Sequence[str]) -> dict[str, Array]:
    """A unit vector for each class name."""
    prompts = {name: f"A photo of {name}" for name in names}
    files = {name: _cache_file(encoder, prompt) for name, prompt in prompts.items()}
    vectors = {name: np.load(file) for name, file in files.items() if os.path.isfile(file)}
    if missing := [name for name in files if name not in vectors]:
        vectors |= zip(missing, _encode(encoder, [prompts[name] for name in missing]), strict=True)
    for name in missing:
        with suppress(InputError), replacing(files[name]) as partial:  # It may be read-only.
            np.save(partial, vectors[name])
    return {name: vectors[name] for name in files}


def _cache_file(encoder: str, text: str) -> Path:
    path = Path(encoder.rpartition(":")[2]).expanduser()
    files = [file for file in (path, *sorted(path.glob("*"))) if file.is_file()]
    stamps = [(str(file.resolve()), file.stat().st_mtime_ns) for file in files]
    digest = hashlib.sha256(repr((_CACHE_VERSION, encoder, stamps, text)).encode()).hexdigest()
    return cache_folder() / "text" / f"{digest[:32]}.npy"


def _encode(encoder: str, texts: list[str]) -> Array:
    minilm = encoder.lower() == "minilm"
    with torch.no_grad(), loading("text_encoder", encoder, "" if minilm else ", or choose minilm"):
        vectors = _minilm(texts) if minilm else _open_clip(encoder, texts)
    return torch.nn.functional.normalize(vectors.float(), dim=1).numpy()


def _minilm(texts: list[str]) -> Tensor:
    from transformers import AutoModel, AutoTokenizer
    from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()
    tokenizer = AutoTokenizer.from_pretrained(_MINILM)
    model = AutoModel.from_pretrained(_MINILM)
    # One at a time, so that a vector does not depend on which others were missing.
    return torch.cat([model(**tokenizer(text, return_tensors="pt"))[0].mean(1) for text in texts])


def _open_clip(encoder: str, texts: list[str]) -> Tensor:
    choices = "clip, minilm, a path, or a name such as ViT-B-32:laion2b_s34b_b79k"
    model, tokenizer = open_clip_model("text_encoder", encoder, _CLIP, choices)
    return torch.cat([model.encode_text(tokenizer([text])) for text in texts])
