"""Op families load on first use. Each test has a new process, in which none is loaded yet."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def run(code):
    prelude = "import sys, tensorlet as tl\nfrom tensorlet.core import registry\n"
    result = subprocess.run([sys.executable, "-c", prelude + code], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_the_index_is_current():
    run("""
from scripts.build_op_index import Path, ops, text
assert Path(ops.INDEX).read_text() == text(), "run scripts/build_op_index.py"
""")


def test_importing_the_package_loads_no_family_that_few_models_need():
    run("""
rare = ("datasets", "text", "quantized", "queues", "summaries", "nn.cudnn", "lists.old_arrays", "images", "linalg")
assert not {f"tensorlet.ops.{name}" for name in rare} & set(sys.modules)
""")


def test_an_op_loads_its_family_and_no_other():
    run("""
import tensorlet.compiler.backends.native
assert not {"tensorlet.ops.signal.fft", "tensorlet.ops.linalg.solvers", "tensorlet.autodiff"} & set(sys.modules)
assert registry.lookup("FFT").gradient
assert "tensorlet.ops.signal.fft" in sys.modules and "tensorlet.ops.linalg.solvers" not in sys.modules
""")


def test_every_family_loads_alone():
    """None relies on another having been imported before it."""
    run("""
import os
first = {tuple(modules): name for name, modules in registry._MODULES.items()}
for name in first.values():
    if not (child := os.fork()):
        registry.lookup(name)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0, name
""")


def test_threads_see_only_whole_records():
    run("""
import random
from concurrent.futures import ThreadPoolExecutor

def parts(seed):
    names = random.Random(seed).sample(sorted(registry._MODULES), len(registry._MODULES))
    return {op.name: (op.kernel, op.shape_rule, op.gradient, op.decomposition) for op in map(registry.lookup, names)}

sys.setswitchinterval(1e-6)
with ThreadPoolExecutor(8) as pool:
    seen = list(pool.map(parts, range(8)))
final = parts(8)
assert all(found == final for found in seen)
""")


def test_a_family_loads_after_its_import_was_interrupted():
    run("""
def interrupt(*names):
    raise KeyboardInterrupt

gradient, registry.gradient = registry.gradient, interrupt
try:
    registry.lookup("FFT")
    sys.exit("it was not interrupted")
except KeyboardInterrupt:
    registry.gradient = gradient
assert registry.lookup("FFT").gradient
""")
