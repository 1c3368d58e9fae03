import pytest

from ocl3dss_ros.datasets import open_dataset
from ocl3dss_ros.settings import Settings


def domains(**values):
    return list(dict.fromkeys(scene.domain for scene in open_dataset(Settings(**values)).train))


@pytest.mark.parametrize("text", ["00,03,10", " 10, 3 ,0,", "0,00,3,10", [0, 3, 10]])
def test_sequences_have_one_spelling_and_order(text):
    assert domains(train_split=text) == ["00", "03", "10"]


def test_areas_have_one_spelling():
    names = domains(dataset="rooms", train_split="1,Area_2,area 3,AREA4")
    assert names == ["Area_1", "Area_2", "Area_3", "Area_4"]


@pytest.mark.parametrize(
    "content",
    [b"00\n03\n", b"\xef\xbb\xbf00\r\n03", b"\n 03\t\n\n00\n", b"00, 03\n", b"0,\r3,\r"],
)
def test_a_list_file_is_read_as_editors_save_it(tmp_path, content):
    (tmp_path / "my list.txt").write_bytes(content)
    assert domains(train_split=tmp_path / "my list.txt") == ["00", "03"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"00\nseven\n", "line 2: 'seven' is not a sequence number"),
        (b"\n \n", "is empty"),
        ("00\n".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_bad_list_file_is_named(tmp_path, refusal, content, cause):
    (tmp_path / "list.txt").write_bytes(content)
    message = refusal(val_split=tmp_path / "list.txt")
    assert message.startswith(f"val_split: {tmp_path / 'list.txt'}") and cause in message


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"train_split": "gone.txt"}, "'gone.txt' is neither a list file nor a sequence"),
        ({"train_split": "00-03"}, "'00-03' is neither"),
        ({"train_split": ","}, "train_split is empty"),
        ({"dataset": "rooms", "val_split": "five"}, "such as 5 or Area_5"),
        ({"train_split": "0,8"}, "both hold 08 (val_split has its default)"),
    ],
)
def test_a_bad_split_is_refused(refusal, values, cause):
    assert cause in refusal(**values)
