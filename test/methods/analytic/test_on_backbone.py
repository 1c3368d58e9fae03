"""The analytic learner on a frozen backbone keeps the promises of the plain one."""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from model_files import saved
from toys import CAR, teach, toy_learner
from yard import CLASSES, yard
from yard_lessons import SCAN, TRUTH, click, fresh, keeping, learned, least_recall, outcome

from ocl3dss_ros import InputError, Learner, Scan
from ocl3dss_ros.cli import main
from ocl3dss_ros.io import checkpoint
from ocl3dss_ros.learner.merging import merge_models

PLUGIN = """
import torch
from pydantic import BaseModel
from ocl3dss_ros.extend import options_of

class Shades(torch.nn.Module):
    "It tells intensities apart, and draws noise even in eval mode."
    class Options(BaseModel):
        scale: float = 1
        width: int = 8
    def __init__(self, settings, channels):
        super().__init__()
        options = options_of(self.Options, settings)
        self.scale, self.width = options.scale, options.width
    def forward(self, inputs, grid):
        near = (inputs[:, 3:4] - torch.linspace(0.1, 0.9, self.width)).abs() < 0.1
        return (near + torch.rand(near.shape) / 100) * self.scale * self.scale
"""


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    """The settings for our U-Net, whose final layer is not as wide as the random projection."""
    network = toy_learner("ft", features=12, voxel_size=0.2)
    teach(network, CAR, 2)
    path = saved(network, tmp_path_factory.mktemp("weights") / "network")
    return {"backbone": "unet_small", "backbone_weights": path}


@pytest.fixture
def plugin(tmp_path):
    (tmp_path / "shades.py").write_text(PLUGIN)
    return {"backbone": f"{tmp_path}/shades.py:Shades", "inputs": "plain", "voxel_size": 0.2}


