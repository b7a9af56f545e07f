"""Runs the examples in TensorFlow's docstrings on TensorFlow and on Tensorlet, and shows where they disagree.

python -m tests.docstrings [--cache FILE] [--show VERDICT] [MODULE or NAME ...]
"""

import argparse
import pickle
from pathlib import Path

from tests.docstrings import outcomes
from tests.docstrings.examples import MODULES
from tests.docstrings.outcomes import ACCEPTED, DIFFERS, REFUSED, VERDICTS


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("chosen", nargs="*", help=f"modules ({', '.join(MODULES)}), or starts of names (tf.Variable)")
    parser.add_argument("--cache", type=Path, help="a file that keeps TensorFlow's results between runs")
    parser.add_argument("--show", action="append", choices=VERDICTS, help="the verdicts to list")
    options = parser.parse_args()
    if options.cache and options.cache.exists():
        oracle = pickle.loads(options.cache.read_bytes())
    else:
        oracle = outcomes.run("tensorflow")
        if options.cache:
            options.cache.write_bytes(pickle.dumps(oracle))
    modules, starts = options.chosen or MODULES, tuple(name for name in options.chosen if name not in MODULES)
    judgements = outcomes.compare(
        [pair for pair in oracle if pair[0].module in modules or pair[0].name.startswith(starts)]
    )
    for judgement in judgements:
        if judgement.verdict in (options.show or (DIFFERS, ACCEPTED, REFUSED)):
            print(judgement)
    for module in (*MODULES, "in all"):
        if found := [j for j in judgements if module in (j.docstring.module, "in all")]:
            counts = ", ".join(f"{count} {verdict}" for verdict, count in sorted(outcomes.tally(found).items()))
            print(f"{module}: {outcomes.share_that_agrees(found):.1%} ({counts})")


if __name__ == "__main__":
    main()
