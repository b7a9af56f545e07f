"""Glob patterns: `*`, `?`, `[a-c]`, `[^a-c]` and `\\` escapes, matched one path component at a time."""

import re
from collections.abc import Callable

_TOKEN = re.compile(r"\\(?P<escaped>.)|\[(?P<negated>[!^]?+)(?P<members>\]?+(?:\\.|[^\]\\])*+)\]|.", re.DOTALL)
_MEMBER = re.compile(r"\\?(.)(?:-\\?(.))?", re.DOTALL)


def literal_start(pattern: str) -> str:
    """What every match starts with."""
    return re.split(r"[*?[\\]", pattern, maxsplit=1)[0]


def is_literal(pattern: str) -> bool:
    return literal_start(pattern) == pattern


def tensorflow_prefix(pattern: str) -> str:
    """What TensorFlow puts before each match: "./" if the pattern has a wildcard before it names any folder."""
    return "" if is_literal(pattern) or re.search(r"[/:]", literal_start(pattern)) or pattern[0] == "\\" else "./"


def matcher(component: str) -> Callable[[str], object]:
    """A test of one bare name against one component of a pattern."""
    runs = [""]
    for token in _TOKEN.finditer(component):
        if token[0] == "*":
            runs.append("")
        else:
            runs[-1] += _one_character(token)
    # Committing to the first place where each inner run fits loses no match, and rules out backtracking.
    inner = "".join(f"(?>.*?{run})" for run in runs[1:-1])
    last = f".*{runs[-1]}" if len(runs) > 1 else ""
    return re.compile(runs[0] + inner + last, re.DOTALL).fullmatch


def _one_character(token: re.Match[str]) -> str:
    if token["members"] is None:
        return "." if token[0] == "?" else re.escape(token["escaped"] or token[0])
    spans = [(low, high or low) for low, high in _MEMBER.findall(token["members"])]
    members = "|".join(f"[{re.escape(low)}-{re.escape(high)}]" for low, high in spans if low <= high) or "(?!)"
    return f"(?!{members})." if token["negated"] else f"(?>{members})"
