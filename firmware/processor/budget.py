"""How many arithmetic units a core gets, and so how often it can start on a source."""

from __future__ import annotations

from math import ceil
from typing import NamedTuple

from tridoa.config import Config
from tridoa.estimator import pattern_constants, per_source
from tridoa.estimator.direction import FEATURES, OUTPUTS, Socket

# Units are added until the core's sources fit in a frame, but not to beat this: past it, a longer
# average is cheaper than more area.
FAST_ENOUGH_CLOCKS = 504
SPARE_SHARE = 0.04  # of a unit's clocks stay free, or the last steps would wait long for one
SOCKET_CLOCKS = 28  # from the last feature's issue to the network, and back to the first reader
OUTPUT_CLOCKS = 4  # for each of the network's outputs to find a free clock to be read in
JOB_SLOTS = 8
MAX_STAGES = JOB_SLOTS - 1  # periods that a source may stay for, while the next job is written
LEAST_PERIOD_CLOCKS = 480  # so that the longest program, a pattern's, ends within those


class Budget(NamedTuple):
    units: int
    period_clocks: int  # between the starts of two sources


def of(config: Config, network_clocks: int, socket: Socket | None = None) -> Budget:
    """The fewest units that keep up, at the shortest period that they and the network allow."""
    socket = socket or _usual_socket(config)
    steps = len(per_source.program(socket, config.core.frame_length, 1.0, 0).steps)
    frame_clocks = config.hls.clock_mhz * 1e6 / config.bin_hz
    allowed = max(frame_clocks // config.core.max_sources, FAST_ENOUGH_CLOCKS)
    if config.detection.every_bin and config.detection.average:  # its sources are all the bins
        allowed = FAST_ENOUGH_CLOCKS
    clocks = steps * (1 + SPARE_SHARE)
    units = ceil(clocks / allowed)
    asking = network_clocks + SOCKET_CLOCKS + OUTPUT_CLOCKS * socket.outputs
    return Budget(units, max(ceil(clocks / units), asking, LEAST_PERIOD_CLOCKS))


def _usual_socket(config: Config) -> Socket:
    """The network's formats change the program's constants, but not its steps."""
    shape = pattern_constants.SHAPES[2] if config.instrument.patterns else (FEATURES, OUTPUTS)
    return Socket(*shape, 14, 14)
