"""Builds and runs the test programs in `programs/`, whose support.h says how they are written."""

import re
import subprocess
from pathlib import Path

from tests.capi.building import bare_environment, compilers, run
from tests.support.shared import PROJECT

FOLDER = Path(__file__).with_name("programs")
FIXTURES = PROJECT / "tests" / "model" / "saving" / "fixtures"
SOURCES = sorted(FOLDER.glob("*.cc"))
SUBJECTS = [path.stem for path in SOURCES if path.stem != "support"]
DEADLOCK_SECONDS = 300
FLAGS = ["-std=c++17", "-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics"]


def cases(macro):
    """The subject and the name of each TEST, or of each test of OURS."""
    return [(path.stem, name) for path in SOURCES for name in re.findall(rf"(?m)^{macro}\((\w+)\)", path.read_text())]


def compile_programs(folder, *flags):
    objects = [folder / f"{source.stem}.o" for source in SOURCES]
    for source, target in zip(SOURCES, objects, strict=True):
        run(*compilers()[1], *FLAGS, *flags, "-c", source.name, "-o", target, cwd=FOLDER)
    return objects


class Output:
    """A run of one subject's tests."""

    def __init__(self, program, subject, libraries, folder, *, ours, **variables):
        environment = bare_environment(libraries, FIXTURES=str(FIXTURES), **variables)
        command = [program, subject, *["--ours"] * ours]
        options = {"capture_output": True, "text": True, "errors": "replace", "timeout": DEADLOCK_SECONDS}
        result = subprocess.run(command, cwd=folder, env=environment, **options)
        self.status, self.stdout, self.stderr = result.returncode, result.stdout, result.stderr
        self._parts = dict(re.findall(r"(?ms)^== (\w+)\n(.*?)^end$", self.stdout))

    def of(self, name):
        """What a test printed, if it passed its own checks."""
        assert name in self._parts, (
            f"it did not end: status {self.status}\n{self.stdout[-2000:]}\n{self.stderr[-4000:]}"
        )
        assert "FAILED" not in self._parts[name], self._parts[name]
        return self._parts[name]
