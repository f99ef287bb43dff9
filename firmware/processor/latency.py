"""The processor's schedule for a program, and the latency that follows from it."""

from __future__ import annotations

from tridoa.config import Config
from tridoa.estimator.program import Program
from tridoa.firmware.detection import detector
from tridoa.firmware.detection.job_builder import JobBuilder
from tridoa.firmware.formats import log2
from tridoa.firmware.parameters import Parameters
from tridoa.firmware.processor import budget
from tridoa.firmware.processor.answer_queue import storing_clocks
from tridoa.firmware.processor.dispatcher import Dispatcher
from tridoa.firmware.processor.schedule import Delays, Schedule, schedule
from tridoa.firmware.processor.unit import unit_delays

_FFT_STAGE_CLOCKS = 6  # the window's, the accumulator's and the output's clocks are in these too
_OUTPUT_CLOCKS = 10


def plan(program: Program, outputs: int, pace: budget.Pace) -> Schedule:
    """When each step is issued, round the open RTL of a network with this many outputs."""
    unit = unit_delays()
    network = _leaving_clocks() + pace.prompt_clocks
    if pace.queued:  # the features pass one more register
        network += 1 + storing_clocks(outputs)
    delays = Delays(unit.factor_clocks, unit.addend_clocks, network, JobBuilder.trailing_clocks)
    return schedule(program, pace, delays)


def job_clocks(timetable: Schedule, *, vendor: bool = False) -> int:
    """From a job's start to its last result, in an idle processor."""
    extra = vendor * timetable.pace.extra_periods * timetable.pace.period_clocks
    return max(timetable.clocks) + extra + _leaving_clocks()


def is_patient(timetable: Schedule, config: Config) -> bool:
    """Waiting for an integration's first job spares it most of a period.

    In short frames the wait would hold up the last integration's first source instead.
    """
    return 2 * job_clocks(timetable) <= config.core.frame_length


def first_record_clocks(config: Config, network_clocks: int) -> int:
    """An estimate of the most clocks from a frame's last sample to its first record.

    It holds for the HLS project too, and if the strongest line is not a source.
    """
    pace, length = budget.of(config.tuned, network_clocks), config.core.frame_length
    timetable = plan(budget.longest_program(config), budget.largest_socket(config).outputs, pace)
    spectrum = length + _FFT_STAGE_CLOCKS * log2(length)
    detection = detector.clocks(config.tuned, Parameters.for_host(config)).first_start
    waiting = 0 if is_patient(timetable, config) else pace.period_clocks
    return spectrum + detection + waiting + job_clocks(timetable, vendor=True) + _OUTPUT_CLOCKS


def _leaving_clocks() -> int:
    """A value that leaves is registered, starts the network, and has its answer registered."""
    return Dispatcher.clocks + 1 + unit_delays().latency_clocks + 3
