"""These tests need no TensorFlow. They use the real GPUs if there are any, and else JAX's virtual host devices."""

import pytest

import tensorlet as tl
from tensorlet.core import accelerators


@pytest.fixture
def platform(monkeypatch):
    if not accelerators.gpus():
        monkeypatch.setenv("TENSORLET_GPU_PLATFORM", "cpu")


@pytest.fixture
def context(platform):
    with tl.Context() as context:
        yield context


@pytest.fixture
def two_gpus(monkeypatch):
    if len(accelerators.gpus()) < 2:
        monkeypatch.setenv("TENSORLET_GPU_PLATFORM", "cpu")
    with tl.Context() as context:
        yield context


@pytest.fixture
def on_gpu(context):
    with tl.device("GPU:0"):
        yield
