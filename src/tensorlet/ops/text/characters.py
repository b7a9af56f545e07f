"""What the tokenizers know of characters."""

import itertools
import re

# One character of UTF-8, or else the longest start of one, or else one byte: the steps by which ICU reads.
CHARACTER = re.compile(
    rb"(?s)[\xc2-\xdf][\x80-\xbf]"
    rb"|(?:\xe0[\xa0-\xbf]|[\xe1-\xec\xee\xef][\x80-\xbf]|\xed[\x80-\x9f])[\x80-\xbf]?"
    rb"|(?:\xf0[\x90-\xbf]|[\xf1-\xf3][\x80-\xbf]|\xf4[\x80-\x8f])[\x80-\xbf]{0,2}|."
)
# Unicode's White_Space. Python's `isspace` also takes four separators of ASCII.
WHITE_SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))


def boundaries(text: bytes) -> range | list[int]:
    """Where each character starts, and where the text ends."""
    return range(len(text) + 1) if text.isascii() else [0, *itertools.accumulate(map(len, CHARACTER.findall(text)))]


def decode(text: bytes) -> str:
    """The text, with a lone surrogate for each byte that is not UTF-8, which `encode` turns back."""
    return text.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
