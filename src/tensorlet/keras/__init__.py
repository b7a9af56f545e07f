"""Keras 3 on Tensorlet."""

from tensorlet.keras.startup import load_keras

__all__ = ["load_keras"]
