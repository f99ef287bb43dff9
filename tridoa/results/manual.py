"""The manual's tables of columns and flags.

python -m tridoa.results.manual docs/rows.md
"""

from __future__ import annotations

import re
import sys
from pathlib import Path

from tridoa.results.flags import REASONS
from tridoa.results.rows import COLUMNS, COMPASS_COLUMNS, SKY_COLUMNS


def refreshed(page: str) -> str:
    """The page, with the lines under each of the two tables' headers written afresh."""
    columns = COLUMNS | SKY_COLUMNS | COMPASS_COLUMNS
    tables = {
        "| Column |": [f"| `{name}` | {column.meaning} |" for name, column in columns.items()],
        "| Flag |": [
            f"| `{str(flag.name).lower()}` | {flag.value} | {text} |"
            for flag, text in REASONS.items()
        ],
    }
    for header, lines in tables.items():
        (old,) = re.findall(rf"(?m)^{re.escape(header)}.*\n.*\n((?:\|.*\n)+)", page)
        page = page.replace(old, "\n".join(lines) + "\n")
    return page


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(refreshed(path.read_text()))
