import json
import re
from pathlib import Path

import pytest

import tridoa
from tridoa.report import manual

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_python_examples_run():
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    assert examples
    exec("\n".join(examples), {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_manual_is_short_and_the_readme_leads_to_every_page():
    assert sum(len(page.read_text().split()) for page in PAGES) <= 30_000
    linked = re.findall(r"\(docs/([\w-]+\.md)", PAGES[0].read_text())
    assert set(linked) == {page.name for page in PAGES[1:]}


def test_the_tables_of_figures_are_what_the_stored_results_give():
    text = "".join(page.read_text() for page in PAGES)
    stored = json.loads((ROOT / manual.STORE).read_text())
    assert sorted(re.findall(r"<!-- figures: (\w+)", text)) == sorted(manual.TABLES)
    assert manual.refreshed(text, stored) == text
    stored["spacecraft"]["synthesis"]["total"]["lut"] = 123_456
    assert manual.refreshed(text, stored).count("| 123,456 |") == 1


def test_results_are_trimmed_to_what_is_named():
    data = {"a": [{"x": {"y": 1 / 3, "z": 1}, "w": {"y": [2]}}], "b": None, "c": 3}
    kept = manual.trimmed(data, [["a", "*", "y"], ["b", "y"]])
    assert kept == {"a": [{"x": {"y": 0.33333}, "w": {"y": [2]}}], "b": None}


@pytest.mark.parametrize("name", tridoa.__all__)
def test_every_public_name_can_be_imported(name):
    assert getattr(tridoa, name) is not None
