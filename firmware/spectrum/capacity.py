"""Whether a part has the RAM for a length of frame, worked out before anything is built."""

from __future__ import annotations

from math import ceil

from tridoa.base import parts
from tridoa.base.errors import TridoaError
from tridoa.config import Config
from tridoa.config.core import SHORTEST_FRAME
from tridoa.firmware.formats import CHANNELS, log2, word_bits
from tridoa.firmware.links import MATRIX
from tridoa.firmware.spectrum.butterfly import LUT_RAM_DEPTH


def least_bram36(frame_length: int, adc_bits: int) -> int:
    """What the banks and the FFT's delays fill, if no bit is wasted."""
    bits = frame_length * MATRIX.size
    for done in range(1, log2(frame_length // LUT_RAM_DEPTH)):
        width = word_bits(frame_length, adc_bits, done, (done - 1) // 2)
        bits += (frame_length >> done) * CHANNELS * width
    return ceil(float(bits / parts.BRAM36_BITS))


def check(config: Config) -> None:
    """Refuse frames whose spectra alone overflow `hls.part`, if that is a part we know."""
    room, adc_bits = parts.capacity(config.hls.part), config.tuned.instrument.adc_bits
    length = fitting = config.core.frame_length
    if room is None or (needed := least_bram36(length, adc_bits)) <= room.bram36:
        return
    while fitting > SHORTEST_FRAME and least_bram36(fitting, adc_bits) > room.bram36:
        fitting //= 2
    raise TridoaError(
        f"frames of {length} need at least {needed} BRAM36, and {config.hls.part} has "
        f"{room.bram36:g}: choose a larger hls.part, or set core.frame_length to {fitting} or less "
        "and narrow the bins with tuner.decimation. `locate` on the host has no such limit"
    )
