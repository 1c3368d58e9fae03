import pytest

from ocl3dss_ros import InputError, Settings
from ocl3dss_ros.core.classes import parse_words

WORDS = (("car", ("car",)), ("low plant", ("grass", "mown lawn")))


@pytest.mark.parametrize(
    "text", ["car,low plant=grass|mown lawn", " car ,\r\n low  plant = grass | mown lawn ,"]
)
def test_spaces_and_lines_make_no_difference(text):
    assert parse_words(text) == WORDS == parse_words(",".join(map(str, parse_words(text))))


@pytest.mark.parametrize(
    "value", ["[car, low plant=grass|mown lawn]", "\n  car:\n  low plant: [grass, mown lawn]"]
)
def test_a_file_may_have_a_list_or_a_mapping(tmp_path, value):
    (file := tmp_path / "robot.yaml").write_text(f"words: {value}\n")
    assert parse_words(Settings(config=file).words) == WORDS


@pytest.mark.parametrize("text", ["=grass", "a=", "a=b||c", "a|b", "a=b=c", "a,A", "a=c,b=C"])
def test_what_is_unclear_is_refused(text):
    with pytest.raises(InputError, match=r"^words: "):
        Settings(words=text)
