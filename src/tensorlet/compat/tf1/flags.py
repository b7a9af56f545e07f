"""`tf.compat.v1.flags` and `app`, which are Abseil's, except that unknown flags are left to the program."""

import sys
from collections.abc import Callable
from typing import Any

from tensorlet.compat.missing import refuse

try:
    from absl import app, flags
except ImportError:
    refuse("tf.compat.v1.flags and tf.compat.v1.app without Abseil", "pip install absl-py brings that")


class _FlagValues:
    """Abseil's flags, which are parsed when one is first read."""

    def __getattr__(self, name: str) -> Any:
        if name in flags.FLAGS and not flags.FLAGS.is_parsed():
            flags.FLAGS(sys.argv, known_only=True)
        return getattr(flags.FLAGS, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(flags.FLAGS, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(flags.FLAGS, name)

    def __getitem__(self, name: str) -> Any:
        return flags.FLAGS[name]

    def __iter__(self) -> Any:
        return iter(flags.FLAGS)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return flags.FLAGS(*args, **kwargs)


def run(main: Callable[[list[str]], Any] | None = None, argv: list[str] | None = None) -> None:
    app.run(main or sys.modules["__main__"].main, argv, flags_parser=lambda given: flags.FLAGS(given, known_only=True))


globals().update({name: getattr(flags, name) for name in flags.__all__}, FLAGS=_FlagValues())

__all__ = [*flags.__all__]
