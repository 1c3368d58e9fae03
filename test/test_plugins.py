import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import yaml
from toys import BUILDING, CAR, teach, toy_scan

from ocl3dss_ros import InputError, Learner, Settings, plugins
from ocl3dss_ros.benchmark.run import run
from ocl3dss_ros.io.results import read_results

EXAMPLE = Path(__file__).parents[1] / "examples" / "der.py"
PARTS = """
import numpy as np
from pydantic import BaseModel
from torch import nn
from ocl3dss_ros import Scan
from ocl3dss_ros.extend import ClassInfo, Dataset, Scene, options_of

class Slabs(Dataset):
    classes = (ClassInfo("<b>a&b_%</b>", (255, 0, 0)), ClassInfo("$x^$ [/b]", (0, 0, 255)))
    def __init__(self, settings):
        self.train, self.val = [Scene("here", "1"), Scene("here", "2")], [Scene("there", "3")]
    def read(self, scene):
        xyz = np.random.default_rng(int(scene.name)).uniform(0, 2, (200, 3))
        return Scan(xyz), (xyz[:, 2] > 1).astype(np.uint16)

class Pointwise(nn.Module):
    class Options(BaseModel):
        width: int = 4
    def __init__(self, settings, channels):
        super().__init__()
        self.width = options_of(self.Options, settings).width
        self.layer = nn.Linear(channels, self.width)
    def forward(self, inputs, grid):
        return self.layer(inputs).relu() * (1 + grid.coords[:, 2:] / 10)
"""


def test_the_example_strategy_holds_old_scores_and_a_change_to_it_is_noticed(toy_kitti, tmp_path):
    file = Path(shutil.copy(EXAMPLE, tmp_path / "My Method.py"))

    def state(name, **values):
        run(
            Settings(
                **toy_kitti, output=tmp_path / name, checkpoint=tmp_path / f"{name}.st", **values
            )
        )
        network = Learner.load(tmp_path / f"{name}.st", allow_plugins=True)._history.method.network
        return np.concatenate([weights.ravel() for weights in network.weights().values()])

    plain, own = state("er", strategy="er"), {"strategy": f"{file}:DarkReplay"}
    assert (state("off", **own, options="alpha=0") == plain).all()
    assert (state("on", **own) != plain).any()
    file.write_text(file.read_text().replace("STRIDE = 16", "STRIDE = 32"))
    with pytest.raises(InputError, match="source of the strategy has changed"):
        state("on", **own)


@pytest.mark.parametrize(
    "example",
    ["agem.py:AveragedGem", "contrastive.py:ContrastiveReplay", "nearest_mean.py:NearestMean"],
)
def test_an_example_is_short_and_resumes_to_the_same_figures(
    example, toy_kitti, tmp_path, monkeypatch
):
    source = EXAMPLE.with_name(example.partition(":")[0]).read_text()
    assert source.count("\n") < 50
    assert set(re.findall(r"(?:from|import) (ocl3dss_ros\S*)", source)) == {"ocl3dss_ros.extend"}
    values = {**toy_kitti, "scenes_per_task": 2, "inputs": "relative", "voxel_size": 0.4}

    def finished(name):
        paths = {"output": tmp_path / name, "checkpoint": tmp_path / f"{name}.st"}
        results = run(Settings(**values, **paths, strategy=EXAMPLE.with_name(example)))
        learner = Learner.load(paths["checkpoint"], allow_plugins=True)
        return results["iou_open"], learner.predict(toy_scan()[0]).confidence.tolist()

    whole, start = finished("whole"), Learner.start_task
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Learner, "start_task", lambda *a: 1 / 0 if BUILDING in a[1] else start(*a))
        finished("broken")
    assert (tmp_path / "broken" / "resume" / "learner-2.safetensors").exists()
    assert finished("broken") == whole
    backbone = read_results(tmp_path / "whole")["settings"]["backbone"]
    assert backbone == ("geometric" if "nearest" in example else "unet_small")


def test_a_gem_takes_out_only_what_raises_the_stored_loss():
    kind = plugins.load("strategy", f"{EXAMPLE.with_name('agem.py')}:AveragedGem")
    strategy, network = kind(Settings()), torch.nn.Linear(2, 1, bias=False)
    for stored, expected in (([-2.0, 0], [0, 4]), ([2.0, 0], [3, 4])):
        network.weight.grad, strategy.reference = torch.tensor([[3.0, 4]]), [torch.tensor([stored])]
        strategy.before_step(SimpleNamespace(network=network))
        assert network.weight.grad.tolist() == [expected]


