"""The network as plain integers: what the RTL is generated from, and its bit-exact model."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from tridoa.base.errors import TridoaError
from tridoa.base.files import atomic_file
from tridoa.base.kernel import kernel
from tridoa.network.fixed_point import Codes, Floats, Format, Integers, sum_range

FORMAT = 1
MAX_CODE_BITS = 62  # between layers, so that codes and their differences are int64
_BLOCK_ROWS = 512  # keeps a block's activations in the processor's cache


@dataclass(frozen=True, eq=False)
class Layer:
    """y = clip(round(((x @ kernel) * gain + offset) / 2**shift), low, high), ties to even.

    Biases and batch normalisation are in `gain` and `offset`, exactly. A ReLU has `low` = 0, and
    a leaky one shifts negative values `leak` bits further. With no kernel, x passes straight on.
    """

    name: str
    kernel: Codes | None  # (inputs, outputs)
    gain: Integers  # Python integers, one per output
    offset: Integers
    shift: int
    leak: int
    low: int
    high: int
    format: Format

    @property
    def outputs(self) -> int:
        return len(self.offset)

    @property
    def inputs(self) -> int:
        return self.outputs if self.kernel is None else len(self.kernel)

    def sums(self, source: Format) -> tuple[Integers, Integers]:
        """The least and greatest x @ kernel of each output, over all x in the format `source`."""
        kernel = np.ones((1, self.outputs), np.int64) if self.kernel is None else self.kernel
        return sum_range(kernel, source.low, source.high)

    def unrounded(self, source: Format) -> tuple[Integers, Integers]:
        """The least and greatest value of each output before its shift."""
        ends = [end * self.gain + self.offset for end in self.sums(source)]
        return np.minimum(*ends), np.maximum(*ends)

    def requantise(self, values: Integers) -> Integers:
        """Shift, round and clip."""
        rounded = _round(values, self.shift)
        if self.leak:
            rounded = np.where(values < 0, _round(values, self.shift + self.leak), rounded)
        return np.asarray(np.minimum(np.maximum(rounded, self.low), self.high))

    def predict(self, codes: Codes) -> Codes:
        """This layer's output codes, however wide its sums."""
        sums = codes
        if self.kernel is not None:
            reach = int(np.abs(codes).max(initial=0)) * int(np.abs(self.kernel).sum(axis=0).max())
            sums = (codes if reach < 2**63 else codes.astype(object)) @ self.kernel
        return self.requantise(sums.astype(object) * self.gain + self.offset).astype(np.int64)


def _round(values: Integers, shift: int) -> Integers:
    if shift == 0:
        return values
    return np.asarray((values + ((1 << shift - 1) - 1) + ((values >> shift) & 1)) >> shift)


