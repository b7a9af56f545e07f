"""Scoring is tested through the command, on real models and on graphs that give back what they get."""

import pytest

from tensorlet.scoring import sources
from tests.cli.conftest import cli  # noqa: F401 (a fixture)
from tests.scoring.support import Penguins


@pytest.fixture(scope="session")
def penguins():
    return Penguins()


@pytest.fixture
def small_blocks(monkeypatch):
    """Files are read a few lines at a time."""
    monkeypatch.setattr(sources, "BLOCK_SIZE", 200)
