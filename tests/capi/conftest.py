import sys

import pytest

from tensorlet.capi import installing

collect_ignore_glob = [] if sys.platform == "linux" else ["*.py"]


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """What `tensorlet c-library` writes."""
    folder = tmp_path_factory.mktemp("prefix")
    installing.install(folder, installing.find_libpython())
    return folder


@pytest.fixture(scope="session")
def startable(prefix):
    """The same, for a host that is not Python."""
    if installing.find_libpython() is None:
        pytest.skip("this Python has no shared library")
    return prefix
