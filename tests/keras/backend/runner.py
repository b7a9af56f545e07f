"""Runs the cases on one back end, and pickles what they give: `python -m tests.keras.backend.runner BACKEND FOLDER`.

A process has one Keras. Ours runs first, because TensorFlow then loads the models that it exported.
"""

import ast
import functools
import importlib
import os
import pickle
import re
import sys
import traceback
import warnings
from pathlib import Path

import numpy as np

from tests.keras.backend import layer_cases, op_cases, programs
from tests.keras.backend.inputs import INPUTS


def names_in(source):
    """The inputs that an expression uses. A name that is called is a function."""
    nodes = list(ast.walk(ast.parse(source)))
    called = {id(node.func) for node in nodes if isinstance(node, ast.Call)}
    return sorted({n.id for n in nodes if isinstance(n, ast.Name) and n.id in INPUTS and id(n) not in called})


class Runner:
    def __init__(self, keras, tf):
        self.keras, self.tf, self.is_ours = keras, tf, keras.backend.backend() == "tensorlet"
        self.names = {**vars(keras.layers), **vars(keras.ops), "random": keras.random, "np": np}

    def arrays(self, results):
        leaves = self.keras.tree.flatten(results)
        return [leaf if leaf is None else self.keras.ops.convert_to_numpy(leaf) for leaf in leaves]

    def with_gradients(self, function, inputs, weights=list):
        """The results, and the gradients of an uneven sum of them. Those are None if some op has no gradient."""
        ops, sources = self.keras.ops, [x for x in inputs if x.dtype.is_floating]
        with self.tf.GradientTape() as tape:
            tape.watch(sources)
            results = function(*inputs)
            floats = [y for y in self.keras.tree.flatten(results) if ops.is_tensor(y) and "float" in ops.dtype(y)]
            ramps = [ops.reshape(ops.cos(ops.arange(ops.size(y), dtype="float32")), ops.shape(y)) for y in floats]
            terms = [ops.sum(ops.cast(y, "float32") * ramp) for y, ramp in zip(floats, ramps, strict=True)]
        sources += weights()
        if not terms or not sources:
            return results, []
        try:
            return results, [*map(self.dense, tape.gradient(terms, sources, unconnected_gradients="zero"))]
        except Exception:
            if self.is_ours and "has no gradient" not in traceback.format_exc():
                raise
            return results, None

    def dense(self, gradient):
        return self.tf.convert_to_tensor(gradient)

    def outcome(self, results, gradients):
        return {"results": self.arrays(results), "gradients": gradients and self.arrays(gradients)}

    def compiled(self, function, inputs):
        """Runs it as a tl.function that leaves the first size open wherever that is 3."""
        specs = [self.tf.TensorSpec([None, *x.shape[1:]] if x.shape[:1] == (3,) else x.shape, x.dtype) for x in inputs]
        return self.tf.function(function, specs)(*inputs)

    def function_of(self, source, **extra):
        names = names_in(source)
        inputs = [self.keras.ops.convert_to_tensor(INPUTS[name]) for name in names]
        # A few inputs share their names with functions.
        tree = ast.parse(source, mode="eval")
        called = {id(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)}
        for node in ast.walk(tree):
            if isinstance(node, ast.Name) and node.id in names and id(node) not in called:
                node.id += "_"
        code = compile(tree, source, "eval")

        def function(*values):
            return eval(code, {**self.names, **extra, **{f"{n}_": v for n, v in zip(names, values, strict=True)}})

        return function, inputs

    def run_op(self, source):
        function, inputs = self.function_of(source if self.is_ours else op_cases.SPELLINGS.get(source, source))
        yield "eager", self.outcome(*self.with_gradients(function, inputs))
        if self.is_ours and not source.startswith(op_cases.EAGER_ONLY):
            yield "compiled", self.outcome(*self.compiled(lambda *xs: self.with_gradients(function, xs), inputs))

    def built_layer(self, maker, arguments):
        """A function that calls a new layer, the inputs for it, and the layer."""
        self.keras.utils.set_random_seed(0)
        layer = eval(maker, self.names)
        call, inputs = self.function_of(f"layer({arguments})", layer=layer)
        call(*inputs)
        random = np.random.default_rng(1)
        for weight in layer.weights:  # Many start as zeros or ones, which would hide faults.
            if "float" in weight.dtype:
                weight.assign(weight.numpy() + random.uniform(0, 0.3, weight.shape))
        return call, inputs, layer

    def run_layer(self, maker, arguments):
        for mode in ("eager", "compiled")[: 1 + (self.is_ours or maker in layer_cases.DRAWS_MORE_IN_A_TRACE)]:
            infer, inputs, layer = self.built_layer(maker, arguments)
            train = self.function_of(f"layer({arguments}, training=True)", layer=layer)[0]

            def both(*xs, infer=infer, train=train, layer=layer):
                inferred = infer(*xs)
                trained, gradients = self.with_gradients(
                    lambda *xs: (train(*xs), layer.losses), xs, lambda: layer.trainable_weights
                )
                return (inferred, trained), gradients

            results, gradients = both(*inputs) if mode == "eager" else self.compiled(both, inputs)
            yield mode, self.outcome((results, layer.weights), gradients)
        symbols = [self.keras.KerasTensor((None, *x.shape[1:]), x.dtype.name) for x in inputs]
        outputs = self.keras.tree.flatten(infer(*symbols))
        yield "symbolic", {"results": [np.array(f"{y.shape} {y.dtype}") for y in outputs], "gradients": []}

    def run_program(self, program, folder):
        self.keras.utils.set_random_seed(0)
        yield "eager", self.outcome(program(self.keras, self.tf, folder), [])


def main(backend, folder, pattern=""):
    if backend == "tensorflow":
        os.environ["KERAS_BACKEND"] = backend
        runner = Runner(importlib.import_module("keras"), importlib.import_module("tensorflow"))
    else:
        keras = importlib.import_module("tensorlet.keras").load_keras()
        runner = Runner(keras, importlib.import_module("tensorlet"))
    runner.keras.config.disable_traceback_filtering()
    cases = {
        **{source: functools.partial(runner.run_op, source) for source in op_cases.CASES},
        **{name: functools.partial(runner.run_layer, *case) for name, case in layer_cases.CASES.items()},
        **{name: functools.partial(runner.run_program, case, Path(folder)) for name, case in programs.CASES.items()},
    }
    outcomes = {}
    for name in filter(re.compile(pattern).search, cases):
        outcomes[name] = {}
        try:
            for mode, outcome in cases[name]():
                outcomes[name][mode] = outcome
        except Exception:
            outcomes[name]["error"] = traceback.format_exc(-6)
    public = {
        "functions": [
            prefix + name
            for prefix, module in (
                ("", runner.keras.ops),
                ("image.", runner.keras.ops.image),
                ("random.", runner.keras.random),
            )
            for name, member in vars(module).items()
            if callable(member) and not name.startswith("_")
        ],
        "layers": sorted({kind.__name__ for kind in vars(runner.keras.layers).values() if isinstance(kind, type)}),
        "modules": sorted(sys.modules),
    }
    Path(folder, f"{backend}.pickle").write_bytes(pickle.dumps({"outcomes": outcomes, **public}))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    warnings.filterwarnings("error", module="tensorlet.compiler")
    main(*sys.argv[1:])
