"""The processor's schedule for a program, and the latency that follows from it."""

from __future__ import annotations

from tridoa.config import Config
from tridoa.estimator.program import Program
from tridoa.firmware.detection import detector
from tridoa.firmware.formats import log2
from tridoa.firmware.parameters import Parameters
from tridoa.firmware.processor import budget
from tridoa.firmware.processor.answer_queue import storing_clocks
from tridoa.firmware.processor.dispatcher import Dispatcher
from tridoa.firmware.processor.schedule import Delays, Schedule, schedule
from tridoa.firmware.processor.unit import unit_delays

_FFT_STAGE_CLOCKS = 6  # the window's, the accumulator's and the output's clocks are in these too
_OUTPUT_CLOCKS = 10


def plan(program: Program, outputs: int, allowed: budget.Pace) -> Schedule:
    """When each step is issued, round a network with this many outputs."""
    unit = unit_delays()
    network = _leaving_clocks() + allowed.awaited_clocks
    if allowed.queued:  # the features pass one more register
        network += 1 + storing_clocks(outputs)
    return schedule(program, allowed, Delays(unit.factor_clocks, unit.addend_clocks, network))


def job_clocks(timetable: Schedule) -> int:
    """From a job's last word to its last result, in an idle processor."""
    return max(timetable.clocks) + _leaving_clocks()


def is_patient(timetable: Schedule, config: Config) -> bool:
    """Waiting for an integration's first job spares it most of a period.

    In short frames the wait would hold up the last integration's first source instead.
    """
    return 2 * job_clocks(timetable) <= config.core.frame_length


def first_record_clocks(config: Config, network_clocks: int) -> int:
    """An estimate of the most clocks from a frame's last sample to its first record."""
    allowed, length = budget.of(config.tuned, network_clocks), config.core.frame_length
    timetable = plan(budget.longest_program(config), budget.largest_socket(config).outputs, allowed)
    spectrum = length + _FFT_STAGE_CLOCKS * log2(length)
    detection = detector.clocks(config.tuned, Parameters.for_host(config)).first_job
    waiting = 0 if is_patient(timetable, config) else allowed.period_clocks
    return spectrum + detection + waiting + job_clocks(timetable) + _OUTPUT_CLOCKS


def _leaving_clocks() -> int:
    """A value that leaves is registered, starts the network, and has its answer registered."""
    return Dispatcher.clocks + unit_delays().latency_clocks + 3
