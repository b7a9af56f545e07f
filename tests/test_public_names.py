"""A public name stays for ever, so adding one means adding it here."""

import inspect

import pytest

import tensorlet as tl
