"""Where each of TensorFlow's names comes from. A path is a dotted name without "tensorflow.".

The first of these that applies decides:

1. `ALIASES` turns the path, or its start, into another.
2. `HOOKS` hands it to a function.
3. `DIFFERENCES` names a module that has it.
4. `tensorlet` has the same path.
5. TensorFlow has it (`names/`). A constant has its value, and anything else refuses when it is used.

In 3 and 4 any of the object's paths in TensorFlow will do, so `tf.compat.v1.log` is found as `tensorlet.math.log`. But
a function of `tf.compat.v1` that differs from its namesake is another object, and never falls back to that.
"""

ALIASES = {
    "compat.v2": "",
    "compat.v1.compat": "compat",
    "compat.v1.estimator": "estimator",
    "compat.v1.keras": "keras",
    "compat.v1.raw_ops": "raw_ops",
    "compat.v1.__version__": "__version__",
    "initializers": "keras.initializers",
    "losses": "keras.losses",
    "metrics": "keras.metrics",
    "optimizers": "keras.optimizers",
}

HOOKS = {
    "tensorflow.keras": "keras_paths:find_module",
    "tensorflow.python.keras": "keras_paths:find_module",
    "tf_keras": "keras_paths:find_module",
    "keras": "keras_paths:find_module",
}
"""For a module and all under it, by full name: a function from such a name to the module, or to None if there is none.

Inside the function, importing the name that it was given imports the real module of that name.
"""

OTHER_PACKAGES = ("keras", "tf_keras")

OPEN = ("python", "core", "compiler", "tools", "lite.python", "estimator", "__internal__", "__operators__")
"""Private or withdrawn packages, whose contents vary between releases. Any name in them can be imported."""

DIFFERENCES = {
    "compat.tf1.data": "compat.v1.data.*",
    "core.shapes": "TensorShape",
    "compat.tf2.version": "__version__ __git_version__ version.* compat.v1.VERSION compat.v1.version.*",
}
"""From a module under `tensorlet` to the paths that it serves. "m.*" stands for each name in the module's `__all__`."""
