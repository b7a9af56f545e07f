import pytest

from tests.docstrings import outcomes


@pytest.mark.timeout(900)
def test_tensorflows_examples_give_the_same_results_or_are_refused_by_name():
    judgements = outcomes.compare(outcomes.run("tensorflow"))
    differing = [str(judgement) for judgement in judgements if judgement.verdict == outcomes.DIFFERS]
    assert not differing, "\n".join(differing)
    assert outcomes.share_that_agrees(judgements) >= 0.9
    assert len(judgements) > 400
    assert outcomes.tally(judgements)[outcomes.LEFT_OUT] < len(judgements) / 20
