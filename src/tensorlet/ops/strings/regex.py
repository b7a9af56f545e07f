"""Regular expressions, with the engine that TensorFlow uses: RE2, whose time is linear in the input."""

import functools
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from tensorlet.core.dtypes import Array
from tensorlet.core.registry import op
from tensorlet.ops.strings.common import each, same_shape, scalar
from tensorlet.ops.strings.flat_patterns import compile_re2, flat_form

_MULTIBYTE = rb"(?:[\xc2-\xdf]|[\xe0-\xef][\x80-\xbf]|[\xf0-\xf4][\x80-\xbf]{2})[\x80-\xbf]"
# Plain text, or one class spelled in ASCII. Python's engine is linear on these, and far quicker to call.
_PLAIN = rb"[\w\t\n\r <>/,:;'\"&=#@%~!-]"
_LITERAL = _PLAIN + b"+"
_ESCAPE = rb"\\[!-/:-@\[-`{-~dnrstw]"
_ASCII_CLASS = rb"(\[\^?+(?:\[:[a-z]+:\]|%s|[\t\n\r -Z^-~]|\[(?!:))+\]|\\[DSW]|%s|%s)(\+?)" % (_ESCAPE, _ESCAPE, _PLAIN)


def _matches(regex: Any, text: bytes) -> Iterator[Any]:
    """The matches that RE2's GlobalReplace rewrites. Unlike Python, it skips an empty one right after another."""
    position, last_end = 0, -1
    while position <= len(text) and (match := regex.search(text, position)):
        start, end = match.span()
        if start == end == last_end:
            character = re.match(_MULTIBYTE, text[position : position + 4])
            position += character.end() if character else 1
        else:
            yield match
            position = last_end = end


class PlainPattern(NamedTuple):
    """A pattern that needs no automaton: a text, or one character of a class, or a run of those.

    A class has some ASCII characters, in `text`, and either all other characters or none of them.
    """

    text: bytes
    is_class: bool = False
    repeats: bool = False
    has_non_ascii: bool = False


@functools.lru_cache(256)
def plain_form(pattern: bytes) -> PlainPattern | None:
    if re.fullmatch(_LITERAL, pattern):
        return PlainPattern(pattern)
    if parts := re.fullmatch(_ASCII_CLASS, pattern):
        members = bytes(byte for byte in range(128) if compile_re2(parts[1]).fullmatch(bytes([byte])))
        is_negated = compile_re2(parts[1]).fullmatch("é".encode()) is not None
        return PlainPattern(members, True, bool(parts[2]), is_negated) if members else None
    return None


@functools.lru_cache(256)
def _replacer(pattern: bytes, rewrite: bytes, everywhere: bool) -> Callable[[bytes], bytes]:
    regex = compile_re2(pattern)
    if b"\\" not in rewrite and (form := plain_form(pattern)):
        plain = re.escape(form.text)
        character = b"(?:[%s]|%s)" % (plain, _MULTIBYTE) if form.has_non_ascii else b"[%s]" % plain
        simple = re.compile(character + b"+" * form.repeats if form.is_class else plain)
        return functools.partial(simple.sub, rewrite, count=0 if everywhere else 1)
    if any(int(group or 0) > regex.groups for group in re.findall(rb"(?s)\\(?:(\d)|.)", rewrite)):
        return lambda text: text  # RE2 replaces nothing when the rewrite names a group that the pattern lacks.
    # It also ends the rewrite at the first escape that is neither a digit nor a backslash.
    valid = re.match(rb"(?:[^\\]|\\[\d\\])*", rewrite)
    assert valid is not None
    if valid.end() < len(rewrite) and not everywhere:
        return lambda text: text
    parts = re.split(rb"\\([\d\\])", valid[0])
    template = [int(part) if index % 2 and part != b"\\" else part for index, part in enumerate(parts)]

    def replace(text: bytes) -> bytes:
        pieces, done = [], 0
        for match in _matches(regex, text):
            pieces.append(text[done : match.start()])
            pieces += [part if isinstance(part, bytes) else match[part] or b"" for part in template]
            done = match.end()
            if not everywhere:
                break
        return b"".join(pieces) + text[done:]

    if b"\\" in rewrite or not rewrite.isascii() or not (flat := flat_form(pattern)):
        return replace

    def replace_quickly(text: bytes) -> bytes:
        if not (prepared := flat.prepare(text)):
            return replace(text)
        simple, given = prepared
        if given is text:
            return bytes(simple.sub(rewrite, text, not everywhere))
        return str(simple.sub(rewrite.decode(), given, not everywhere)).encode()

    return replace_quickly


@op(
    "StaticRegexReplace(input: string) -> (output: string)",
    "pattern: bytes; rewrite: bytes; replace_global: bool = True",
    shape=same_shape,
)
def static_regex_replace(strings: Array, *, pattern: bytes, rewrite: bytes, replace_global: bool) -> Array:
    return each(_replacer(pattern, rewrite, replace_global), strings)


@op(
    "RegexReplace(input: string, pattern: string, rewrite: string) -> (output: string)",
    "replace_global: bool = True",
    shape=same_shape,
)
def regex_replace(strings: Array, pattern: Array, rewrite: Array, *, replace_global: bool) -> Array:
    return each(_replacer(scalar(pattern, "pattern"), scalar(rewrite, "rewrite"), replace_global), strings)


@op("StaticRegexFullMatch(input: string) -> (output: bool)", "pattern: bytes", shape=same_shape)
def static_regex_full_match(strings: Array, *, pattern: bytes) -> Array:
    fullmatch = compile_re2(pattern).fullmatch
    return each(lambda text: fullmatch(text) is not None, strings, bool)


@op("RegexFullMatch(input: string, pattern: string) -> (output: bool)", shape=same_shape)
def regex_full_match(strings: Array, pattern: Array) -> Array:
    return static_regex_full_match(strings, pattern=scalar(pattern, "pattern"))
