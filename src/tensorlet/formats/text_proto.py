"""Parses the text form of TensorFlow's messages."""

import re
from typing import Any, TypeVar

from google.protobuf.message import Message

from tensorlet import proto
from tensorlet.core import errors

M = TypeVar("M", bound=Message)

_FIRST_FIELD = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|#[^\n]*+)*+(\w++)\s*+[:{<]")
_LONGEST_REASON = 200


def first_field(data: bytes) -> str | None:
    """The name that a text message starts with, or None if the data is not one."""
    match = _FIRST_FIELD.match(data)
    return match[1].decode() if match else None


def parse_text(data: bytes, kind: type[M], path: str) -> M:
    """Parses a file's content. Fields that we do not define are skipped, as other releases of TensorFlow have more."""
    from google.protobuf import text_format

    packed_types: Any = _PackedTypes()
    try:
        message = text_format.Parse(
            data.decode("utf-8-sig"), kind(), allow_unknown_field=True, descriptor_pool=packed_types
        )
    except (text_format.ParseError, ValueError, OverflowError, RecursionError) as error:
        reason = str(error)
        if len(reason) > _LONGEST_REASON:  # The parser quotes a whole line, which may hold a tensor.
            reason = f"{reason[: _LONGEST_REASON // 2]} ... {reason[-_LONGEST_REASON // 2 :]}"
        raise errors.InvalidArgumentError(f"{path!r} is not a valid text {kind.__name__}: {reason!r}") from None
    if packed_types.used:
        _restore_type_urls(message)
    return message


class _PackedTypes:
    """Stands in for a descriptor pool, to find the type in `[type.googleapis.com/tensorflow.AssetFileDef] { ... }`."""

    used = False

    def FindMessageTypeByName(self, name: str) -> Any:
        self.used = True
        try:
            return proto.NoneValue.DESCRIPTOR.file.pool.FindMessageTypeByName(name.replace("tensorflow.", "tensorlet."))
        except KeyError:
            return proto.NoneValue.DESCRIPTOR  # It has no fields, so the content is skipped.


def _restore_type_urls(message: Any) -> None:
    """Gives packed messages the names that TensorFlow knows them by."""
    if message.DESCRIPTOR.full_name == "google.protobuf.Any":
        skipped = message.type_url.endswith(proto.NoneValue.DESCRIPTOR.full_name)
        message.type_url = "" if skipped else message.type_url.replace("/tensorlet.", "/tensorflow.")
        return
    for field, value in message.ListFields():
        if field.message_type is None or isinstance(value, proto.GraphDef):
            continue
        if field.message_type.GetOptions().map_entry:
            value = value.values()
        for child in [value] if isinstance(value, Message) else value:
            if isinstance(child, Message):
                _restore_type_urls(child)
