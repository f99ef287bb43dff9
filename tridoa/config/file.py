"""Reading `tridoa.toml`, and the commented file that `tridoa init` writes."""

from __future__ import annotations

import json
import os
import textwrap
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from tridoa.base.errors import TridoaError
from tridoa.base.progress import log
from tridoa.base.tomlfile import read_toml
from tridoa.config import Config

DEFAULT_PATH = Path("tridoa.toml")
CONFIG_FILE = "config.json"  # in a run's folder


def load(path: str | os.PathLike[str] | None = None) -> Config:
    """The configuration in a TOML file, or in a run's config.json.

    With no path: ./tridoa.toml if it exists, else the defaults.
    """
    if path is None and not os.path.lexists(DEFAULT_PATH):
        return Config()
    file = DEFAULT_PATH if path is None else Path(path)
    if file.suffix == ".json":
        return recorded_config(file)
    tables = read_toml(file)
    try:
        config = Config.parse(tables)
    except TridoaError as error:
        raise TridoaError(f"{file}: {error}") from None
    anchored: Config = _anchor(config, file.absolute().parent)
    return anchored


def chosen(path: Path | None, build: Path | None = None, last_run: Path | None = None) -> Config:
    """The configuration that wins: `path`, that of `build`, ./tridoa.toml, or that of `last_run`.

    `build` is a run that is used as it stands, and `last_run` one that the command carries on from.
    """
    if path is None and build is not None:
        # The run has its own copy of any patterns, which may have changed or moved since.
        return recorded_config(build).replace(instrument={"patterns": None})
    if path is None and last_run is not None and not os.path.lexists(DEFAULT_PATH):
        log.info("using the run's own configuration, %s", last_run / CONFIG_FILE)
        return recorded_config(last_run)
    return load(path)


def recorded_config(path: str | os.PathLike[str]) -> Config:
    """The configuration of an earlier run, from its folder or its config.json."""
    file = Path(path, CONFIG_FILE) if Path(path).is_dir() else Path(path)
    try:
        return Config.parse(json.loads(file.read_bytes()))
    except (OSError, ValueError, TridoaError) as error:
        raise TridoaError(f"{path} is not from `tridoa run`: {error}") from None


def _anchor(value: Any, folder: Path) -> Any:
    """The same value, with every path in it taken from `folder`."""
    if isinstance(value, Path):
        return folder / os.path.expanduser(value)  # noqa: PTH111 (Path's raises on an unknown user)
    if isinstance(value, tuple):
        return tuple(_anchor(item, folder) for item in value)
    if isinstance(value, BaseModel):
        given = {key: _anchor(getattr(value, key), folder) for key in value.model_fields_set}
        return value.model_copy(update=given)
    return value


def template() -> str:
    """A file that lists every key, commented out, with its meaning and its default."""
    lines = [
        "# tridoa's configuration. Every key is optional: remove its # to set it.",
        "# Values are the defaults, unless marked as examples. Paths start from this folder.",
        "format = 1",
    ]
    for name, table in Config():
        if not isinstance(table, BaseModel):
            continue
        lines += ["", *_comment(type(table).__doc__), f"[{name}]"]
        for key, default in table.model_dump(mode="json").items():
            field = type(table).model_fields[key]
            lines += ["", *_comment(field.description)]
            if default is None:
                lines.append(f"# {key} = {_toml((field.examples or [0])[0])}  # an example")
            else:
                lines.append(f"# {key} = {_toml(default)}")
    return "\n".join(lines) + "\n"


def _comment(text: str | None) -> list[str]:
    return [f"## {line}" for line in textwrap.wrap(" ".join((text or "").split()), 96)]


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_toml, value))}]"
    if isinstance(value, float) and abs(value) >= 1e5:
        return f"{value / 1e6!r}".removesuffix(".0") + "e6"
    return json.dumps(value)
