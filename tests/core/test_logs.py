import os
import subprocess
import sys

import pytest


@pytest.mark.parametrize(("setting", "expected"), [("", ""), ("info", "INFO tensorlet.x: hello"), ("loud", "'loud'")])
def test_the_environment_sets_the_verbosity(setting, expected):
    code = "from tensorlet.core import logs; logs.get_logger('tensorlet.x').info('hello')"
    environment = {**os.environ, "TENSORLET_LOG": setting}
    printed = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True).stderr
    assert expected in printed
    assert len(printed.splitlines()) == bool(expected)