def test_a_classifier_needs_no_torch_and_takes_clicks():
    code = f"""
import sys
from toys import *
learner = toy_learner({f"{EXAMPLE.with_name('nearest_mean.py')}:NearestMean"!r})
for class_id in (CAR, ROAD, BUILDING):
    teach(learner, class_id, 2)
scan = toy_scan()[0]
before = learner.predict(scan).confidence
learner.teach(scan, scan.xyz[0], "lawn")
assert learner.predict(scan).probability("lawn")[0] > 0.2
learner.undo()
assert (learner.predict(scan).confidence == before).all()
assert min(recall(learner, class_id) for class_id in (CAR, ROAD, BUILDING)) > 0.8
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parent, check=True)


def test_a_plug_in_that_does_nothing_equals_ft_on_the_documented_settings(toy_kitti, tmp_path):
    (tmp_path / "mine.py").write_text(
        "from ocl3dss_ros.extend import Strategy\nclass Mine(Strategy): pass"
    )
    page = (EXAMPLE.parents[1] / "docs" / "how-to" / "plugin.md").read_text()
    study = yaml.safe_load(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])
    values = {**study["base"], **toy_kitti, "scenes_per_task": 2, "tasks": 2}
    ours, theirs = (
        run(Settings(**values, strategy=strategy, output=tmp_path / str(number)))
        for number, strategy in enumerate(("ft", f"{tmp_path}/mine.py:Mine"))
    )
    assert (ours["iou"], ours["confusion"]) == (theirs["iou"], theirs["confusion"])


def test_a_data_set_and_a_backbone_by_entry_point_and_by_module(tmp_path, monkeypatch, capsys):
    (tmp_path / "my_parts.py").write_text(PARTS)
    (info := tmp_path / "my_parts-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: my_parts\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[ocl3dss.dataset]\nslabs = my_parts:Slabs\n")
    monkeypatch.syspath_prepend(tmp_path)
    values = {"dataset": "slabs", "backbone": "my_parts:Pointwise", "options": {"width": 7}}
    for name in ("first", "second"):
        settings = Settings(
            **values, strategy="ft", output=tmp_path / name, checkpoint=tmp_path / f"{name}.st"
        )
        results = run(settings, quiet=False)
    first, second = (
        Learner.load(tmp_path / f"{name}.st", allow_plugins=True)._history.method.network.weights()
        for name in ("first", "second")
    )
    assert first["backbone.layer.bias"].shape == (7,)
    assert (first["backbone.layer.bias"] == second["backbone.layer.bias"]).all()
    assert results["classes"][1] in capsys.readouterr().out


def test_a_built_in_name_wins_over_an_installed_plug_in(tmp_path, monkeypatch):
    (info := tmp_path / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[ocl3dss.strategy]\newc = mine:Ewc\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert Settings(strategy="ewc").strategy == "ewc"
    assert Settings(strategy="mine:Ewc").strategy == "mine:Ewc"


def test_a_checkpoint_imports_nothing_unless_asked(tmp_path):
    file = Path(shutil.copy(EXAMPLE, tmp_path))
    learner = Learner(Settings(strategy=f"{file}:DarkReplay", threads=1))
    teach(learner, CAR, 1)
    learner.save(tmp_path / "saved")
    file.write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()\n{file.read_text()}")
    with pytest.raises(InputError, match="if you trust it"):
        Learner.load(tmp_path / "saved")
    assert not (tmp_path / "ran").exists()
    Learner.load(tmp_path / "saved", allow_plugins=True)
    assert (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"strategy": "nowhere.py:Method"}, "cannot import nowhere.py"),
        ({"strategy": f"{EXAMPLE}:DarkRelay"}, "did you mean 'DarkReplay'"),
        ({"strategy": f"{EXAMPLE}:BaseModel"}, "must derive from"),
        ({"strategy": f"{EXAMPLE}:DarkReplay", "options": "alpa=1"}, "did you mean 'alpha'"),
        ({"strategy": f"{EXAMPLE}:DarkReplay", "options": "alpha=-1"}, "options: alpha"),
        ({"strategy": f"{EXAMPLE}:DarkReplay", "backbone": "geometric"}, "no weights"),
        (
            {
                "strategy": EXAMPLE.with_name("nearest_mean.py:NearestMean"),
                "backbone": "res16unet34a",
            },
            "is a Classifier",
        ),
        ({"options": "alpha=1"}, "no plug-in here"),
    ],
)
def test_mistakes_are_named(toy_kitti, tmp_path, values, cause):
    with pytest.raises(InputError, match=cause):
        run(Settings(**toy_kitti, output=tmp_path, **values))


@pytest.mark.parametrize("strategy", ["analytic", "lg_clip"])
def test_a_checkpoint_outlives_its_data_sets_plug_in(strategy, tiny_clip, tmp_path, monkeypatch):
    (info := tmp_path / "gone" / "gone-1.dist-info").mkdir(parents=True)
    (info.parent / f"gone_{strategy}.py").write_text(PARTS)
    (info / "METADATA").write_text("Name: gone\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[ocl3dss.dataset]\ngone = gone_{strategy}:Slabs\n")
    monkeypatch.syspath_prepend(info.parent)
    text = {"text_encoder": tiny_clip} if strategy == "lg_clip" else {}
    learner = Learner(Settings(dataset="gone", strategy=strategy, features=32, threads=1, **text))
    learner.save(tmp_path / "saved")
    shutil.rmtree(info.parent)
    loaded = Learner.load(tmp_path / "saved")
    teach(loaded, 1, 1)
    assert (loaded.settings, loaded.classes) == (learner.settings, learner.classes)
    assert loaded.learned == (1,)
