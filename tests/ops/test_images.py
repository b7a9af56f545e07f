"""What the image ops refuse, and inputs on which TensorFlow cannot be the oracle."""

import io

import numpy as np
import pytest
from PIL import Image

from tensorlet.core import errors, limits
from tests.ops.samples import Case, Draw
from tests.ops.samples.image_files import picture, saved
from tests.support import oracle


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "GIF", "WEBP"])
def test_an_image_over_the_limit_is_refused_before_it_is_decoded(kind, monkeypatch):
    data = saved(Image.new("RGB", (200, 200)), kind)
    monkeypatch.setattr(limits.TENSOR_BYTES, "value", 10_000)
    monkeypatch.setenv(limits.TENSOR_BYTES.variable, "10000")
    monkeypatch.setattr(Image, "_getdecoder", lambda *_: pytest.fail("the image was decoded"))
    assert oracle.ours("DecodeImage", Case(data)).code == errors.Code.RESOURCE_EXHAUSTED


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "GIF", "WEBP", "BMP"])
def test_a_damaged_file_gives_pixels_or_a_clear_refusal(kind):
    draw = Draw("DecodeImage", 0)
    whole = saved(picture(draw, "RGB", least=9), kind)
    for _ in range(40):
        at = draw.int(0, min(len(whole) - 1, draw.pick(60, 700, 9999)))
        damaged = whole[:at] + draw.pick(b"", bytes([draw.int(0, 9)]) + whole[at + 1 :])
        outcome = oracle.ours("DecodeImage", Case(damaged, expand_animations=False))
        if isinstance(outcome, oracle.Refusal):
            assert outcome.code in (errors.Code.INVALID_ARGUMENT, errors.Code.UNIMPLEMENTED)
        else:
            assert outcome[0].ndim == 3


def test_jpeg_options_that_pillow_cannot_honour_are_refused():
    data = saved(picture(Draw("DecodeJpeg", 0), "RGB", least=30), "JPEG")
    for case in (
        Case(data[:-50], dct_method="INTEGER_ACCURATE", fancy_upscaling=False, try_recover_truncated=True),
        Case(data[:-50], acceptable_fraction=0.1),
    ):
        assert oracle.ours("DecodeJpeg", case).code == errors.Code.UNIMPLEMENTED


def test_a_truncated_jpeg_is_recovered_as_far_as_it_goes():
    """TensorFlow fills the rest by reading earlier bytes again, which may also fail, so it is given the whole file."""
    whole = saved(picture(Draw("DecodeJpeg", 0), "RGB", least=33), "JPEG")
    (expected,) = oracle.theirs("DecodeJpeg", Case(whole))
    (got,) = oracle.ours("DecodeJpeg", Case(whole[:-50], try_recover_truncated=True))
    assert got.shape == expected.shape
    np.testing.assert_array_equal(got[:15], expected[:15])


def test_exif_orientation_and_a_second_picture_are_ignored_as_in_tensorflow():
    image, exif, file = picture(Draw("DecodeJpeg", 1), "RGB", least=9), Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    image.save(file, "MPO", exif=exif, save_all=True, append_images=[image.rotate(90)])
    case = Case(file.getvalue())
    oracle.assert_same_outcome(oracle.ours("DecodeJpeg", case), oracle.theirs("DecodeJpeg", case))


def test_a_size_over_the_limit_is_refused_before_resizing():
    case = Case(np.zeros((1, 2, 2, 3), np.float32), (1 << 20, 1 << 20))
    assert oracle.ours("ResizeBilinear", case).code == errors.Code.RESOURCE_EXHAUSTED
