"""Taking in a message in any of the forms that callers hold one in."""

from typing import Any, TypeVar

from google.protobuf.message import DecodeError, Message

from tensorlet.core import errors
from tensorlet.formats import text_proto

M = TypeVar("M", bound=Message)


def as_message(kind: type[M], source: Any) -> M:
    """A private copy, from binary or text form, or from a message of that name in any package, such as TensorFlow's."""
    if isinstance(source, str):
        return text_proto.parse_text(source.encode(), kind, "the text")
    is_message = hasattr(source, "SerializeToString")
    if is_message and getattr(source, "DESCRIPTOR", kind.DESCRIPTOR).name == kind.DESCRIPTOR.name:
        source = source.SerializeToString()
    if not isinstance(source, bytes | bytearray | memoryview):
        raise errors.InvalidArgumentError(f"expected a {kind.__name__}, its bytes or its text, got {type(source)}")
    try:
        return kind.FromString(bytes(source))
    except DecodeError:
        if text_proto.first_field(bytes(source)) in kind.DESCRIPTOR.fields_by_name:
            return text_proto.parse_text(bytes(source), kind, "the text")
        raise errors.InvalidArgumentError(f"these bytes are not a serialised {kind.__name__}") from None
