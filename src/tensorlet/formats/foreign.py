"""Recognises files that people mistake for a TensorFlow model, and says what to do with each."""

from collections.abc import Container

from tensorlet.core import errors

HEAD_BYTES = 512

_LITE = "a TensorFlow Lite model (.tflite). Run it with LiteRT, or load the SavedModel that it was converted from."
_BY_SUFFIX = {
    ".tflite": _LITE,
    ".onnx": "an ONNX model. Run it with ONNX Runtime.",
}


KERAS_SUFFIXES = (".keras", ".h5", ".hdf5")


class KerasModelError(errors.UnimplementedError):
    """A graph was asked of a Keras model, which has none until Keras builds it."""

    path: str


def keras_model(path: str) -> KerasModelError:
    error = KerasModelError(f"{path!r} is a Keras model, which holds no graph. Use tl.load, which can save one.")
    error.path = path
    return error


def refuse_by_content(path: str, head: bytes) -> None:
    """Raises if the first bytes of a file show it to be something else than a graph or a checkpoint."""
    refuse_pointer(path, head)
    if head.startswith(b"\x89HDF\r\n\x1a\n"):
        raise keras_model(path)
    if head[4:8] == b"TFL3" and head[2:4] == b"\0\0":
        raise errors.UnimplementedError(f"{path!r} is {_LITE}")


def refuse_pointer(path: str, head: bytes) -> None:
    if head.removeprefix(b"\xef\xbb\xbf").startswith(b"version https://git-lfs"):
        raise errors.InvalidArgumentError(
            f"{path!r} is a Git LFS pointer, not the file itself. Run `git lfs pull` in its repository."
        )


def refuse_by_suffix(path: str) -> None:
    if path.lower().endswith(KERAS_SUFFIXES):
        raise keras_model(path)
    for suffix, advice in _BY_SUFFIX.items():
        if path.lower().endswith(suffix):
            raise errors.UnimplementedError(f"{path!r} is {advice}")


def refuse_by_members(path: str, names: Container[str]) -> None:
    """Raises if the names in a folder or an archive are those of a Keras model."""
    if "config.json" in names and "model.weights.h5" in names:
        raise keras_model(path)
