"""Finds the models and lists that are kept beside the project, not in it."""

import os
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[2]
SHARED = PROJECT.parent / "shared"


def shared(*parts):
    """A path under ../shared. Where it is absent the test skips, except under CI, where it fails."""
    path = SHARED.joinpath(*parts)
    if not path.exists():
        reason = f"needs {Path('..', 'shared', *parts)}, which is not beside this checkout"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return path
