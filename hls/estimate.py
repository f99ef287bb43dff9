"""What Vivado HLS or Vitis HLS is likely to make of the project, worked out without either.

The rules follow hls4ml's C++, and their constants were fitted to public C synthesis reports.
docs/vendor-flow.md gives their errors on other reports.

The reports are on GitHub, and none is part of tridoa.

    fitted to   Hector-Plata/hls4ml-tutorial, Lrozzy/hls4ml-tutorial, uw-acme/HLS4ML_VS_MANUAL,
                ArgyKokk/hls4ml_MLP_estimator, Gabriele-bot/ALVEO-PYNQ_ML
    tried on    other projects of ArgyKokk and uw-acme, Lrozzy/hls4ml_OpenML, Brainz22/L1JetTagger,
                Spehic/Diplomska-hls4ml, pominiq/DNNonSilicon, astitwlathe/example-hls4ml,
                nrp-nautilus/6nrp-hls4ml
"""

from __future__ import annotations

from dataclasses import dataclass
from math import ceil, log2

import numpy as np
from pydantic import BaseModel

from tridoa.base import parts
from tridoa.config.hls import Hls
from tridoa.hls.converting.reuse import Matrix, reuse_factors
from tridoa.network.fixed_point import Codes, Format, Integers
from tridoa.network.integer import Layer, Network

_LEAST_DSP_BITS = 14  # a narrower product is made of LUTs
_SURE_DSP_BITS = 22  # between the two, it depends on the tool and its version
_MOST_ADDED_DIGITS = 2  # a constant with no more signed digits multiplies by shifts and an adder
_BRAM18_SHAPES = ((512, 36), (1024, 18), (2048, 9), (4096, 4), (8192, 2), (16_384, 1))
# On UltraScale+. The 7 series takes _SERIES_7_DELAY times as long.
_DSP_NS, _LUT_PRODUCT_NS, _ADDER_NS, _ROUNDING_NS = 3.0, 1.0, 1.0, 1.5
_SERIES_7_DELAY = 3
# LUTs as HLS counts them: to hold an input, to hold a sum, to choose among a multiplier's
# operands, and for the FIFO and handshake of a value that passes between layers.
_INPUT_LUTS, _SUM_LUTS, _MULTIPLEXER_LUTS, _CHANNEL_LUTS = 27, 33, 273, 45
_LUT_MARGIN = 1.25


class Figures(BaseModel, frozen=True):
    """Estimates. Logic synthesis should leave `lut_low` or more, and HLS count `lut_high` or less.

    `multipliers` includes those that are made of LUTs, and those with a constant factor.
    `dsp_low` leaves out the narrow products that some tools make of LUTs instead.
    """

    multipliers: int = 0
    dsp: int = 0
    dsp_low: int = 0
    bram36: float = 0
    lut_low: int = 0
    lut_high: int = 0
    latency_clocks: int = 0
    interval_clocks: int = 1

    def then(self, other: Figures) -> Figures:
        """This stage and the next, in one pipeline."""
        sums = {key: getattr(self, key) + getattr(other, key) for key in Figures.model_fields}
        interval = max(self.interval_clocks, other.interval_clocks)
        return Figures(**sums | {"interval_clocks": interval})

    @property
    def least_area(self) -> parts.Area:
        """If this does not fit, the project cannot. Flip-flops are not estimated."""
        return parts.Area(lut=self.lut_low, dsp=self.dsp_low, bram36=self.bram36)


class LayerEstimate(Figures, frozen=True):
    """A dense layer with its normalisation and activation, or those alone."""

    name: str
    reuse_factor: int | None = None


class ProjectEstimate(Figures, frozen=True):
    """The whole project."""

    layers: list[LayerEstimate]


@dataclass(frozen=True)
class Dense:
    """A matrix product, with the widths of its inputs and of its sums."""

    kernel: Codes
    input_bits: int
    sum_bits: int

    @property
    def weight_bits(self) -> int:
        return bits(self.kernel)

    def figures(self, factor: int, config: Hls) -> Figures:
        """At reuse factor 1 the weights are constants, under either strategy."""
        inputs = len(self.kernel)
        each = dsp_slices(self.input_bits, self.weight_bits, config.part)
        adders = log2(max(inputs / factor, 1))
        clocks = _clocks((_DSP_NS if each else _LUT_PRODUCT_NS) + _ADDER_NS * adders, config)
        if factor == 1:
            found = self._unrolled(each, int(clocks))
        else:
            found = self._shared(factor, each, factor + 1 + round(clocks))
        sure = self.input_bits + self.weight_bits >= _SURE_DSP_BITS
        return found.model_copy(update={"dsp_low": found.dsp if sure else 0})

    def _shared(self, factor: int, dsp_each: int, latency_clocks: int) -> Figures:
        inputs, outputs = self.kernel.shape
        multipliers, word_bits = self.kernel.size // factor, self.weight_bits
        blocks = min(
            ceil(factor / depth) * ceil(multipliers * word_bits / width)
            for depth, width in _BRAM18_SHAPES
        )
        product_luts = 0 if dsp_each else self.input_bits * word_bits
        multiplexers = 1 if factor == inputs else multipliers + 1
        counted = inputs * _INPUT_LUTS + outputs * _SUM_LUTS + multiplexers * _MULTIPLEXER_LUTS
        counted += multipliers * (self.sum_bits + product_luts)
        # HLS counts a multiplexer alike at any width. Synthesis needs a LUT for each bit of
        # each, though two may share one.
        wired = 1.5 * inputs * self.input_bits + 2 * outputs * self.sum_bits
        wired += multipliers * (self.input_bits + word_bits) / 2
        return Figures(
            multipliers=multipliers,
            dsp=multipliers * dsp_each,
            bram36=blocks / 2,
            lut_low=round(wired / 2),
            lut_high=round(_LUT_MARGIN * max(counted, wired)),
            latency_clocks=latency_clocks,
            interval_clocks=factor,
        )

    def _unrolled(self, dsp_each: int, latency_clocks: int) -> Figures:
        """Equal weights on one input share a product."""
        size = abs(self.kernel)
        hard = np.bitwise_count(3 * size ^ size) > _MOST_ADDED_DIGITS
        distinct = sum(len(set(row[chosen])) for row, chosen in zip(self.kernel, hard, strict=True))
        products = int(np.count_nonzero(self.kernel))
        product_luts = 0 if dsp_each else self.input_bits * self.weight_bits
        return Figures(
            multipliers=products,
            dsp=distinct * dsp_each,
            lut_low=round(products * min(self.input_bits, self.sum_bits) / 4),
            lut_high=round(
                _LUT_MARGIN * (products * (self.sum_bits + 9) + distinct * product_luts)
            ),
            latency_clocks=latency_clocks,
        )


