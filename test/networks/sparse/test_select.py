import sys

import pytest
import torch

from ocl3dss_ros import InputError, Settings
from ocl3dss_ros.networks.sparse import select_engine


def test_auto_follows_the_device():
    assert select_engine("auto", "cpu").name == "cpu"
    assert select_engine("auto", "cuda:0").name == "torch"


def test_analytic_without_a_network_refuses_a_gpu():
    with pytest.raises(InputError, match="device: analytic has no network"):
        Settings(strategy="analytic", device="cuda")


def test_without_minkowski_the_error_names_the_alternatives(monkeypatch):
    monkeypatch.setitem(sys.modules, "MinkowskiEngine", None)
    monkeypatch.delitem(sys.modules, "ocl3dss_ros.networks.sparse.minkowski_engine", raising=False)
    with pytest.raises(InputError, match=r"^[^\n]*MinkowskiEngine[^\n]*cpu, torch or auto[^\n]*$"):
        select_engine("minkowski")


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        (("cpu", "cuda"), "choose torch or auto"),
        (("triton", "cpu"), "set device cuda, or choose cpu, torch or auto"),
        (("torch", "cpu", "bfloat16"), "choose float32, or engine cpu"),
        (("minkowski", "cpu", "bfloat16"), "choose float32, or engine cpu"),
        (("auto", "cuda", "bfloat16"), "choose float32, or engine triton"),
    ],
)
def test_bad_choice(choice, cause):
    with pytest.raises(InputError, match=cause):
        select_engine(*choice)


@pytest.mark.parametrize("name", ["auto", "cpu"])
def test_bfloat16_needs_the_instructions(monkeypatch, name):
    monkeypatch.setattr("ocl3dss_ros.networks.sparse.cpu.engine.HAS_BFLOAT16", False)
    with pytest.raises(InputError, match=r"AVX-512 BF16.*choose float32"):
        select_engine(name, "cpu", "bfloat16")


def test_triton_needs_a_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match=r"^.*needs a CUDA GPU.*cpu, torch or auto$"):
        select_engine("triton", "cuda")


def test_triton_needs_its_library(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setitem(sys.modules, "ocl3dss_ros.networks.sparse.triton.engine", None)
    with pytest.raises(InputError, match=r"^.*needs the Triton library.*torch or auto$"):
        select_engine("triton", "cuda")


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a CUDA that fails")
@pytest.mark.parametrize(
    ("precision", "cause"), [("float32", "does not work here"), ("bfloat16", "capability 8")]
)
def test_triton_on_a_gpu_that_cannot_run_it(monkeypatch, precision, cause):
    pytest.importorskip(
        "ocl3dss_ros.networks.sparse.triton.engine", reason="Triton is not installed"
    )
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (7, 5))
    with pytest.raises(InputError, match=f"^.*{cause}.*choose.*$"):
        select_engine("triton", "cuda", precision)
