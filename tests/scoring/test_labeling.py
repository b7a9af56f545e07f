import json

import numpy as np
import pytest

from tests.cli import graphs
from tests.scoring.support import as_csv, case_of, predict, write

NAMES = ["Adélie", "Chinstrap", "Gentoo"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("labels.txt", "\ufeff" + "\r\n".join(NAMES) + "\r\n\r\n"),
        ("list.json", json.dumps(NAMES)),
        ("numbers.json", json.dumps({name: NAMES.index(name) for name in reversed(NAMES)})),
        ("imagenet.json", json.dumps({number: ["n0", name] for number, name in enumerate(NAMES)})),
    ],
)
def test_the_best_classes_are_named(cli, penguins, name, content):
    got = predict(cli, penguins.model, "-", "--top-k", 2, "--labels", write(name, content), stdin=as_csv(penguins.rows))
    assert list(got) == ["label_1", "score_1", "label_2", "score_2"]
    assert got["label_2"] == [NAMES[row.argsort()[-2]] for row in penguins.scores]
    np.testing.assert_allclose(got["score_1"], penguins.scores.max(1), rtol=1e-4)


def test_a_model_may_name_its_own_classes(cli):
    case = case_of("guesslang")
    table = write("t.csv", as_csv([{"content": text.decode()} for text in case.inputs["content"]]))
    got = predict(cli, case.path, table, "-s", "predict", "--top-k", 1)
    assert got["label_1"] == [name.decode() for name in case.expected["classes"].ravel()]


def test_one_probability_is_two_classes(cli):
    got = predict(cli, graphs.echo(shape=[-1, 1]), "-", "--labels", write("l.txt", "no\nyes\n"), stdin="x\n0.25\n1\n")
    assert got == {"label_1": ["no", "yes"], "score_1": [0.75, 1]}


@pytest.mark.parametrize(
    ("dtype", "options", "message"),
    [
        ("FLOAT", "--top-k=1", "'y:0' is one number, and no probability"),
        ("STRING", "--top-k=1", "there is none in 'y:0', so --fetch"),
        ("FLOAT", "--labels=t.csv -cx=p", "'y:0' has 2 classes, and --labels names 3"),
    ],
)
def test_what_is_no_classifier_is_refused(cli, dtype, options, message):
    table = write("t.csv", "x,p\n7,0\n8,1\n")
    assert message in cli.error("predict", graphs.echo(dtype, [-1]), table, *options.split())
