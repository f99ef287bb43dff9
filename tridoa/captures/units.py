"""The units in which files state times, frequencies and voltages."""

from __future__ import annotations

import functools
import re
import unicodedata

# Keys are in lower case, as spreadsheets and people change it: no antenna gives megavolts.
_FRACTIONS = {"": 1.0, "m": 1e-3, "u": 1e-6, "\u03bc": 1e-6, "n": 1e-9, "p": 1e-12, "f": 1e-15}
_FRACTIONS |= {"milli": 1e-3, "micro": 1e-6, "nano": 1e-9, "pico": 1e-12}
_MULTIPLES = {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9, "kilo": 1e3, "mega": 1e6, "giga": 1e9}
_PER_SECOND = ("hz", "hertz", "s/s", "sa/s", "sps", "samples/s", "samples/sec", "samples/second")
_SIGNALS = {"v": "V", "volt": "V", "volts": "V", "v/m": "V/m", "vm-1": "V/m", "vm^-1": "V/m"}
_SIGNALS |= {"t": "T", "tesla": "T", "a": "A", "a/m": "A/m"}

SECONDS = {p + s: x for p, x in _FRACTIONS.items() for s in ("s", "sec", "secs", "second")}
SECONDS |= {p + "seconds": x for p, x in _FRACTIONS.items()}
SECONDS |= {"min": 60.0, "minutes": 60.0, "hours": 3600.0, "days": 86400.0}
HERTZ = {p + h: x for p, x in _MULTIPLES.items() for h in _PER_SECOND}
HERTZ |= {"1/s": 1.0, "s-1": 1.0, "s^-1": 1.0}
SIGNALS = {
    p + s: (base, x) for p, x in (_FRACTIONS | {"k": 1e3}).items() for s, base in _SIGNALS.items()
}
MIN_RATE_HZ, MAX_RATE_HZ = 1e-6, 1e12
MAX_LABEL = 200  # characters; a longer cell is a remark, and would only slow the patterns down


@functools.lru_cache
def plain(unit: str) -> str:
    """A unit as the tables here spell it."""
    unit = unicodedata.normalize("NFKC", unit).lower().partition(" since ")[0]
    return re.sub(r"\s", "", unit.replace(" per ", "/").strip("()[] "))


def factor(unit: str) -> tuple[str, float] | None:
    """A unit of time or of a signal as its base and its multiple of that."""
    return ("s", SECONDS[plain(unit)]) if plain(unit) in SECONDS else SIGNALS.get(plain(unit))


def is_sure(unit: str) -> bool:
    """Whether this is a signal's unit that could not be an antenna's name, as V or PA could."""
    base, _ = SIGNALS.get(plain(unit), ("A", 0))
    return base != "A" and len(plain(unit)) > 1 and not (base == "T" and unit.isupper())


def hertz(unit: str) -> float | None:
    """The hertz in a unit, or in a bare prefix such as M."""
    return 1e-3 if unit in ("mHz", "m") else HERTZ.get(plain(unit), _MULTIPLES.get(plain(unit)))


def seconds(unit: str) -> float | None:
    """The seconds in a unit, or in a bare prefix such as n."""
    return SECONDS.get(plain(unit), _FRACTIONS.get(plain(unit)))


@functools.lru_cache
def split(label: str) -> tuple[str, str]:
    """Part "Time (ms)", "CH1 [V]" or "rate_mhz" into a name and what may be its unit."""
    label = unicodedata.normalize("NFKC", label[:MAX_LABEL]).strip()
    bracketed = re.fullmatch(r"(.*?)[(\[]([^()\[\]]*)[)\]]", label)
    # E[1], adc[13:0], E(x) and CH1 (Ez) are names.
    if bracketed and not re.fullmatch(r"[\d:]+|(?i:[ebh]?_?[xyz])", bracketed[2]):
        return bracketed[1].strip(), bracketed[2].strip()
    for suffixed in (r"(.+?)[\s_,]+(?:in )?([^\s_]+)", r"(.+?)\s*/\s*(\S+)"):
        found = re.fullmatch(suffixed, label)
        unit = plain(found[2]) if found else ""
        if found and unit not in ("a", "t", "fs") and (factor(unit) or unit in HERTZ):
            return found[1], found[2]
    return label, ""


def tidy(value: float, digits: int = 10) -> float:
    """A value without the last digits' rounding, so that 1 / 12.5 ns is 80 MHz exactly."""
    return float(f"{value:.{digits}g}")