def striped(seed):
    """Paving in stripes. The middling ones are a class, and the dark and bright ones another."""
    scan, truth = yard(seed)
    xyz = scan.xyz[truth == 0]
    stripe = (xyz[:, 0] // 2).astype(int) % 3
    return Scan(xyz, np.array([0.1, 0.5, 0.9])[stripe]), stripe % 2


@pytest.mark.parametrize("scale", [1e-10, 1e10])
def test_features_of_any_scale_are_read_alone(plugin, scale):
    learner = fresh(**plugin, with_descriptors=False, options={"scale": str(scale)})
    learner.learn(*striped(0))
    scan, truth = striped(1)
    assert np.mean(learner.predict(scan).labels == truth) > 0.9
    # The descriptors read intensity as its rank, so they would not notice this.
    darker = Scan(scan.xyz, scan.intensity * 0.55)
    assert np.mean(learner.predict(darker).labels == truth) < 0.7


def test_beside_the_descriptors_both_are_read(plugin):
    learner = fresh(**plugin, features=256)
    learner.learn(Scan(SCAN.xyz), TRUTH)  # Without intensity, the backbone has nothing to say.
    assert least_recall(learner) > 0.8
    assert outcome(learner) == outcome(learner, Scan(SCAN.xyz))

    learner, (scan, truth) = fresh(**plugin), striped(1)
    learner.learn(*striped(0))
    darker = Scan(scan.xyz, scan.intensity * 0.55)
    before, after = (np.mean(learner.predict(each).labels == truth) for each in (scan, darker))
    assert before > 0.9 and after < before - 0.2


def test_order_clicks_and_forgetting_leave_no_trace(plugin):
    expected, learner = learned(CLASSES[:3], seeds=[0], **plugin), fresh(**plugin)
    scan, truth = yard(0)
    for class_id in CLASSES[::-1]:
        learner.learn(scan, keeping(truth, [class_id]))
    learner.forget("crate")
    click(learner, 1)
    assert outcome(learner) != outcome(expected)
    learner.undo()
    assert outcome(learner) == outcome(expected)


def test_a_click_in_a_tiled_cloud_teaches_its_own_point(plugin, monkeypatch):
    for module in ("v2", "v2.tiles"):
        monkeypatch.setattr(f"ocl3dss_ros.features.geometric.{module}.MAX_POINTS", 4000)
    near, truth = striped(0)
    far = near.xyz + np.array([90, 0, 0])
    cloud = Scan(np.vstack([near.xyz, far]), np.tile(near.intensity, 2))
    learner = fresh(**plugin, with_descriptors=False)
    learner.teach(cloud, near.xyz[near.intensity < 0.2][0], "paving")
    learner.teach(cloud, far[truth == 1][0], "wall")
    middling = np.tile(truth == 1, 2)
    labels = learner.predict(cloud).labels
    assert labels[middling].mean() > 0.8 > 0.2 > labels[cloud.intensity < 0.2].mean()


def test_a_saved_model_goes_on_without_the_weights_file(ours, tmp_path, capsys):
    file = shutil.copy(ours["backbone_weights"], tmp_path / "weights")
    learner = learned(seeds=[0], **{**ours, "backbone_weights": file})
    assert least_recall(learner) > 0.7
    assert not learner.blank_copy().learned
    file.unlink()
    loaded = Learner.load(path := saved(learner, tmp_path / "model"))
    for each in (learner, loaded):
        click(each, 2)
    with ThreadPoolExecutor(2) as pool:
        assert set(pool.map(outcome, [learner, loaded, loaded])) == {outcome(learner)}
    with pytest.raises(InputError, match=r"backbone_weights: .* is not a file"):
        loaded.blank_copy()
    assert main(["info", str(path)]) == 0
    assert "frozen backbone unet_small, beside the geometric" in capsys.readouterr().out


def test_merging_imports_no_plugin_and_needs_the_same_features(plugin, tmp_path):
    first, second = (saved(learned(seeds=[n], **plugin), tmp_path / str(n)) for n in (0, 1))
    refused = {
        "its backbone is pretrained": fresh(),
        "its with_descriptors is False": fresh(**plugin, with_descriptors=False),
        "its options": fresh(**plugin, options="scale=2"),
        "scans wait for their batch": learned(seeds=[0], **plugin, batch_size=2),
    }
    (file := tmp_path / "shades.py").write_text("raise SystemExit")
    merge_models([first, second], tmp_path / "both")
    for cause, other in refused.items():
        with pytest.raises(InputError, match=cause):
            merge_models([first, saved(other, tmp_path / "other")], tmp_path / "refused")
    file.write_text(PLUGIN)
    merged = Learner.load(tmp_path / "both", allow_plugins=True)
    assert outcome(merged) == outcome(learned(**plugin))


def test_models_with_other_weights_are_not_merged(ours, tmp_path):
    state = checkpoint.read(first := saved(fresh(**ours), tmp_path / "first"))
    merge_models([first, first], tmp_path / "same")
    state["method"]["backbone"]["final.bias"] += 1
    checkpoint.write(tmp_path / "second", state)
    with pytest.raises(InputError, match="other weights"):
        merge_models([first, tmp_path / "second"], tmp_path / "both")


def test_a_backbone_that_cannot_serve_is_refused(plugin, ours, monkeypatch):
    with pytest.raises(InputError, match="at least 4"):
        fresh(**plugin, options="width=2")
    with pytest.raises(InputError, match="not finite"):
        fresh(**plugin, options="scale=1e30").learn(SCAN, TRUTH)
    with pytest.raises(InputError, match=r"set voxel_size: 0\.2"):
        fresh(**ours, voxel_size=0.1)
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match="unet_small is a network, and torch is not installed"):
        fresh(**ours)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")
def test_a_gpu_agrees_with_the_cpu(ours, tmp_path):
    learner = learned(**ours, device="cuda")
    on_cpu = Learner.load(saved(learner, tmp_path / "model"), device="cpu")
    assert np.mean(learner.predict(SCAN).labels == on_cpu.predict(SCAN).labels) > 0.99
