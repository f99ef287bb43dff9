"""The one reader of the TOML files that people write: configurations and antenna files."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from tridoa.base.delimited import reading_text
from tridoa.base.errors import TridoaError

MAX_BYTES = 2**20


def read_toml(path: Path) -> dict[str, Any]:
    """The file's tables, with keys in lower case. A fault is quoted with its line."""
    import tomllib

    try:
        with reading_text(path) as file:
            text = file.read(MAX_BYTES + 1)
    except TridoaError as error:
        raise TridoaError(f"cannot read {path}: {error}") from None
    if len(text) > MAX_BYTES:
        raise TridoaError(f"{path} is too large for a settings file (over {MAX_BYTES:,} bytes)")
    try:
        tables: dict[str, Any] = _lower_keys(tomllib.loads(text), path)
    except tomllib.TOMLDecodeError as error:
        raise TridoaError(f"{path}: {_explain(error, text)}") from None
    except (RecursionError, ValueError):
        raise TridoaError(f"{path} nests too deeply or holds too long a number") from None
    return tables


def _lower_keys(value: Any, path: Path) -> Any:
    if isinstance(value, list):
        return [_lower_keys(item, path) for item in value]
    if isinstance(value, str) and re.search(r"[\0-\x1f]", value):
        raise TridoaError(
            f"{path}: {value!r:.80} holds a control character; write paths with forward slashes"
        )
    if not isinstance(value, dict):
        return value
    lowered = {}
    for key, item in value.items():
        if key.lower() in lowered:
            raise TridoaError(f"{path}: {key.lower()} is given twice, in different letter case")
        lowered[key.lower()] = _lower_keys(item, path)
    return lowered


_HINTS = {
    r"[\u00a0\u202f]": "use plain spaces, not no-break ones",
    r"=\s*[-+]?\d+,\d": "write numbers with a decimal point and no separators",
    r"[\u2018\u2019\u201c\u201d]": "use straight quotes",
    r"\\": "write paths with forward slashes",
    r"(?i)=\s*(true|false|yes|no)\b": "write true or false, in lower case",
    r"^[^=\[\]]*$": "start a title or a comment with #",
    r"=\s*[A-Za-z]": "put text in double quotes",
}


def _explain(error: ValueError, text: str) -> str:
    """The parser's message with the line that it speaks of and, for common slips, the remedy."""
    place = re.search(r"at line (\d+)", str(error))
    lines = text.split("\n")
    line = (lines[int(place[1]) - 1] if place else lines[-1]).strip()[:80]
    hint = next((f"; {hint}" for slip, hint in _HINTS.items() if re.search(slip, line)), "")
    return f"{error} in {line!r}{hint}" if line else str(error)
