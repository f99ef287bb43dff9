"""Whether the core keeps up with its ADC, worked out before anything is built."""

from __future__ import annotations

from math import ceil

from tridoa.base.errors import TridoaError
from tridoa.config import Config
from tridoa.config.detection import MAX_AVERAGE
from tridoa.config.hls import ALLOWANCE_CLOCKS
from tridoa.firmware.detection import detector
from tridoa.firmware.network.timetable import FRAME_SHARE_CLOCKS
from tridoa.firmware.parameters import Parameters
from tridoa.firmware.processor import budget
from tridoa.sky.model import model_of


def clocks_per_source(network_clocks: int, config: Config, late_clocks: int = 0) -> int:
    """The processor's interval, in a core that was built for a network of this latency.

    A vendor's network in its place may hold up each source by `late_clocks`.
    """
    return budget.of(config, network_clocks).period_clocks + max(late_clocks, 0)


def lateness(config: Config, network_clocks: int, latency_clocks: int, interval_clocks: int) -> int:
    """The `late_clocks` of a vendor's network that has this latency and interval.

    While the processor waits for one answer, the other inferences in flight catch up.
    """
    built = budget.of(config, network_clocks)
    waiting = ceil((latency_clocks - built.awaited_clocks) / built.in_flight)
    return max(waiting, interval_clocks + budget.RESTART_CLOCKS - built.period_clocks, 0)


def drain_clocks(network_clocks: int, config: Config, late_clocks: int = 0) -> int:
    """The longest that a source stays in the processor."""
    interval = clocks_per_source(network_clocks, config, late_clocks)
    return budget.of(config, network_clocks).most_stages * interval


def clocks_per_integration(
    settings: Parameters,
    max_sources: int,
    network_clocks: int,
    config: Config,
    late_clocks: int = 0,
) -> int:
    """The longest that the back end can need for one integration."""
    interval = clocks_per_source(network_clocks, config, late_clocks)
    sources = (
        max(settings.high_bin - settings.low_bin + 1, 2) if settings.every_bin else max_sources
    )
    detection = detector.clocks(config.tuned, settings)
    reading = detection.integration
    if sources > budget.JOB_SLOTS:  # the later jobs wait for room, and keep the matrices busy
        reading += (sources - 2) * max(interval - detection.per_source, 0)
    return max(reading, sources * interval)


def least_average(
    config: Config,
    settings: Parameters,
    network_clocks: int = ALLOWANCE_CLOCKS,
    late_clocks: int = 0,
) -> int:
    """The fewest frames in an integration with which no source is ever missed."""
    sources = config.core.max_sources
    needed = clocks_per_integration(settings, sources, network_clocks, config, late_clocks)
    return ceil(needed / (config.hls.clock_mhz * 1e6 / config.bin_hz) - 1e-9)


def allowance_clocks(config: Config) -> int:
    """The slowest network that the core's default average allows for."""
    return FRAME_SHARE_CLOCKS if model_of(config.instrument).has_pattern else ALLOWANCE_CLOCKS


def check(config: Config, network_clocks: int = ALLOWANCE_CLOCKS, late_clocks: int = 0) -> int:
    """The average that the core will start with, or the reason why it could not keep up."""
    rate_hz, clock_mhz = config.instrument.sample_rate_hz, config.hls.clock_mhz
    if rate_hz > clock_mhz * 1e6:
        raise TridoaError(
            f"the core takes one sample a clock, so hls.clock_mhz = {clock_mhz:g} is too slow for "
            f"{rate_hz / 1e6:g} MS/s"
        )
    settings = Parameters.for_host(config)
    if len(settings.calibration) > config.core.calibration_bands:
        raise TridoaError(
            f"the antenna file has {len(settings.calibration)} bands, but "
            f"core.calibration_bands is {config.core.calibration_bands}"
        )
    least = least_average(config, settings, network_clocks, late_clocks)
    usual = least_average(config, settings, allowance_clocks(config))
    average = config.detection.average or min(usual, MAX_AVERAGE)
    if average >= least:
        return average
    if average >= usual:
        raise TridoaError(
            f"with this network a source takes "
            f"{clocks_per_source(network_clocks, config, late_clocks)} clocks, too slow for the "
            f"frame rate: lower hls.reuse_factor, or set detection.average to {least}"
        )
    work = "every bin of the band" if settings.every_bin else f"{config.core.max_sources} sources"
    raise TridoaError(
        f"{work} cannot be located in integrations of {average} x {config.core.frame_length} "
        f"samples: detection.average must be at least {least}"
        + (
            f", and cannot exceed {MAX_AVERAGE}; narrow the band or report fewer sources"
            if least > MAX_AVERAGE
            else ""
        )
    )
