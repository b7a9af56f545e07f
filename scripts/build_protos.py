"""Compiles each folder of src/tensorlet/proto/definitions to a descriptor set and a type stub.

To add a group, add its folder, and a module of the same name like `proto/onnx.py`. Its files may import those of `base`
(`import "base/tensor.proto";`). Then run this script and commit what it writes.
"""

import tempfile
from collections.abc import Iterator
from importlib import resources
from pathlib import Path

from google.protobuf.descriptor_pb2 import (
    DescriptorProto,
    EnumDescriptorProto,
    FieldDescriptorProto,
    FileDescriptorProto,
    FileDescriptorSet,
)
from grpc_tools import protoc

PACKAGE = Path(__file__).resolve().parents[1] / "src" / "tensorlet" / "proto"
DEFINITIONS = PACKAGE / "definitions"

STUB_HEADER = """\
# Written by scripts/build_protos.py. Do not edit.
# ruff: noqa
# fmt: off
import builtins as _b
import typing as _t

from google.protobuf import any_pb2 as _any, wrappers_pb2 as _wrappers
from google.protobuf.internal import containers as _c
from google.protobuf.message import Message as _Message

from tensorlet.proto import {imports}
"""
WELL_KNOWN = {
    ".google.protobuf.Any": "_any.Any",
    **{f".google.protobuf.{kind}Value": f"_wrappers.{kind}Value" for kind in ("Bool", "Int64", "String")},
}
SCALARS = {
    FieldDescriptorProto.TYPE_BOOL: "_b.bool",
    FieldDescriptorProto.TYPE_BYTES: "_b.bytes",
    FieldDescriptorProto.TYPE_DOUBLE: "_b.float",
    FieldDescriptorProto.TYPE_FLOAT: "_b.float",
    FieldDescriptorProto.TYPE_STRING: "_b.str",
}


def compile_group(group: str) -> list[FileDescriptorProto]:
    """The files of a group, each after those that it imports. `base` also brings protobuf's own types."""
    sources = sorted(path.relative_to(DEFINITIONS).as_posix() for path in (DEFINITIONS / group).glob("*.proto"))
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "descriptors")
        includes = [f"-I{DEFINITIONS}", f"-I{resources.files('grpc_tools') / '_proto'}"]
        if protoc.main(["protoc", *includes, "--include_imports", f"--descriptor_set_out={output}", *sources]):
            raise SystemExit(f"the group {group!r} does not compile")
        files = FileDescriptorSet.FromString(output.read_bytes()).file
    kept = [file for file in files if group == "base" or file.name in sources]
    for file in kept:
        file.ClearField("options")  # These are for other languages, and change with the compiler.
    return kept


class Stubs:
    """Writes type stubs. Those of protoc go with one module per file, and refuse a plain int for an enum."""

    def __init__(self, groups: dict[str, list[FileDescriptorProto]]) -> None:
        self.files = {
            group: [file for file in files if file.name.startswith(f"{group}/")] for group, files in groups.items()
        }
        self.classes = dict(WELL_KNOWN)
        self.maps: dict[str, DescriptorProto] = {}
        for group, files in self.files.items():
            for file in files:
                for message in file.message_type:
                    self._index(message, f".{file.package}", f"_{group}")

    def _index(self, message: DescriptorProto, proto_scope: str, python_scope: str) -> None:
        name = f"{proto_scope}.{message.name}"
        self.classes[name] = f"{python_scope}.{message.name}"
        if message.options.map_entry:
            self.maps[name] = message
        for nested in message.nested_type:
            self._index(nested, name, self.classes[name])

    def module(self, group: str) -> str:
        lines = [STUB_HEADER.format(imports=", ".join(f"{name} as _{name}" for name in sorted({"base", group})))]
        for file in self.files[group]:
            for enum in file.enum_type:
                lines += [*self._enum(enum), ""]
            for message in file.message_type:
                lines += [*self._message(message), ""]
        return "\n".join(lines)

    def _enum(self, enum: EnumDescriptorProto) -> Iterator[str]:
        yield f"{enum.name}: _t.Any"
        yield from (f"{value.name}: _b.int" for value in enum.value)

    def _message(self, message: DescriptorProto) -> Iterator[str]:
        body = [line for enum in message.enum_type for line in self._enum(enum)]
        for nested in message.nested_type:
            if not nested.options.map_entry:
                body += self._message(nested)
        types = {field.name: self._field(field) for field in message.field}
        body += [f"{name}: {held}" for name, (held, _) in types.items()]
        keywords = [f"{name}: {given} | None = ..." for name, (_, given) in types.items()]
        body.append(f"def __init__({', '.join(['self', '*', *keywords] if keywords else ['self'])}) -> None: ...")
        yield f"class {message.name}(_Message):"
        yield from (f"    {line}" for line in body)

    def _field(self, field: FieldDescriptorProto) -> tuple[str, str]:
        """The type that a field holds, and the type that the constructor takes for it."""
        if field.type_name in self.maps:
            key, value = self.maps[field.type_name].field
            items = f"{self._element(key)}, {self._element(value)}"
            return (
                f"_c.{'Message' if value.type == value.TYPE_MESSAGE else 'Scalar'}Map[{items}]",
                f"_t.Mapping[{items}]",
            )
        element = self._element(field)
        if field.label == field.LABEL_REPEATED:
            kind = "Composite" if field.type == field.TYPE_MESSAGE else "Scalar"
            return f"_c.Repeated{kind}FieldContainer[{element}]", f"_t.Iterable[{element}]"
        return element, element

    def _element(self, field: FieldDescriptorProto) -> str:
        return self.classes[field.type_name] if field.type == field.TYPE_MESSAGE else SCALARS.get(field.type, "_b.int")


def build() -> dict[Path, bytes]:
    """The content of every generated file."""
    groups = {folder.name: compile_group(folder.name) for folder in sorted(DEFINITIONS.iterdir()) if folder.is_dir()}
    stubs = Stubs(groups)
    outputs = {}
    for group, files in groups.items():
        outputs[PACKAGE / f"{group}.binpb"] = FileDescriptorSet(file=files).SerializeToString()
        outputs[PACKAGE / f"{group}.pyi"] = stubs.module(group).encode()
    return outputs


if __name__ == "__main__":
    for path, content in build().items():
        path.write_bytes(content)
