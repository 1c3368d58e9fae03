"""Loading an open_clip model by its name, folder or file, with failures worded for a setting."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from ..errors import InputError, naming_damage
from .downloads import Report, on_terminal, watching_download


@contextmanager
def loading(setting: str, model: str, alternative: str = "") -> Iterator[None]:
    """Turn a missing library, and weights that cannot be had or read, into one line."""

    def failure(cause: str) -> str:
        return (
            f"{setting}: cannot load the weights of '{model}' ({cause}): download them on "
            f"a machine with a network and give their file or folder{alternative}"
        )

    with naming_damage(failure):
        # The libraries log their own account of a failure, which would bury that one line.
        logging.disable(logging.ERROR)
        try:
            yield
        except ImportError as error:
            raise InputError(
                f"{setting}: {model} needs {error.name or error}: install the extra, with "
                "pip install '.[clip]' in the checkout"
            ) from None
        finally:
            logging.disable(logging.NOTSET)


def open_clip_model(
    setting: str, model: str, usual: str, choices: str, report: Report = on_terminal
) -> tuple[Any, Any]:
    """A model and its tokenizer. `usual` is the architecture of `clip`, and of a lone file."""
    import open_clip

    path = Path(model).expanduser()
    weights: str | None
    if model.lower() == "clip":
        name = usual
        weights = "openai"
    elif path.is_dir():
        name = f"local-dir:{path}"
        weights = None
        if not any(file.suffix in (".safetensors", ".bin", ".pth") for file in path.iterdir()):
            raise InputError(f"{setting}: {path} holds no weights: put the model's file in it")
    elif path.is_file():
        name = usual
        weights = str(path)
    else:
        name, _, weights = model.partition(":")
        if name not in open_clip.list_models():
            raise InputError(
                f"{setting}: '{model}' is no file, folder or open_clip model: give {choices}"
            )
        weights = weights or next(iter(open_clip.list_pretrained_tags_by_model(name)), None)
    # OpenAI's weights, among others, were trained with QuickGELU, which a plain name leaves out.
    known = open_clip.get_pretrained_cfg(name, weights or "")
    is_quick = known.get("quick_gelu", False)
    source = known.get("hf_hub")
    with watching_download(setting, source, report) if source else nullcontext():
        network = open_clip.create_model(
            name, weights, force_quick_gelu=is_quick, require_pretrained=True
        )
    return network.eval(), open_clip.get_tokenizer(name)
