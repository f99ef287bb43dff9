from pathlib import Path

import pytest

from tridoa.pipeline import fingerprint
from tridoa.pipeline.stages import STAGES


@pytest.fixture
def source(tmp_path, monkeypatch):
    """A small package in the place of tridoa's."""
    texts = {
        "a/__init__.py": "",
        "a/stage.py": "def build():\n    from tridoa.b import helper",
        "a/unused.py": "",
        "a/templates/page.html": "",
        "b/__init__.py": "",
        "b/helper.py": "from tridoa.deep import NAME",
        "deep.py": "",
    }
    for name, text in texts.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(fingerprint, "_place", lambda name: Path(tmp_path, *name.split(".")[1:]))
    return tmp_path


@pytest.mark.parametrize(
    ("module", "edited", "counts"),
    [
        ("tridoa.a.stage", "deep.py", True),
        ("tridoa.a.stage", "a/templates/page.html", True),
        ("tridoa.a.stage", "a/unused.py", False),
        ("tridoa.a.*", "a/unused.py", True),
    ],
)
def test_a_fingerprint_follows_imports_and_templates(source, module, edited, counts):
    before = fingerprint.code(module)
    (source / edited).write_text("# edited")
    assert (fingerprint.code(module) != before) == counts


def test_every_stage_has_source_to_fingerprint():
    prints = {fingerprint.code(stage.module) for stage in STAGES}
    assert len(prints - {fingerprint.code("tridoa.absent")}) == len(STAGES)
