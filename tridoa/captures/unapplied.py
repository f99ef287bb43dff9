"""Refusals of what a file states, would change its rows, and is not applied.

Each such entry could be meant in either sense, or have been applied already.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from tridoa.base.errors import TridoaError
from tridoa.captures import names, stated, units
from tridoa.captures.recording import ReadOptions, Recording, Statement, listed, texts

_NEUTRAL = r"|-?0(\.0*)?( ?[kmg]?hz)?|false|no|none|off|normal|iq|usb|upper"
_MIXER = "set instrument.offset_hz, the radio frequency that 0 Hz at the ADC stands for"


def check_channels(recording: Recording) -> None:
    """Refuse a mirrored spectrum, and gains, delays or ranges of bare counts that differ."""
    _refuse(recording, "inversion", "undo it in the samples, and remove the entry")
    are_counts = [c.codes is not None and not units.factor(c.unit) for c in recording.columns]
    for key in stated.OF_CHANNELS[: 3 if are_counts and all(are_counts) else 2]:
        values: dict[str, set[object]] = {}
        for each in recording.stated.get(key, ()):
            words, label = _words(each), stated.key_of(each.label)
            if key == "range" and len(words) == 2:  # its two ends
                words = [" to ".join(words)]
            name = re.sub(rf"^{stated.CHANNEL}|(?<!dela)(?<!it){stated.CHANNEL}$", "", label)
            own = values.setdefault(name, set())
            own.update(words if each.source or len(words) > 1 or name != label else ())
            if len(own) > 1:
                remedy = "apply it to the samples, or put it in an antenna file, and remove it"
                if key != "skew" and recording.variable:
                    remedy = "add the factors to multiply by as scale_factor, if only ones"
                raise TridoaError(
                    f"its channels differ in {each.label} ({listed(sorted(map(str, own)))}), "
                    f"which could be meant in either sense; {remedy}"
                )


def check_order(statements: Sequence[Statement], labels: Sequence[str]) -> None:
    """Refuse an order that is stated apart from the channels' names, unless it is theirs."""
    merged: dict[str, list[str]] = {}  # since each channel's own file or array may name one axis
    for each in statements if not any(names.axes(labels)) else ():
        merged[each.label] = [*dict.fromkeys([*merged.get(each.label, ()), *_words(each)])]
    for label, words in merged.items():
        text = " ".join(words).lower()
        found = "".join(re.findall(r"(?<![a-z])[ebhv]?([xyz]+)(?![a-z])", text))
        axes, numbers = "".join(dict.fromkeys(found)), re.findall(r"\d", text)
        if len(axes) == 3:
            agrees = axes == "xyz" and names.order(labels) == [0, 1, 2]
        else:
            agrees = numbers == sorted(numbers) or not re.search("order|map", label.lower())
        if not agrees:
            raise TridoaError(f"it states {label} = {listed(words)}; order them with --channels")


def check_frequencies(recording: Recording, options: ReadOptions, offset_hz: float) -> None:
    """Refuse what would move the spectrum, unless the user has said where that lies."""
    if not (options.sample_rate_hz or recording.is_timed):
        _refuse(recording, "decimation", "give the rate of the stored samples with --sample-rate")
    if recording.is_complex and options.centre_frequency_hz is None:
        _refuse(recording, "shift", "give the true centre with --centre-frequency")
    elif not (recording.is_complex or offset_hz):
        _refuse(recording, "shift", _MIXER)


def check_direct(recording: Recording, rate_hz: float) -> None:
    """Refuse real samples that state a mixer, or a centre that they cannot hold."""
    for each in recording.stated.get("centre", ()):
        top_hz = 0 if each.label.lower().startswith("lo") else rate_hz / 2
        if (stated.numbers(each, "centre") > top_hz).any():
            raise TridoaError(f"it states {stated.shown(each)}, but its samples are real; {_MIXER}")


def _refuse(recording: Recording, key: str, remedy: str) -> None:
    for each in recording.stated.get(key, ()):
        is_ratio = key == "decimation" or "nyquist" in each.label.lower()
        neutral = _NEUTRAL + (r"|1(\.0*)?" if is_ratio else "")
        if not all(re.fullmatch(neutral, word.lower()) for word in _words(each)):
            raise TridoaError(f"it states {stated.shown(each)}, which is not applied; {remedy}")


def _words(statement: Statement) -> list[str]:
    values = np.ravel(statement.value).tolist()
    return texts(statement.value) or [str(value).removesuffix(".0") for value in values]
