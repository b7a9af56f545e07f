"""Recognises files that people mistake for a TensorFlow model, and says what to do with each."""

from collections.abc import Container

from tensorlet.core import errors

HEAD_BYTES = 512

_FROM_KERAS = "Load it with Keras, call model.export('folder'), and load that folder."
_KERAS = f"a Keras model (.keras), which holds no graph. {_FROM_KERAS}"
_HDF5 = f"a Keras HDF5 file (.h5), which holds no graph. {_FROM_KERAS}"
_LITE = "a TensorFlow Lite model (.tflite). Run it with LiteRT, or load the SavedModel that it was converted from."
_BY_SUFFIX = {
    ".keras": _KERAS,
    ".h5": _HDF5,
    ".hdf5": _HDF5,
    ".tflite": _LITE,
    ".onnx": "an ONNX model. Run it with ONNX Runtime.",
}


def refuse_by_content(path: str, head: bytes) -> None:
    """Raises if the first bytes of a file show it to be something else than a graph or a checkpoint."""
    if head.removeprefix(b"\xef\xbb\xbf").startswith(b"version https://git-lfs"):
        raise errors.InvalidArgumentError(
            f"{path!r} is a Git LFS pointer, not the file itself. Run `git lfs pull` in its repository."
        )
    if head.startswith(b"\x89HDF\r\n\x1a\n"):
        raise errors.UnimplementedError(f"{path!r} is {_HDF5}")
    if head[4:8] == b"TFL3" and head[2:4] == b"\0\0":
        raise errors.UnimplementedError(f"{path!r} is {_LITE}")


def refuse_by_suffix(path: str) -> None:
    for suffix, advice in _BY_SUFFIX.items():
        if path.lower().endswith(suffix):
            raise errors.UnimplementedError(f"{path!r} is {advice}")


def refuse_by_members(path: str, names: Container[str]) -> None:
    """Raises if the names in a folder or an archive are those of a Keras model."""
    if "config.json" in names and "model.weights.h5" in names:
        raise errors.UnimplementedError(f"{path!r} is {_KERAS}")
