"""The file in which a saved dataset says what its elements are."""

from typing import Any

from google.protobuf.message import DecodeError

from tensorlet import fs, proto
from tensorlet.api.data.elements import NoneTensorSpec
from tensorlet.core import errors, nest
from tensorlet.model import structures
from tensorlet.model.saving.traces import encode

_NAME = "dataset_spec.pb"


def encoded(spec: Any) -> bytes:
    plain = nest.map_structure(lambda leaf: None if isinstance(leaf, NoneTensorSpec) else leaf, spec)
    return encode(plain).SerializeToString()


def write(folder: str, content: bytes) -> None:
    fs.make_dirs(folder)
    fs.write_bytes(fs.join(folder, _NAME), content)


def read(folder: str) -> Any:
    try:
        message = proto.StructuredValue.FromString(fs.read_bytes(path := fs.join(folder, _NAME)))
    except DecodeError:
        raise errors.DataLossError(f"{path!r} is damaged; give element_spec") from None
    return nest.map_structure(lambda leaf: NoneTensorSpec() if leaf is None else leaf, structures.decode(message))
