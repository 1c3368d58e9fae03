import sys

import pytest

from ocl3dss_ros.errors import InputError
from ocl3dss_ros.sparse import select_engine


def test_auto_follows_the_device():
    assert select_engine("auto", "cpu").name == "cpu"
    assert select_engine("auto", "cuda:0").name == "torch"


def test_without_numba_auto_warns_and_cpu_refuses(monkeypatch):
    monkeypatch.setitem(sys.modules, "ocl3dss_ros.sparse.cpu", None)
    with pytest.warns(UserWarning, match="slower torch engine"):
        assert select_engine("auto").name == "torch"
    with pytest.raises(InputError, match="needs Numba"):
        select_engine("cpu")


def test_without_minkowski_the_error_names_the_alternatives(monkeypatch):
    monkeypatch.setitem(sys.modules, "MinkowskiEngine", None)
    monkeypatch.delitem(sys.modules, "ocl3dss_ros.sparse.minkowski_engine", raising=False)
    with pytest.raises(InputError, match=r"^[^\n]*MinkowskiEngine[^\n]*cpu, torch or auto[^\n]*$"):
        select_engine("minkowski")


@pytest.mark.parametrize(
    ("name", "device", "cause"),
    [("toch", "cpu", "did you mean 'torch'"), ("cpu", "cuda", "choose torch or auto")],
)
def test_bad_choice(name, device, cause):
    with pytest.raises(InputError, match=cause):
        select_engine(name, device)
