import csv
import io
import json
from pathlib import Path

import numpy as np

from tensorlet import proto
from tests.cli import graphs
from tests.support.cases import ModelCase
from tests.support.shared import shared


def case_of(name):
    return ModelCase(shared("models", name))


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def as_csv(rows, **dialect):
    writer = csv.DictWriter(text := io.StringIO(), list(rows[0]), **{"lineterminator": "\n", **dialect})
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def as_jsonl(rows):
    return "".join(f"{json.dumps(row)}\n" for row in rows)


def columns_of(jsonl):
    rows = [json.loads(line, parse_constant=ValueError) for line in jsonl.split("\n")[:-1]]
    return {name: [row[name] for row in rows] for name in (rows[0] if rows else ())}


def predict(cli, *arguments, **options):
    """The columns of a run that warns of nothing."""
    return columns_of(cli("predict", *arguments, "--json", **options))


def predict_with_remarks(cli, *arguments):
    result = cli.invoke("predict", *arguments, "--json")
    assert result.exit_code == 0, result.stderr
    return columns_of(result.stdout), result.stderr


def echo(**dtypes):
    """A graph that gives each of its inputs back, `x` as `x_out:0`."""
    nodes = [graphs.placeholder(name, dtype, [-1]) for name, dtype in dtypes.items()]
    return graphs.write(*nodes, *(graphs.op(f"{name}_out", "Identity", name, dtype=dtypes[name]) for name in dtypes))


def features_of(serialized):
    """The values of a tf.Example by name, with a lone value out of its list."""
    found = {}
    for name, feature in sorted(proto.Example.FromString(serialized).features.feature.items()):
        values = getattr(feature, feature.WhichOneof("kind") or "float_list").value
        values = [value.decode() if isinstance(value, bytes) else value for value in values]
        found[name] = values[0] if len(values) == 1 else values or None
    return found


class Penguins:
    """A classifier of tf.Examples, its case as rows of a table, and TensorFlow's scores for those."""

    def __init__(self):
        case = case_of("tfx_penguin_keras")
        self.model, self.examples, self.scores = case.path, case.inputs["examples"].tolist(), case.expected["output_0"]
        self.rows = [{"id": f"00{number}", **features_of(each)} for number, each in enumerate(self.examples)]
        self.ids = [row["id"] for row in self.rows]

    def check(self, scores, rows=slice(None)):
        np.testing.assert_allclose(np.array(scores, float), self.scores[rows], rtol=1e-4, atol=1e-5)
