"""The sizes at which Vivado HLS gives up on an hls4ml project, often after hours."""

from __future__ import annotations

from tridoa.base.errors import TridoaError
from tridoa.config.hls import Hls
from tridoa.hls.converting.reuse import Matrix
from tridoa.network.fixed_point import Format

MAX_UNROLLED = 4096  # products in one clock: errors XFORM 203-103 and 203-504
MAX_WORD_BITS = 65_536  # in an array that is reshaped into one word: error XFORM 203-133


def most_multipliers(weight_bits: int) -> int:
    """In one layer, under strategy resource."""
    return min(MAX_UNROLLED, MAX_WORD_BITS // weight_bits)


def check_layer(matrix: Matrix, factor: int, weight_bits: int, config: Hls) -> None:
    """Refuse a dense layer that works on too many weights at once, unless it is for Vitis alone."""
    if config.backend == "vitis":
        return
    named = f"layer {matrix.name!r} ({matrix.inputs}x{matrix.outputs})"
    if config.strategy == "latency":
        if matrix.weights > MAX_UNROLLED:
            raise TridoaError(
                f"{named} has {matrix.weights:,} weights, and Vivado HLS cannot synthesise more "
                f"than {MAX_UNROLLED:,} under strategy latency; use strategy resource"
            )
        return
    most = most_multipliers(weight_bits)
    if matrix.weights // factor > most:
        least = min(each for each in matrix.reuse_factors() if matrix.weights // each <= most)
        raise TridoaError(
            f"{named} with reuse factor {factor} takes {matrix.weights // factor:,} weights at "
            f"once, and Vivado HLS stops at {MAX_UNROLLED:,} or at {MAX_WORD_BITS:,} bits of them; "
            f"use a reuse factor of {least} or more, or backend vitis"
        )


def check_input(size: int, form: Format, config: Hls) -> None:
    """Refuse an input that is too wide for the one port that it becomes."""
    if config.backend != "vitis" and size * form.width > MAX_WORD_BITS:
        raise TridoaError(
            f"{size:,} inputs of {form} make a port of {size * form.width:,} bits, and Vivado HLS "
            f"stops at {MAX_WORD_BITS:,}; use a narrower input type"
        )
