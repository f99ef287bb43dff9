"""One self-contained HTML page, from paragraphs, tables and figures. All text is escaped."""

from __future__ import annotations

import base64
import io
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jinja2 import Environment
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7a6a00", "#555555")
ABSENT = "\N{EN DASH}"


@dataclass(frozen=True)
class PageTable:
    """Cells are text, already formatted. The first `labels` columns align left, the rest right."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    labels: int = 1
    footer: Sequence[Sequence[str]] = ()

    def text(self) -> str:
        """The table for a terminal."""
        from tabulate import tabulate

        sides = ["left" if index < self.labels else "right" for index in range(len(self.columns))]
        rows = [self.columns, *self.rows, *self.footer]
        table = tabulate(
            rows, tablefmt="plain", colalign=sides, disable_numparse=True, preserve_whitespace=True
        )
        return textwrap.indent(table, "  ")


@dataclass(frozen=True)
class PagePicture:
    """An embedded figure. Neighbouring ones sit side by side where there is room."""

    uri: str
    caption: str
    width_px: int


@dataclass(frozen=True)
class PageSection:
    """A heading over paragraphs (plain strings), tables and pictures."""

    title: str
    items: Sequence[str | PageTable | PagePicture]


@dataclass(frozen=True)
class Headline:
    """A figure in large type at the top of the page, with where it came from."""

    label: str
    value: str
    source: str


@contextmanager
def figure(width_in: float = 5.2, height_in: float = 3.7) -> Iterator[Figure]:
    """A matplotlib figure in the pages' style. Draw on it and `embed` it inside the block."""
    import matplotlib
    from cycler import cycler
    from matplotlib.figure import Figure

    with matplotlib.rc_context(
        {
            "font.size": 10,
            "axes.prop_cycle": cycler(color=COLOURS),
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.grid": True,
            "axes.axisbelow": True,
            "grid.color": "#e3e6ea",
            "legend.frameon": False,
            "svg.hashsalt": "tridoa",  # the same figure gives the same bytes
        }
    ):
        yield Figure((width_in, height_in), layout="constrained")


def embed(drawing: Figure, caption: str) -> PagePicture:
    """The figure as SVG inside the page. Draw thousands of points with `rasterized=True`."""
    svg = io.BytesIO()
    drawing.savefig(svg, format="svg", dpi=160, metadata={"Date": None, "Creator": None})
    uri = "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
    return PagePicture(uri, caption, round(96 * drawing.get_figwidth()))


def render(
    title: str,
    sections: Sequence[PageSection],
    *,
    subtitle: str = "",
    headlines: Sequence[Headline] = (),
    failures: Sequence[str] | None = None,
    unchecked: Sequence[str] = (),
) -> str:
    """The page. Given `failures`, it opens with a verdict: passed if there are none.

    The verdict goes on to name what is `unchecked`.
    """
    environment = templates()
    environment.tests["table"] = lambda item: isinstance(item, PageTable)
    environment.tests["picture"] = lambda item: isinstance(item, PagePicture)
    environment.tests["unbroken"] = lambda cell: any(len(word) > 24 for word in cell.split())
    return environment.get_template("page.html").render(
        title=title,
        subtitle=subtitle,
        sections=sections,
        headlines=headlines,
        failures=failures,
        unchecked=unchecked,
    )


def templates() -> Environment:
    """This package's Jinja templates."""
    import jinja2

    return jinja2.Environment(
        loader=jinja2.PackageLoader("tridoa.report"),
        autoescape=jinja2.select_autoescape(),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
