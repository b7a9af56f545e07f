from tensorlet.cli import demo


def test_the_demo_gets_sentences_right_that_it_did_not_learn_from(cli):
    languages = [guess["language"] for guess in cli.json("demo")]
    assert languages == ["English", "French", "German", "Spanish", "Italian", "Dutch"]


def test_the_demo_takes_a_sentence_with_or_without_quotes(cli):
    [line] = [line for line in cli("demo", "Wo", "ist", "der Bahnhof?").splitlines() if "%" in line]
    assert line.startswith("  German")
    assert line.endswith("Wo ist der Bahnhof?")


def test_the_demo_does_not_guess_without_letters(cli):
    assert "no letters" in cli.misuse("demo", "123")


def test_the_demo_model_is_a_model_like_any_other(cli):
    assert cli.json("run", demo.MODEL, "merci beaucoup")["language"] == ["French"]
