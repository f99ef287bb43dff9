"""The one way from a command's options to its configuration."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tridoa.config import Config, file
from tridoa.config.overrides import OPTIONS, overridden


def add_file(add: Callable[..., object], default: str = "./tridoa.toml if it exists") -> None:
    """Add --config with `add`, the `add_argument` of a parser or of a group."""
    text = f"a TOML file, or a run's config.json (default: {default})"
    add("--config", type=Path, metavar="FILE", help=text)


def add_overrides(add: Callable[..., object], *keywords: str) -> None:
    """Likewise add the options for these keywords of `Overrides`."""
    for keyword in keywords:
        key, flag, kind, placeholder, text = OPTIONS[keyword]
        table, name = key.split(".")
        section: Any = Config.model_fields[table].annotation
        if default := section.model_fields[name].default:
            text += f" ({str(default).strip('()').replace(',', '')})"
        words = tuple(placeholder.split())
        if kind is bool:
            add(flag, dest=keyword, action="store_true", default=None, help=text)
        elif len(words) > 1:
            add(flag, dest=keyword, type=kind, nargs=len(words), metavar=words, help=text)
        else:
            add(flag, dest=keyword, type=kind, metavar=placeholder, help=text)


def overrides(args: argparse.Namespace) -> dict[str, Any]:
    """The command's `Overrides`."""
    return {keyword: value for keyword, value in vars(args).items() if keyword in OPTIONS}


def config(args: argparse.Namespace, last_run: Path | None = None) -> Config:
    """What `file.chosen` makes of --config and --build, with the command's `Overrides`."""
    chosen = file.chosen(args.config, getattr(args, "build", None), last_run)
    return overridden(chosen, overrides(args))
