"""A started, a clicked and a merged model of format 2. Every later release passes these."""

import json
import lzma
from pathlib import Path

import numpy as np
import pytest

from ocl3dss_ros import Learner, Scan
from ocl3dss_ros.cli import main

FOLDER = Path(__file__).with_name("276caf3")
STORED = dict(np.load(FOLDER / "scan.npz"))
SCAN = Scan(STORED["xyz"], STORED["intensity"])
CONTENTS = json.loads((FOLDER / "contents.json").read_text())


def as_json(value):
    return json.loads(json.dumps(value))


def agreement(learner, confidence):
    """Another processor rounds otherwise, which can tip a near tie."""
    return np.mean(np.abs(learner.predict(SCAN).confidence - confidence) < 1e-3)


@pytest.mark.parametrize("is_saved_again", [False, True])
@pytest.mark.parametrize("name", ["started", "clicked", "merged"])
def test_a_model_opens_whole_and_predicts_the_same(name, is_saved_again, tmp_path, capsys):
    path = tmp_path / name
    path.write_bytes(lzma.decompress((FOLDER / f"{name}.safetensors.xz").read_bytes()))
    if is_saved_again:
        Learner.load(path).save(path)
    learner = Learner.load(path)
    content = CONTENTS[name]
    for part in ("classes", "learned", "clicks"):
        assert as_json(getattr(learner, part)) == content[part]
    assert np.mean(learner.predict(SCAN).labels == STORED[name]) > 0.99
    assert agreement(learner, STORED[f"{name}_confidence"]) > 0.95
    assert main(["info", str(path), "--clicks"]) == 0
    assert set(content["info"]) <= set(capsys.readouterr().out.splitlines())

    assert agreement(learner, STORED[f"{name}_undone"]) < 0.9
    learner.undo()
    assert agreement(learner, STORED[f"{name}_undone"]) > 0.95
    assert learner.teach(SCAN, SCAN.xyz[0], "new").number == content["next_click"]
    named = [info for info in as_json(learner.classes) if info[0] not in ("", "new")]
    assert named == [info for info in content["classes_undone"] if info[0]]
