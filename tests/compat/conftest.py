import subprocess
import sys
import textwrap

import pytest


@pytest.fixture
def python(tmp_path):
    """Runs Python with some arguments, in a folder that holds `code` as app.py."""

    def run(*arguments, code="", check=True):
        (tmp_path / "app.py").write_text(textwrap.dedent(code))
        result = subprocess.run([sys.executable, *arguments], cwd=tmp_path, capture_output=True, text=True)
        assert not check or result.returncode == 0, result.stderr
        return result

    return run
