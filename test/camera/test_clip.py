import sys

import numpy as np
import pytest

from ocl3dss_ros import InputError
from ocl3dss_ros.camera import clip
from ocl3dss_ros.camera.clip import WordMatcher, WordScorer, prepared, windows
from ocl3dss_ros.core.classes import parse_words

QUARTERS = np.uint8([[(200, 30, 30), (40, 160, 50)], [(0, 0, 255), (128, 128, 128)]])


@pytest.fixture(scope="module")
def scorer(colour_clip):
    return WordScorer(str(colour_clip))


@pytest.mark.parametrize(
    ("words", "shape", "expected"),
    [
        ("red,green,blue", (30, 40), [0, 1, 2, 3]),
        ("green", (200, 20), [1, 0, 1, 1]),
        ("blue,thing=red|green", (3, 30), [1, 1, 0, 2]),
    ],
)
def test_a_word_is_found_where_it_is(scorer, words, shape, expected):
    found = scorer(QUARTERS.repeat(shape[0], 0).repeat(shape[1], 1), parse_words(words))
    assert found.dtype == np.float32 and np.allclose(found.sum(axis=0), 1)
    _, rows, columns = found.shape
    middles = np.ix_([rows // 4, 3 * rows // 4], [columns // 4, 3 * columns // 4])
    assert found.argmax(axis=0)[middles].ravel().tolist() == expected


def test_texts_without_their_padding_score_as_with_it(tiny_clip, monkeypatch):
    words = parse_words("car,a long and winding road")
    found = WordScorer(str(tiny_clip))(QUARTERS, words)
    monkeypatch.setattr(clip, "_encoded", lambda model, tokens: model.encode_text(tokens, True))
    assert len(found) == 3 and np.ptp(found[0]) > 0.01
    np.testing.assert_allclose(found, WordScorer(str(tiny_clip))(QUARTERS, words), atol=1e-4)


@pytest.mark.parametrize("shape", [(1, 1), (376, 1241), (2160, 3840), (1, 9000), (9000, 1)])
def test_any_shape_is_covered_at_a_bounded_cost(shape):
    rows, columns, _ = prepared(np.zeros((*shape, 3), np.uint8), (1, 1)).shape
    reads = np.zeros((rows, columns))
    for window in windows(rows, columns):
        reads[window] += 1
    assert reads.min() >= 1 and 1500 < reads.sum() < 3500


def test_common_things_compete_unless_a_word_means_them():
    axes, encoded = {}, []

    def encode(text):
        encoded.append(text)
        return np.eye(64)[axes.setdefault({"auto": "car"}.get(text, text), len(axes))]

    matcher = WordMatcher(encode)
    patches = np.array([[encode("car"), 0.4 * encode("car") + 0.9 * encode("building")]])
    assert matcher.probabilities(patches, parse_words("auto"))[0, 0].round(2).tolist() == [1, 0]
    encoded.clear()
    assert matcher.probabilities(patches, parse_words("auto,kiosk")).argmax(0).tolist() == [[0, 2]]
    assert encoded == ["kiosk"]


def test_bad_input_is_named(scorer, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="give uint8 RGB"):
        scorer(QUARTERS[..., 0], parse_words("red"))
    with pytest.raises(InputError, match="words: there are none"):
        scorer(QUARTERS, ())
    with pytest.raises(InputError, match=r"camera_model: .* holds no weights"):
        WordScorer(str(tmp_path))
    with pytest.raises(InputError, match=r"camera_model: .* such as ViT-B-16:openai"):
        WordScorer("ViT-Q-1")
    with pytest.raises(InputError, match="camera_device: cuda:99 does not work"):
        WordScorer("ViT-Q-1", "cuda:99")
    monkeypatch.setitem(sys.modules, "open_clip", None)
    with pytest.raises(InputError, match=r"camera_model: .*\[clip\]"):
        WordScorer("ViT-B-16:openai")


@pytest.mark.parametrize(
    "tower",
    [
        {"layers": (1, 1, 1, 1), "width": 8, "image_size": 32},
        {"layers": 1, "width": 64, "image_size": 16, "attentional_pool": True},
    ],
)
def test_a_model_without_patch_vectors_is_refused(tower, monkeypatch):
    import open_clip

    model = open_clip.CLIP(8, tower, {"width": 8, "heads": 1, "layers": 1, "vocab_size": 8})
    monkeypatch.setattr(clip, "open_clip_model", lambda *_: (model, None))
    with pytest.raises(InputError, match="describes no single patches"):
        WordScorer("RN50")
