"""The README and the docs: their links, and their examples, the blocks that open with ```python run."""

import os
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```python run\n(.*?)^```", re.MULTILINE | re.DOTALL)
FENCED = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\(([^)]*)\)")
TEXTS = {page: page.read_text("utf-8") for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]}
PAGES = [page for page, text in TEXTS.items() if EXAMPLE.search(text)]


def links(page):
    return LINK.findall(re.sub("`[^`]*`", "", FENCED.sub("", TEXTS[page])))


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", TEXTS[page]), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def is_alive(page, link):
    """Tests reach no network, so of a link to the web they see only the form."""
    if "://" in link:
        return bool(re.fullmatch(r"https://[\w.-]+(/\S*)?", link))
    path, _, anchor = link.partition("#")
    target = Path(os.path.normpath(page.parent / path)) if path else page
    return target.exists() and target.is_relative_to(ROOT) and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", TEXTS, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    assert [link for link in links(page) if not is_alive(page, link)] == []


def test_the_readme_links_to_every_page():
    assert set(TEXTS) - {ROOT / link.partition("#")[0] for link in links(ROOT / "README.md")} == {ROOT / "README.md"}


def test_the_guide_has_examples():
    assert ROOT / "docs" / "api.md" in PAGES


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, scope = TEXTS[page], {"__name__": "example"}
    for example in EXAMPLE.finditer(text):
        lines_before = "\n" * text.count("\n", 0, example.start(1))
        exec(compile(lines_before + example[1], str(page), "exec"), scope)
