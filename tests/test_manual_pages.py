"""The pages on captures, calibration and configuration keep up with the code."""

import re
from pathlib import Path

import pytest

from tridoa import Antennas, Config
from tridoa.calibration.sources import COLUMNS
from tridoa.cli.capture_options import OPTIONS
from tridoa.config.file import load
from tridoa.results import manual
from tridoa.sky import antenna_file

DOCS = Path(__file__).parents[1] / "docs"
NAMES = {
    "captures.md": [*(o[0] for o in OPTIONS.values())],
    "calibration.md": [*antenna_file.REQUIRED, *antenna_file.OPTIONAL, *COLUMNS],
    "configuration.md": [f"[{name}]" for name in Config.model_fields if name != "format"],
}


@pytest.mark.parametrize("page", NAMES)
def test_the_tables_list_everything(page):
    first_cells = re.findall(r"(?m)^\| (.*?) \|", (DOCS / page).read_text(encoding="utf-8"))
    assert set(NAMES[page]) <= set(re.findall(r"`([^` ]+)", " ".join(first_cells)))


def example(page, folder):
    (text,) = re.findall(r"(?s)```toml\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"))
    (folder / "example.toml").write_text(text, encoding="utf-8")
    return folder / "example.toml"


def test_the_examples_load(tmp_path):
    assert load(example("configuration.md", tmp_path)).detection.average == 16
    assert len(Antennas.load(example("calibration.md", tmp_path)).response) == 3


def test_the_tables_of_columns_and_flags_are_current():
    page = (DOCS / "rows.md").read_text(encoding="utf-8")
    assert page == manual.refreshed(page)
    assert page == manual.refreshed(page.replace("| `valid` |", "| `good` |"))
