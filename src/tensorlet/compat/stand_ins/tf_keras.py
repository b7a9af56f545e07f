"""Installs Tensorlet's import finder, and gives way to the module that it has for this name."""

import importlib
import sys

import tensorlet.compat

tensorlet.compat.install()
del sys.modules[__name__]
importlib.import_module(__name__)
