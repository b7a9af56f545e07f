import io
import sys

import numpy as np
import pyarrow as pa
import pytest
import soundfile
from PIL import Image
from pyarrow import parquet

import tensorlet as tl
from tensorlet.scoring.media import Media
from tests.cli import graphs
from tests.scoring.support import case_of, predict, predict_with_remarks, write

PIXELS = np.random.default_rng(0).integers(0, 256, (5, 40, 50, 3), np.uint8)
LOGITS = "fully_connect_2/logits:0"


def image(pixels, format="PNG", **options):
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(
        file := io.BytesIO(), format, **options
    )
    return file.getvalue()


def sound(samples, rate, format="WAV", subtype=None):
    soundfile.write(file := io.BytesIO(), samples, rate, subtype, format=format)
    return file.getvalue()


def tone(rate):
    return np.sin(2 * np.pi * 440 * np.arange(rate // 2) / rate) / 2


def decode(data, shape, dtype=tl.float32, **options):
    return Media(**options).decode(data, "x", tl.TensorSpec(shape, dtype)).array


def test_photos_are_prepared_as_tensorflow_would(cli):
    import tensorflow as tf

    case, options = case_of("utensor_cifar_cnn"), ["--pixels", "0..1", "--fetch", LOGITS]
    names = [write(f"photos/{number}.png", image(pixels)) for number, pixels in enumerate(PIXELS)]
    expected = case.function(case.load())({"Placeholder:0": tf.image.resize(PIXELS, [32, 32]).numpy() / 255})[LOGITS]
    parquet.write_table(pa.table({"image": [{"bytes": image(each), "path": None} for each in PIXELS]}), "t.parquet")
    write("t.csv", "\n".join(["path", *names]))
    assert predict(cli, case.path, "photos", *options)["file"] == names
    for inputs in ["photos/*.png"], ["t.parquet"], ["t.csv", "-c", "Placeholder=@path"]:
        np.testing.assert_allclose(predict(cli, case.path, *inputs, *options)[LOGITS], expected, rtol=1e-4, atol=1e-4)
    listed = cli.json("run", case.path, str([f"@{name}" for name in names]), *options)
    np.testing.assert_allclose(listed[LOGITS], expected, rtol=1e-4, atol=1e-4)
    piped = predict(cli, case.path, "-", *options, stdin=image(PIXELS[0]))
    np.testing.assert_allclose(piped[LOGITS], expected[:1], rtol=1e-4, atol=1e-4)


def test_an_input_without_a_shape_is_told_its_channels(cli):
    case, grey = case_of("espcn_x3"), PIXELS[0, ..., 0]
    expected = case.function(case.load())({"IteratorGetNext:0": grey[None, ..., None] / np.float32(255)})
    options = ["--pixels", "0..1", "--channels", 1, "--fetch", "NCHW_output:0"]
    got = predict(cli, case.path, write("a.png", image(grey)), *options)
    np.testing.assert_allclose(got["NCHW_output:0"], expected["NCHW_output:0"], atol=1e-5)


def test_a_photo_taken_on_its_side_is_turned_upright_for_a_detector(cli):
    case, exif = case_of("mtcnn_faces"), Image.Exif()
    exif[0x0112] = 6
    write("side.png", image(np.rot90(case.inputs["input:0"].astype(np.uint8)), exif=exif))
    settings = [f"-i{name}={value.tolist()}" for name, value in case.inputs.items() if name != "input:0"]
    [boxes] = predict(cli, case.path, "side.png", "--pixels", "0..255", "--fetch", "box", *settings)["box"]
    np.testing.assert_allclose(boxes, case.expected["box:0"], rtol=1e-4)


@pytest.mark.parametrize(
    ("shape", "options", "expected"),
    [
        ([None, 40, 50, 3], {"pixels": (-1, 1)}, PIXELS[0] / 127.5 - 1),
        ([None, 3, 40, 50], {"pixels": (255, 0)}, 255 - PIXELS[0].transpose(2, 0, 1)),
        ([None, None, None, 3], {"pixels": "caffe"}, PIXELS[0][..., ::-1] - [103.939, 116.779, 123.68]),
        ([None, None, 3], {"pixels": "torch"}, (PIXELS[0] / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]),
        ([None, 6000], {"pixels": (0, 255), "image_size": (40, 50)}, PIXELS[0].ravel()),
        (None, {"pixels": (0, 255), "channels": 4}, np.dstack([PIXELS[0], np.full((40, 50), 255)])),
        ([None, 40, 50], {"pixels": (0, 255)}, np.asarray(Image.fromarray(PIXELS[0]).convert("L"))),
    ],
)
def test_an_image_takes_the_inputs_layout_and_range(shape, options, expected):
    np.testing.assert_allclose(decode(image(PIXELS[0]), shape, **options), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("mode", "format"),
    [("L", "BMP"), ("P", "GIF"), ("RGBA", "WEBP"), ("CMYK", "JPEG"), ("LA", "PNG"), ("I;16", "TIFF")],
)
def test_an_image_of_any_mode_becomes_rgb(mode, format):
    grey = Image.new(mode, (4, 2), 102 * 257) if mode == "I;16" else Image.new("RGB", (4, 2), (102,) * 3).convert(mode)
    np.testing.assert_allclose(decode(image(grey, format), [None, 2, 4, 3], tl.uint8), np.full((2, 4, 3), 102), atol=1)


def test_sound_goes_to_a_model_that_decodes_it_itself(cli):
    case = case_of("kws_ds_cnn")  # Its input has no declared rank, and takes no batch.
    for name in ("a.wav", "b.wav"):
        write(f"words/{name}", case.inputs["wav_data:0"].item())
    got = predict(cli, case.path, "words")["labels_softmax:0"]
    np.testing.assert_allclose(got, [case.expected["labels_softmax:0"]] * 2, rtol=1e-4, atol=1e-5)


def test_sound_goes_to_a_model_of_waveforms(cli):
    case = case_of("basic_pitch")
    write("tune.wav", sound(case.inputs["input_2"][0], 22050, subtype="FLOAT"))
    cli("predict", case.path, "tune.wav", "--sample-rate", 22050, "-o", "out.npz")
    case.check(np.load("out.npz"))


@pytest.mark.parametrize(("format", "rate", "channels"), [("WAV", 44100, 2), ("FLAC", 8000, 1), ("AIFF", 16000, 1)])
def test_sound_is_resampled_mixed_and_padded(format, rate, channels):
    samples = decode(sound(np.stack([tone(rate)] * channels, 1), rate, format), [None, 9000], sample_rate=16000)
    np.testing.assert_allclose(samples[200:7800], tone(16000)[200:7800], atol=1e-3)
    assert (samples.shape, samples[8000:].any()) == ((9000,), False)


def test_sound_is_not_cut_in_silence():
    with pytest.warns(UserWarning, match="takes 0.1 s of sound"):
        assert decode(sound(tone(8000), 8000), [None, 800], tl.int16, sample_rate=8000).max() == 2**14


@pytest.mark.parametrize("command", ["run", "predict"])
@pytest.mark.parametrize(
    ("name", "shape", "message"),
    [
        ("a.png", [-1, 8, 8, 3], "give --pixels 0..1"),
        ("a.png", [-1, 784], "give the --image-size"),
        ("a.png", [-1, 16000, 1], "which is no image's shape"),
        ("a.wav", [-1, 16000], "give the model's --sample-rate, to which the file's 8000 Hz are converted"),
        ("a.wav", [-1, 8, 8, 3], "which is no waveform"),
    ],
)
def test_what_a_graph_cannot_tell_is_asked_for(cli, command, name, shape, message):
    write(name, image(PIXELS[0]) if name == "a.png" else sound(tone(8000), 8000))
    assert message in cli.error(command, graphs.echo(shape=shape), name)


def test_files_that_cannot_be_decoded_are_listed(cli):
    for name, data in {"a.jpg": image(PIXELS[0], "JPEG")[:900], "b.png": image(PIXELS[0]), "c.png": b""}.items():
        write(f"photos/{name}", data)
    got, remarks = predict_with_remarks(cli, graphs.echo("UINT8", [-1, 2, 2, 3]), "photos", "--skip-errors")
    assert got["file"] == ["photos/b.png"]
    assert remarks.startswith("Skipped 'photos/a.jpg': the image cannot be decoded")
    assert "Skipped 'photos/c.png': it is empty" in remarks


def test_a_model_of_tables_says_that_it_takes_no_photo(cli, penguins):
    assert "takes no image, sound or other file" in cli.error(
        "predict", penguins.model, write("a.png", image(PIXELS[0]))
    )


@pytest.mark.parametrize("module", ["soundfile", "soxr"])
def test_sound_names_the_extra_that_it_needs(cli, monkeypatch, module):
    write("a.wav", sound(tone(8000), 8000))
    monkeypatch.setitem(sys.modules, module, None)
    assert "pip install 'tensorlet[data]'" in cli.error("run", graphs.echo(shape=[-1]), "a.wav", "--sample-rate", 16000)
