"""Results of the verification that a build does not run by itself, kept in a run for its report.

Each kind has one file, `verification/KIND.json`, which its next run replaces.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from tridoa.base import files
from tridoa.base.fingerprint import fingerprint
from tridoa.synthesis import yosys

FOLDER = "verification"
Kind = Literal["coverage", "formal", "faults", "upsets"]
Cell = str | int | float


class Verification(BaseModel):
    """One result. The keys of `rows` are the headings of its table."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format: Literal[1]
    kind: Kind
    date: datetime
    source_digest: str
    verilog_digest: str | None
    tool: str
    summary: str
    passed: bool
    rows: list[dict[str, Cell]]

    def is_of(self, verilog_digest: str) -> bool:
        """Whether it tested this Verilog or, if it made its own core, the present source."""
        if self.verilog_digest is None:
            return self.source_digest == fingerprint()
        return self.verilog_digest == verilog_digest


def save(
    run: Path,
    kind: Kind,
    *,
    tool: str,
    summary: str,
    passed: bool,
    rows: Sequence[Mapping[str, Cell]],
    of_this_core: bool,
) -> None:
    """Keep a result in the folder `run`.

    `summary` is a sentence with the totals and what was tested. `of_this_core` says that it was
    the run's own firmware/, and not another core that the same source generates.
    """
    result = Verification(
        format=1,
        kind=kind,
        date=datetime.now(UTC).replace(microsecond=0),
        source_digest=fingerprint(),
        verilog_digest=yosys.design_digest(run / "firmware") if of_this_core else None,
        tool=tool,
        summary=summary,
        passed=passed,
        rows=[dict(row) for row in rows],
    )
    with files.output_file(run / FOLDER / f"{kind}.json", FOLDER) as file:
        file.write_text(result.model_dump_json(indent=1) + "\n", encoding="utf-8")
