"""Reads `signatures.txt`, and writes the headers. The build runs this file alone, so it imports nothing of ours.

`== PATH` starts a header. `@ HOME` says where the next functions are: in a Python module of `capi`, in `C`, nowhere
(`refused`), or that they only `release` their argument. A `//` comment goes into the header. A function is a C
prototype, with these additions:

    name[count]         An array. Python gets a tuple or bytes and not the count, or None for a negative count.
    name[count][sizes]  An array of arrays.
    out, inout          Python returns it, after the function's own result. It gets the room of such an array.
    optional            It may be NULL, which is None. Any other NULL is refused.
    taken               The call ends the caller's hold on the handle. NULL is allowed, and does nothing.
    borrowed            The result belongs to something else. Otherwise the caller deletes or frees it.
    raw                 Python sees the address.
    unused              Python does not see it.
"""

import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_TABLE = Path(__file__).with_name("signatures.txt")
TEMPLATES = Path(__file__).parents[1] / "include"
_MARKS = frozenset(("out", "inout", "optional", "taken", "borrowed", "raw", "unused"))
_NOT_PYTHON = ("C", "refused", "release")


class Value(NamedTuple):
    """A parameter or a result."""

    type: str
    name: str
    marks: frozenset[str]
    counts: tuple[str, ...]

    @property
    def base(self) -> str:
        """The type without qualifiers and pointers."""
        return " ".join(word for word in self.type.replace("*", " ").split() if word != "const")

    @property
    def is_output(self) -> bool:
        return bool(self.marks & {"out", "inout"})

    def declare(self, name: str) -> str:
        return self.type + name if self.type.endswith("*") else f"{self.type} {name}".rstrip()


class Function(NamedTuple):
    name: str
    result: Value
    parameters: tuple[Value, ...]
    header: str
    home: str
    comment: tuple[str, ...]

    @property
    def module(self) -> str | None:
        return None if self.home in _NOT_PYTHON else f"tensorlet.capi.{self.home}"

    @property
    def status(self) -> Value | None:
        return next((value for value in self.parameters if value.base == "TF_Status"), None)

    @property
    def arguments(self) -> list[Value]:
        """The parameters that Python gets."""
        arrays = [value for value in self.parameters if value.counts and not value.is_output]
        implied = {count.lstrip("*") for value in arrays for count in value.counts}
        hidden = [value for value in self.parameters if value.marks & {"out", "unused"} or value.name in implied]
        return [value for value in self.parameters if value not in hidden and value is not self.status]

    @property
    def prototype(self) -> str:
        parameters = ", ".join(value.declare(value.name) for value in self.parameters)
        return f"{self.result.declare(self.name)}({parameters or 'void'})"


def checksum() -> int:
    """Tells a copy of the library whether it still fits this package."""
    return zlib.crc32(_TABLE.read_bytes())


def functions() -> Iterator[Function]:
    header = home = ""
    comment: list[str] = []
    for line in _TABLE.read_text("utf-8").splitlines():
        if line.startswith("== "):
            header = line[3:]
        elif line.startswith("@ "):
            home = line[2:]
        elif line.startswith("//"):
            comment.append(line)
        elif line and not line.startswith("#"):
            start, _, listed = line.removesuffix(")").partition("(")
            result = _value(start, is_named=True)
            parameters = tuple(_value(text, is_named=home != "refused") for text in listed.split(", ") if text)
            yield Function(result.name, result, parameters, header, home, tuple(comment))
            comment = []


def _value(text: str, *, is_named: bool) -> Value:
    words = text.partition("[")[0].split()
    declared = " ".join(word for word in words if word not in _MARKS)
    name = re.split(r"[ *]", declared)[-1] if is_named else ""
    counts = tuple(re.findall(r"\[(.+?)\]", text))
    return Value(declared.removesuffix(name).rstrip(), name, _MARKS.intersection(words), counts)


def write_headers(folder: Path) -> None:
    """Copies the templates, with the opaque types in place of `// @types` and the prototypes of `// @functions`."""
    texts = {path.relative_to(TEMPLATES).as_posix(): path.read_text("utf-8") for path in TEMPLATES.rglob("*.h")}
    known = set(re.findall(r"(?m)^(?:typedef [^(\n]*|\}) (\w+);", "".join(texts.values())))
    listed = list(functions())
    for header in dict.fromkeys(function.header for function in listed):
        own = [function for function in listed if function.header == header]
        used = {
            value.base for function in own for value in (function.result, *function.parameters) if "*" in value.type
        }
        opaque = sorted(name for name in used - known if name.startswith("TF"))
        known.update(opaque)
        types = "\n".join(f"typedef struct {name} {name};" for name in opaque)
        texts[header] = (
            texts[header].replace("// @types", types).replace("// @functions", "\n".join(_declarations(own)))
        )
    for header, text in texts.items():
        (folder / header).parent.mkdir(parents=True, exist_ok=True)
        (folder / header).write_text(text, "utf-8")


def _declarations(listed: list[Function]) -> Iterator[str]:
    for before, function in zip([None, *listed], listed, strict=False):
        if before and function.home not in (before.home, "release"):
            yield ""
            if function.home == "refused":
                yield "// Not implemented: each sets TF_UNIMPLEMENTED or, if it has no status, says so on stderr."
        yield from function.comment
        yield f"TF_CAPI_EXPORT {function.prototype};"