@dataclass(frozen=True, eq=False)
class Network:
    """A chain of layers from codes in `input_format` to codes in `output_format`."""

    input_format: Format
    layers: tuple[Layer, ...]

    @property
    def inputs(self) -> int:
        return self.layers[0].inputs

    @property
    def outputs(self) -> int:
        return self.layers[-1].outputs

    @property
    def output_format(self) -> Format:
        return self.layers[-1].format

    @property
    def weights(self) -> int:
        """The number of products in one inference."""
        return sum(layer.kernel.size for layer in self.layers if layer.kernel is not None)

    @property
    def fed_layers(self) -> list[tuple[Format, Layer]]:
        """Each layer, after the format of its input."""
        sources = [self.input_format, *(layer.format for layer in self.layers)]
        return list(zip(sources, self.layers, strict=False))

    def predict(self, codes: Codes) -> Codes:
        """The output codes (n, outputs) for input codes (n, inputs), exactly."""
        form, outputs = self.input_format, np.empty((len(codes), self.outputs), np.int64)
        if self._tables is None:
            fits = not np.count_nonzero((codes - form.low) >> form.width)
            for start in range(0, len(codes) if fits else 0, _BLOCK_ROWS):
                outputs[start:][:_BLOCK_ROWS] = self.trace(codes[start:][:_BLOCK_ROWS])[-1]
        elif codes.shape[1:] != (self.inputs,):
            raise ValueError(f"the network takes {self.inputs} inputs, not {codes.shape[1:]}")
        else:
            work = np.empty((2, max(self._tables[0].shape)))
            fits = _predict(np.ascontiguousarray(codes, np.int64), *self._tables, work, outputs)
        if not fits:
            raise TridoaError(f"an input code does not fit in {form}")
        return outputs

    def trace(self, codes: Codes) -> list[Codes]:
        """The output codes of every layer."""
        traced = [codes]
        for layer in self.layers:
            traced.append(layer.predict(traced[-1]))
        return traced[1:]

    @cached_property
    def _tables(self) -> tuple[Floats, Codes] | None:
        """For `_predict`, if every partial sum fits in float64's 53 bits and so is exact."""
        width, tables = max(layer.outputs for layer in self.layers), []
        sizes = [(self.inputs, self.input_format.low, self.input_format.high)]
        for source, layer in self.fed_layers:
            least, greatest = layer.sums(source)
            reach = (greatest - least) * abs(layer.gain) + abs(layer.offset)
            if layer.kernel is None or layer.leak or reach.max() >= 2**53:
                return None
            table = np.vstack([layer.offset.astype(float), layer.kernel * layer.gain.astype(float)])
            tables.append(np.pad(table * 2.0**-layer.shift, ((0, 0), (0, width - layer.outputs))))
            sizes.append((layer.outputs, layer.low, layer.high))
        return np.ascontiguousarray(np.vstack(tables)), np.array(sizes, np.int64)

    def save(self, path: Path) -> None:
        """Write the network as JSON."""
        text = json.dumps({"format": FORMAT} | asdict(self), default=np.ndarray.tolist)
        with atomic_file(path) as file:
            file.write_text(text + "\n")

    @classmethod
    def load(cls, path: Path) -> Network:
        """Read what `save` wrote."""
        try:
            stored = json.loads(Path(path).read_bytes())
            if stored["format"] != FORMAT:
                raise ValueError(f"its format is {stored['format']!r}, not {FORMAT}")
            network = cls(_format(stored["input_format"]), tuple(map(_layer, stored["layers"])))
            sizes = [network.inputs, *(layer.outputs for layer in network.layers)]
            if sizes[:-1] != [layer.inputs for layer in network.layers]:
                raise ValueError("its layers do not join")
        except (ValueError, LookupError, TypeError, OverflowError) as error:
            raise TridoaError(f"{path} is not a network that tridoa can read: {error}") from None
        return network


@kernel
def _predict(codes: Codes, weights: Floats, sizes: Codes, work: Floats, outputs: Codes) -> bool:
    """Each layer's `weights` begin with its offsets. `sizes` has the widths and the limits."""
    for row in range(len(codes)):
        x, sums, table = work[0], work[1], weights
        for n in range(sizes[0, 0]):
            if not sizes[0, 1] <= codes[row, n] <= sizes[0, 2]:
                return False
            x[n] = codes[row, n]
        for layer in range(len(sizes) - 1):
            count = sizes[layer + 1, 0]
            for n in range(count):
                sums[n] = table[0, n]
            for source in range(sizes[layer, 0]):
                value = x[source]
                for n in range(count if value else 0):
                    sums[n] += value * table[source + 1, n]
            table = table[sizes[layer, 0] + 1 :]
            low, high = float(sizes[layer + 1, 1]), float(sizes[layer + 1, 2])
            for n in range(count):
                x[n] = min(max(np.rint(sums[n]), low), high)
        for n in range(outputs.shape[1]):
            outputs[row, n] = x[n]
    return True


def _integers(stored: Any, dimensions: int) -> Integers:
    array = np.array(stored, object)
    if array.ndim != dimensions or set(map(type, array.flat)) != {int}:
        raise ValueError("it holds something other than whole numbers")
    return array


def _format(stored: dict[str, Any]) -> Format:
    width, fraction = _integers([stored["width"], stored["fraction"]], 1)
    if not 0 < width <= MAX_CODE_BITS:
        raise ValueError(f"it has a width of {width} bits")
    return Format(width, fraction, bool(stored["signed"]))


def _layer(stored: dict[str, Any]) -> Layer:
    gain, offset = _integers([stored["gain"], stored["offset"]], 2)
    shift, leak, low, high = _integers([stored[key] for key in ("shift", "leak", "low", "high")], 1)
    kernel = None if stored["kernel"] is None else _integers(stored["kernel"], 2).astype(np.int64)
    form = _format(stored["format"])
    shaped = kernel is None or kernel.shape[1] == len(offset)
    if not (
        shaped and 0 <= shift < 256 and 0 <= leak < 256 and form.low <= low <= high <= form.high
    ):
        raise ValueError(f"layer {stored['name']!r} is inconsistent")
    return Layer(str(stored["name"]), kernel, gain, offset, shift, leak, low, high, form)
