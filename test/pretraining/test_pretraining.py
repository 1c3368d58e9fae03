"""Training the network: its gradients, and the command."""

import numpy as np
import pytest

from ocl3dss_ros import Learner, Settings
from ocl3dss_ros.features.pretrained.weights import read_weights
from ocl3dss_ros.pretraining.__main__ import main
from ocl3dss_ros.pretraining.examples import world_example
from ocl3dss_ros.pretraining.training import first_weights, gradients, train


@pytest.fixture(scope="module")
def example():
    return world_example(0, 1)


@pytest.mark.parametrize(
    "name",
    ["raised", "ground.bias", "small.down.window", "large", "columns3.up.window", "raised.segment"],
)
def test_a_gradient_is_the_slope_of_the_loss(example, name):
    weights = first_weights(example, 0)

    def loss_and_gradients(step=0):
        return gradients({**weights, name: weights[name] + step}, example, np.random.default_rng(0))

    gradient = loss_and_gradients()[1][name]
    step = 0.01 * gradient / np.linalg.norm(gradient)
    rise = loss_and_gradients(step)[0] - loss_and_gradients(-step)[0]
    assert rise == pytest.approx(2 * np.sum(gradient * step), rel=0.05)


def test_training_lowers_the_loss(example):
    losses = list(train(first_weights(example, 0), lambda _: example, 1, 10, 0, threads=2))
    assert losses[-1] < 0.6 * losses[0]


def test_the_command_depends_on_its_seed_alone_and_makes_weights_that_a_learner_keeps(tmp_path):
    for name, flag in {"a": "--threads=1", "b": "--threads=2", "c": "--seed=1"}.items():
        main([str(tmp_path / name), "--examples=2", "--steps=2", flag])
    first, threaded, other = ((tmp_path / name).read_bytes() for name in "abc")
    assert first == threaded != other

    made = read_weights(tmp_path / "c")
    Learner(Settings(dataset="none", backbone_weights=tmp_path / "c")).save(tmp_path / "model")
    (tmp_path / "c").unlink()
    kept = Learner.load(tmp_path / "model").state()["method"]["backbone"]
    np.testing.assert_array_equal(kept["raised"], made["raised"])


def test_an_output_that_cannot_be_written_is_refused_before_the_training(tmp_path):
    with pytest.raises(SystemExit, match="output"):
        main([str(tmp_path)])
