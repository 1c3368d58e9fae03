import subprocess
import sys
from pathlib import Path

import pytest

import ocl3dss_ros
from ocl3dss_ros.datasets import class_table
from ocl3dss_ros.errors import InputError

OUTDOOR = "car,road,sidewalk,building,fence,vegetation,trunk,terrain,pole"
SCANNET = (
    "wall,floor,cabinet,bed,chair,sofa,table,door,window,bookshelf,picture,counter,desk,curtain,"
    "refrigerator,shower curtain,toilet,sink,bathtub,otherfurniture"
)
S3DIS = "ceiling,floor,wall,beam,column,window,door,table,chair,sofa,bookcase,board"
ORDERS = {
    "street": OUTDOOR,
    "semantickitti": OUTDOOR,
    "rooms": SCANNET,
    "scannet": SCANNET,
    "s3dis": S3DIS,
    "none": "",
}


@pytest.mark.parametrize("name", ORDERS)
def test_classes_come_in_the_standard_order_each_with_its_own_colour(name):
    table = class_table(name)
    assert ",".join(info.name for info in table) == ORDERS[name]
    assert len({info.color for info in table}) == len(table)


def test_class_tables_import_nothing_heavy():
    code = "import sys, ocl3dss_ros.datasets as d; d.class_table('scannet'); print(*sys.modules)"
    root = Path(ocl3dss_ros.__file__).parents[1]
    modules = subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True).split()
    assert not {"torch", "trimesh", "scipy", "numba"} & set(modules)


def test_an_unknown_name_suggests_the_nearest():
    with pytest.raises(InputError, match="did you mean 'scannet'"):
        class_table("scanet")


def test_none_has_no_scenes(refusal):
    assert "choose from street" in refusal(dataset="none")


@pytest.mark.parametrize("name", ["semantickitti", "scannet", "s3dis"])
def test_data_must_be_the_data_sets_folder(name, tmp_path, refusal):
    archive = tmp_path / "data.zip"
    archive.touch()
    assert "give its folder" in refusal(dataset=name)
    assert f"{tmp_path / 'gone'} does not exist" in refusal(dataset=name, data=tmp_path / "gone")
    assert f"{archive} is not a folder" in refusal(dataset=name, data=archive)
    assert "give the folder that holds" in refusal(dataset=name, data=tmp_path)


def test_a_folder_without_its_dataset_setting_does_not_silently_run_on_street(tmp_path, refusal):
    assert f"set dataset to the one in {tmp_path}" in refusal(data=tmp_path)
