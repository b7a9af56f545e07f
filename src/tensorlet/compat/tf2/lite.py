"""`tf.lite`'s interpreter, which is LiteRT's."""

from typing import Any

from tensorlet.compat.missing import missing


def __getattr__(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    try:
        from ai_edge_litert import interpreter
    except ImportError:
        return missing(f"tf.lite.{name} without LiteRT; pip install 'tensorlet[xnnpack]' brings that")
    return getattr(interpreter, name)
