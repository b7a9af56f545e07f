"""Puts the native engine and the C library into the wheel. One wheel serves every supported Python."""

import runpy
import sysconfig
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

BUILD = runpy.run_path(str(Path(__file__).parent / "scripts" / "build_engine.py"))
C_LIBRARY = runpy.run_path(str(Path(__file__).parent / "scripts" / "build_c_library.py"))


class EngineBuildHook(BuildHookInterface):
    def dependencies(self):
        return [] if BUILD["system_compiler"]() else [BUILD["ZIG"]]

    def initialize(self, version, build_data):
        built = [*BUILD["build"](), *C_LIBRARY["build"]()]
        build_data["artifacts"] += [path.relative_to(BUILD["PROJECT"]).as_posix() for path in built]
        build_data["pure_python"] = False
        build_data["tag"] = "cp311-abi3-" + sysconfig.get_platform().replace("-", "_").replace(".", "_")
