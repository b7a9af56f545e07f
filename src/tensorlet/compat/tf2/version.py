"""The release of TensorFlow that Tensorlet stands in for. The metadata in `stand_ins/` has the same number."""

__version__ = VERSION = "2.22.0"
__git_version__ = GIT_VERSION = COMPILER_VERSION = "tensorlet"

__all__ = ["COMPILER_VERSION", "GIT_VERSION", "VERSION"]
