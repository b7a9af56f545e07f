"""Builds message classes from compiled descriptors. Unlike generated code, those suit any version of protobuf."""

from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.internal.enum_type_wrapper import EnumTypeWrapper

# Private, so that nothing here can clash with the messages of another library.
POOL = descriptor_pool.DescriptorPool()


def load_group(group: str) -> dict[str, Any]:
    """The messages, enums and enum values of a group, by name. The groups that it refers to must be loaded already."""
    compiled = Path(__file__).with_name(f"{group}.binpb").read_bytes()
    names: dict[str, Any] = {}
    for file in descriptor_pb2.FileDescriptorSet.FromString(compiled).file:
        descriptor = POOL.AddSerializedFile(file.SerializeToString())
        if file.name.startswith(f"{group}/"):
            for name, message in descriptor.message_types_by_name.items():
                names[name] = _message_class(message)
            for name, enum in descriptor.enum_types_by_name.items():
                names[name] = EnumTypeWrapper(enum)
                names.update(names[name].items())
    return names


def _message_class(descriptor: Any) -> type:
    message = message_factory.GetMessageClass(descriptor)
    for nested in descriptor.nested_types:
        setattr(message, nested.name, _message_class(nested))
    return message
