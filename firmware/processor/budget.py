"""How many arithmetic units a core gets, how often it starts on a source, and how long it waits."""

from __future__ import annotations

from math import ceil
from typing import NamedTuple

from tridoa.config import Config
from tridoa.estimator import pattern_constants, per_source
from tridoa.estimator.direction import FEATURES, OUTPUTS, Socket
from tridoa.estimator.program import Program
from tridoa.hls.converting.reuse import allowed_clocks
from tridoa.sky.model import model_of

# Units are added until the core's sources fit in a frame, but not to beat this: past it, a longer
# average is cheaper than more area.
FAST_ENOUGH_CLOCKS = 504
SPARE_SHARE = 0.04  # of a unit's clocks stay free, or the last steps would wait long for one
SOCKET_CLOCKS = 28  # from the last feature's issue to the network, and back to the first reader
OUTPUT_CLOCKS = 4  # for each of the network's outputs to find a free clock to be read in
RESTART_CLOCKS = 2  # from the open network's ap_done until it surely takes the next features
JOB_SLOTS = 8  # or twice as many, with several inferences in flight
LEAST_PERIOD_CLOCKS = 480  # so that the longest program, a pattern's, ends within those
MOST_AWAITED_PERIODS = 7  # a network that is slower still pauses the processor


class Pace(NamedTuple):
    """What the processor is built and scheduled for."""

    units: int
    period_clocks: int  # between the starts of two sources
    prompt_clocks: int  # that the schedule leaves for the network; the open RTL needs no more
    extra_periods: int  # whole rounds of the units that a source also waits for a vendor's network
    queued: bool  # whether a source asks the network before the last one has read its answers

    @property
    def awaited_clocks(self) -> int:
        """The latency that a vendor's network may have."""
        return self.prompt_clocks + self.extra_periods * self.period_clocks

    @property
    def job_slots(self) -> int:
        return 2 * JOB_SLOTS if self.queued else JOB_SLOTS

    @property
    def most_stages(self) -> int:
        """Periods that a source may stay for, while the next job is written."""
        return self.job_slots - 1

    @property
    def in_flight(self) -> int:
        """Inferences that the network may have at once."""
        return self.awaited_clocks // self.period_clocks + 1


def of(config: Config, network_clocks: int) -> Pace:
    """The fewest units that keep up, at the shortest period that they and the open RTL allow.

    `network_clocks` is the open RTL's latency, and so also its interval.
    """
    steps = len(longest_program(config).steps)
    frame_clocks = config.hls.clock_mhz * 1e6 / config.bin_hz
    allowed = max(frame_clocks // config.core.max_sources, FAST_ENOUGH_CLOCKS)
    if config.detection.every_bin and config.detection.average:  # its sources are all the bins
        allowed = FAST_ENOUGH_CLOCKS
    clocks = steps * (1 + SPARE_SHARE)
    units = ceil(clocks / allowed)
    period = max(ceil(clocks / units), network_clocks + RESTART_CLOCKS, LEAST_PERIOD_CLOCKS)
    factors = config.hls.reuse_factor
    project_clocks = allowed_clocks(factors) if isinstance(factors, tuple) else 0
    awaited = max(network_clocks, min(project_clocks, MOST_AWAITED_PERIODS * period))
    # Whole rounds can be added to a schedule as it runs. Neither network loses over half of one.
    extra = units * round((awaited - network_clocks) / (units * period))
    prompt = max(network_clocks, awaited - extra * period)
    asking = prompt + SOCKET_CLOCKS + OUTPUT_CLOCKS * largest_socket(config).outputs
    return Pace(units, period, prompt, extra, queued=extra > 0 or asking > period)


def largest_socket(config: Config) -> Socket:
    """The network's formats change the program's constants, but not its steps."""
    patterned = model_of(config.instrument).has_pattern
    return Socket(*(max(pattern_constants.SHAPES) if patterned else (FEATURES, OUTPUTS)), 14, 14)


def longest_program(config: Config) -> Program:
    """For this kind of antenna. It sets the pace, so that is known before any network is."""
    return per_source.program(largest_socket(config), config.core.frame_length, 1.0, 0)
