"""Tables as NASA CDF, with the attributes of the ISTP guidelines."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from cdflib import cdfepoch, cdfwrite  # type: ignore[import-untyped]
from numpy.typing import NDArray

from tridoa.output import Write
from tridoa.results.columns import FORMAT, About, Block, Layout

EPOCH, NO_TIME = "Epoch", -(2**63)
DAY_NS = 86400 * 10**9
TYPES = {  # by numpy's name: the CDF type, its fill value and a Fortran format
    "float64": ("CDF_DOUBLE", -1e31, "G16.9"),
    "int64": ("CDF_INT8", -(2**63), "I20"),
    "uint8": ("CDF_INT2", -(2**15), "I3"),
    "uint16": ("CDF_INT2", -(2**15), "I5"),
    "datetime64[ns]": ("CDF_TIME_TT2000", NO_TIME, "I20"),
}
GLOBALS = {  # those that a data centre assigns, such as Project, are for the user to change
    "Project": "tridoa>Radio direction finding",
    "Source_name": "tridoa>Three co-located antennas",
    "Discipline": "Space Physics>Interplanetary Studies",
    "Data_type": "L2>Level 2",
    "Data_version": "1",
    "Instrument_type": "Radio and Plasma Waves (space)",
    "Mission_group": "tridoa",
    "PI_name": " ",
    "PI_affiliation": " ",
    "Generated_by": "tridoa",
}


def variables(block: Block, layout: Layout, about: About) -> dict[str, NDArray[Any]]:
    """The columns as they are stored, in the file's order. The first is to be `Epoch`.

    ISTP requires that of every file. If the capture has no date, it counts from TT2000's zero.
    """
    seconds, stamp = layout.clock
    names = [name for name in layout.names if about.start is not None or not layout.is_stamp(name)]
    if about.start is None:
        epoch = np.where(np.isnan(block[seconds]), NO_TIME, np.rint(block[seconds] * 1e9))
        return {stamp: epoch.astype(np.int64)} | {name: _stored(block[name]) for name in names}
    found = {name: _stored(block[name]) for name in sorted(names, key=lambda name: name != stamp)}
    # All through a leap second a date stands still, which TT2000 need not do.
    if (stood := (block[stamp].astype(np.int64) + 1) % DAY_NS == 0).any():
        elapsed_ns, least = np.rint(block[seconds][stood] * 1e9), found[stamp][stood]
        counted = _tt2000(np.array([about.start], "M8[ns]")) + elapsed_ns.astype(np.int64)
        found[stamp][stood] = counted.clip(least, least + 10**9)
    return found


@contextmanager
def open_cdf(path: Path, layout: Layout, about: About) -> Iterator[Write]:
    """A variable for each column. The time of a line is `Epoch`.

    cdflib cannot add to a variable, so each column waits in a file of its own until the end.
    """
    empty = variables(np.empty(0, layout.dtype), layout, about)
    with ExitStack() as stack:
        spools = {n: stack.enter_context(tempfile.TemporaryFile(dir=path.parent)) for n in empty}

        def write(block: Block) -> None:
            for name, values in variables(block, layout, about).items():
                spools[name].write(values.tobytes())

        yield write
        # cdflib wants to create the file, and adds .cdf to any other suffix, .CDF included.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=path.parent)))
        with cdfwrite.CDF(folder / "table.cdf", {"Majority": "Row_major"}) as file:
            file.write_globalattrs({k: {0: str(v)} for k, v in _globals(layout, about).items()})
            for name, spool in spools.items():
                spool.seek(0)
                spec = {
                    "Variable": EPOCH if name == layout.clock[1] else name,
                    "Data_Type": getattr(file, TYPES[layout.dtype[name].name][0]),
                    "Num_Elements": 1,
                    "Rec_Vary": True,
                    "Dim_Sizes": [],
                    "Compress": 0,
                }
                values = np.fromfile(spool, empty[name].dtype)
                file.write_var(spec, _attributes(layout, about, name), values)
        (folder / "table.cdf").replace(path)


def _globals(layout: Layout, about: About) -> dict[str, Any]:
    source = f"tridoa_l2_{layout.name}s"
    day = "00000000" if about.start is None else str(about.start)[:10].replace("-", "")
    named = {
        "Descriptor": f"{layout.name}s>{layout.title}",
        "Logical_source": source,
        "Logical_file_id": f"{source}_{day}_v01",
        "Logical_source_description": layout.title,
        "TEXT": layout.title,
        "tridoa_format": FORMAT,
    }
    # CDF's text is ASCII.
    settings = {
        k: str(v).encode("ascii", "backslashreplace").decode() for k, v in about.settings.items()
    }
    return GLOBALS | named | {key: text or " " for key, text in settings.items()}


def _attributes(layout: Layout, about: About, name: str) -> dict[str, Any]:
    column, (kind, fill, form) = layout.columns[name], TYPES[layout.dtype[name].name]
    limits: list[float] = [column.low, column.high]
    if layout.is_stamp(name):
        limits = _tt2000(np.array(["1900", "2200"], "datetime64[ns]")).tolist()
    found = {
        "FIELDNAM": name,
        "LABLAXIS": name,
        "CATDESC": column.meaning,
        "UNITS": {"": "ns", "1": " "}.get(column.unit, column.unit),
        "FILLVAL": [fill, kind],
        "VALIDMIN": [type(fill)(limits[0]), kind],
        "VALIDMAX": [type(fill)(limits[1]), kind],
        "FORMAT": form,
        "VAR_TYPE": "support_data" if layout.is_stamp(name) else "data",
    }
    if name != layout.clock[1]:
        found |= {"DEPEND_0": EPOCH, "DISPLAY_TYPE": "time_series"}
    elif about.start is None:
        found["CATDESC"] = f"not a date, as the capture has none: {layout.clock[0]} from J2000"
    if name == "flags":
        found["VAR_NOTES"] = ", ".join(f"{bit}: {flag}" for flag, bit in layout.flags.items())
    return found


def _stored(values: NDArray[Any]) -> NDArray[Any]:
    if values.dtype.kind == "M":
        return _tt2000(values)
    if values.dtype.kind == "f":
        return np.where(np.isfinite(values), values, TYPES["float64"][1])
    return values.astype(np.int16) if values.dtype.kind == "u" else values


def _tt2000(stamps: NDArray[np.datetime64]) -> NDArray[np.int64]:
    """Nanoseconds of terrestrial time. Leap seconds fall between days, so each day is looked up."""
    known, found = ~np.isnat(stamps), np.full(len(stamps), NO_TIME)
    days, day = np.unique(stamps[known].astype("datetime64[D]"), return_inverse=True)
    starts = [
        cdfepoch.compute_tt2000([*d.timetuple()[:3], 0, 0, 0, 0, 0, 0]) for d in days.tolist()
    ]
    found[known] = np.array(starts, np.int64)[day] + (stamps[known] - days[day]).astype(np.int64)
    return found