def dsp_slices(one_bits: int, other_bits: int, part: str) -> int:
    """For one product. A slice multiplies 25 bits by 18, or 27 by 18 after the 7 series."""
    if one_bits + other_bits < _LEAST_DSP_BITS:
        return 0
    long = 25 if parts.is_series_7(part) else 27

    def pieces(bits: int, port_bits: int) -> int:
        return max(ceil((bits - 1) / (port_bits - 1)), 1)  # each piece spends a bit on its sign

    pairs = ((one_bits, other_bits), (other_bits, one_bits))
    return min(pieces(a, long) * pieces(b, 18) for a, b in pairs)


def matrices(network: Network) -> list[Matrix]:
    """The dense layers."""
    return [Matrix(x.name, *x.kernel.shape) for x in network.layers if x.kernel is not None]


def groups(network: Network) -> list[list[tuple[Format, Layer]]]:
    """The layers, after their inputs' formats, that follow each dense layer's reuse factor."""
    found: list[list[tuple[Format, Layer]]] = [[]]
    for source, layer in network.fed_layers:
        if layer.kernel is not None and any(each.kernel is not None for _, each in found[-1]):
            found.append([])
        found[-1].append((source, layer))
    return found


def of(network: Network, config: Hls) -> ProjectEstimate:
    """The figures of the project that the hls stage writes for this network."""
    rows, total = [], Figures()
    for group, factor in zip(
        groups(network), reuse_factors(matrices(network), config), strict=True
    ):
        for source, layer in group:
            figures = of_layer(source, layer, factor, config)
            shown = None if layer.kernel is None else factor
            rows.append(LayerEstimate(name=layer.name, reuse_factor=shown, **figures.model_dump()))
            total = total.then(figures)
    return ProjectEstimate(layers=rows, **total.model_dump())


def of_layer(source: Format, layer: Layer, factor: int, config: Hls) -> Figures:
    """One layer, up to the next one's inputs."""
    dataflow = config.strategy == "resource"  # each function is then a process, behind FIFOs
    sum_bits, outputs = bits(*layer.sums(source)), layer.outputs
    figures = Figures()
    if layer.kernel is not None:
        figures = Dense(layer.kernel, source.width, sum_bits).figures(factor, config)
    if _normalises(layer):
        turns, each = min(factor, outputs), dsp_slices(sum_bits, bits(layer.gain), config.part)
        multipliers = ceil(outputs / turns)
        scaling = Figures(
            multipliers=multipliers,
            dsp=multipliers * each,
            dsp_low=multipliers * each,
            lut_low=outputs * sum_bits,
            lut_high=outputs * (4 * sum_bits + dataflow * _CHANNEL_LUTS),
            latency_clocks=turns - 1 + int(_clocks(_DSP_NS + _ADDER_NS, config)) + dataflow,
            interval_clocks=turns,
        )
        figures = figures.then(scaling)
    width, rounds = layer.format.width, bool(layer.shift)
    leaving = Figures(
        lut_low=round(outputs * width * (rounds + dataflow) / 2),
        lut_high=outputs * (width + rounds * 3 * sum_bits + dataflow * _CHANNEL_LUTS),
        latency_clocks=round(_clocks(rounds * _ROUNDING_NS, config)) + dataflow,
    )
    return figures.then(leaving)


def _normalises(layer: Layer) -> bool:
    """Whether the layer has a batch normalisation: its gain is more than one shift."""
    first = int(layer.gain[0])
    return bool((layer.gain != first).any()) or first.bit_count() > 1


def bits(*arrays: Integers) -> int:
    """The width that holds all these integers."""
    codes = np.concatenate(arrays)
    return Format.holding(codes.min(), codes.max()).width


def _clocks(delay_ns: float, config: Hls) -> float:
    slowness = _SERIES_7_DELAY if parts.is_series_7(config.part) else 1
    return delay_ns * slowness * config.clock_mhz / 1000
