"""A user's own input vectors, and the type in which the hardware takes them. None ever wraps."""

from __future__ import annotations

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tridoa.base.errors import TridoaError
from tridoa.network.fixed_point import Codes, Floats, Format, fraction_bits

MAX_VALUES = 20_000_000
MAX_BITS = 32
MAX_MAGNITUDE = 2.0**31
_EXACT_BITS = 24  # inputs that so many bits hold exactly are not rounded
_ROUNDED_BITS = 16
_FINEST_FRACTION = 64


class Inputs(NamedTuple):
    """The input type, the user's vectors in it, and what to tell them about both."""

    format: Format
    codes: Codes | None
    notes: list[str]


def read(path: Path, size: int, *, or_size: int | None = None, what: str = "inputs") -> Floats:
    """The vectors (n, size) or (n, or_size) of a .npy file. Images are flattened, as by Keras."""
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError) as error:
        raise TridoaError(f"{path} is not a .npy file of numbers ({error})") from None
    if array.dtype.kind not in "biuf":
        raise TridoaError(f"{path} holds {array.dtype}, not real numbers")
    if math.prod(array.shape[1:]) == or_size:
        size = or_size
    single = array.shape == (size,)
    if not array.size or not array.ndim or not (single or math.prod(array.shape[1:]) == size):
        raise TridoaError(f"{path} has shape {array.shape}; the model needs (n, {size})")
    if array.size > MAX_VALUES:
        raise TridoaError(f"{path} has {array.size:,} values; the limit is {MAX_VALUES:,}")
    values = np.array(array, np.float64).reshape(-1, size)
    for row, column in np.argwhere(~(abs(values) <= MAX_MAGNITUDE))[:1]:
        raise TridoaError(
            f"{path} has {values[row, column]} in row {row}; {what} must be finite and within 2**31"
        )
    return values


def parse_type(text: str) -> Format:
    """The type that the user asked for."""
    form = Format.parse(text)
    if form.width > MAX_BITS:
        raise TridoaError(f"the input type {form} is wider than the limit of {MAX_BITS} bits")
    return form


def choose(values: Floats | None, given: Format | None, quantiser: Format | None) -> Inputs:
    """The type is the one `given`, else the model's input `quantiser`, else one for `values`."""
    if given:
        form, origin = given, "as given"
    elif quantiser:
        form, origin = quantiser, "from the model's input quantiser"
    elif values is not None:
        form, origin = holding(values), "from the range of the inputs"
    else:
        raise TridoaError(
            "the model has no input quantiser; give --input-type, such as 'ap_fixed<16,6>', "
            "or --inputs to take the type from"
        )
    notes = [f"The input type is {form} ({origin}): {_span(form)}."]
    if values is None:
        return Inputs(form, None, notes)
    # The model's own quantiser saturates in QKeras too. Any other type would change the result.
    if form != quantiser:
        codes = fitted(values, form)
        if moved := abs(form.values(codes) - values).max():
            notes.append(f"Rounding to that type moves the inputs by at most {moved:.3g}.")
        return Inputs(form, codes, notes)
    if beyond := np.count_nonzero(_outside(values, form)):
        notes.append(f"{beyond:,} input values lie outside it, and saturate as they do in QKeras.")
    return Inputs(form, form.codes(values), notes)


def fitted(values: Floats, form: Format) -> Codes:
    """The nearest codes, if the type has them."""
    for row, column in np.argwhere(_outside(values, form))[:1]:
        raise TridoaError(
            f"the input {values[row, column]:g} (row {row}, element {column}) does not fit {form}, "
            f"which holds {_span(form)}; {holding(values)} would hold every input"
        )
    return form.codes(values)


def holding(values: Floats) -> Format:
    """A type for these values: an exact one if that is narrow enough, else one that rounds."""
    ends = np.array([values.min(), values.max()])

    def at(fraction: int) -> Format:
        low, high = map(int, np.rint(np.ldexp(ends, fraction)))
        return Format.holding(low, high, fraction)

    finest = min(fraction_bits(values), _FINEST_FRACTION)
    if at(finest).width <= _EXACT_BITS:
        return at(finest)
    formats = map(at, range(finest, -_FINEST_FRACTION, -1))
    return next(form for form in formats if form.width <= _ROUNDED_BITS)


def _outside(values: Floats, form: Format) -> np.ndarray:
    nearest = np.rint(np.ldexp(values, form.fraction))
    return np.asarray((nearest < form.low) | (nearest > form.high))


def _span(form: Format) -> str:
    low, high, step = form.values(np.array([form.low, form.high, 1]))
    return f"{low:.10g} to {high:.10g} in steps of {step:.6g}"
