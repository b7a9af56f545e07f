"""A small model for the tests of saving. This module must work without TensorFlow."""

import numpy as np

import tensorlet as tl

X = np.float32([[1, 2], [3, -4]])


class Dense:
    def __init__(self, scale):
        self.kernel = tl.Variable(scale * np.float32([[1, 2], [3, 4]]), name="kernel")
        self.extras = {"bias/0.": [None, tl.Variable([0.5, -0.5])], "calls": tl.Variable(0, trainable=False)}
        self.notes = {"not": "saved"}

    @tl.function(input_signature=[tl.TensorSpec([None, 2])])
    def __call__(self, x):
        return x @ self.kernel + self.extras["bias/0."][1]


def expected(scale):
    return X @ (scale * np.float32([[1, 2], [3, 4]])) + np.float32([0.5, -0.5])


def served(path):
    return tl.load(path).signatures["serving_default"](x=X)["output_0"].numpy()
