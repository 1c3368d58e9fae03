"""Saved models, for the tests of `merge` and `info`."""

import lzma
from pathlib import Path

from ocl3dss_ros import Learner, Settings
from ocl3dss_ros.io import checkpoint

RELEASED = Path(__file__).with_name("released")


def small(**values):
    return Learner(Settings(**{"dataset": "none", "features": 64, "threads": 1, **values}))


def saved(learner, path):
    learner.save(path)
    return path


def released(name, folder):
    path = folder / Path(name).name
    path.write_bytes(lzma.decompress((RELEASED / f"{name}.safetensors.xz").read_bytes()))
    return path


def with_plugin(path, kind):
    """Have the file name a plug-in, whose import would make the file that is returned."""
    module, mark = path.with_name("plugin.py"), path.with_name("imported")
    module.write_text(f"open({str(mark)!r}, 'w').close()")
    state = checkpoint.read(path)
    state["settings"][kind] = f"{module}:Part"
    checkpoint.write(path, state)
    return mark
