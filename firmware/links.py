"""What passes between the parts of the core, each as its sender sees it."""

from __future__ import annotations

from typing import Any

from amaranth import signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from tridoa.config import Config
from tridoa.config.detection import MAX_AVERAGE
from tridoa.estimator.job import JOB_WORDS
from tridoa.firmware.formats import (
    CHANNELS,
    ENTRIES,
    EXPONENT_BITS,
    LANE_BITS,
    MANTISSA_BITS,
)
from tridoa.firmware.registers import legal_values

MARK_BITS = 2  # TUSER: CLIPPED and GAP
FAULT_BITS = 3  # those and DEAD
SAMPLE = data.StructLayout(
    {"lanes": data.ArrayLayout(signed(LANE_BITS), CHANNELS), "marks": MARK_BITS}
)
MATRIX = data.StructLayout(
    {"mantissa": data.ArrayLayout(MANTISSA_BITS, len(ENTRIES)), "exponent": EXPONENT_BITS}
)
AVERAGE = range(MAX_AVERAGE + 1)
SUMMARY = data.StructLayout(
    {
        "frame": 32,
        "average": AVERAGE,
        "faults": FAULT_BITS,
    }
)
# What the detection knows of a source that the estimator need not.
TAG = data.StructLayout({"product": 1, "crowded": 1, "last": 1})
FIELD = range(16)


def flow(shape: Any) -> Any:
    """A stream that cannot be held up."""
    return stream.Signature(shape, always_ready=True)


def settings_layout(config: Config) -> Any:
    """The registers' settings, as the blocks receive them."""
    return data.StructLayout(legal_values(config.core.frame_length, config.tuner.decimation))


def integration_link(frame_length: int) -> Any:
    """A finished integration's matrices, from the spectrum to the detection.

    Every sum shows on `written` as it is stored. `start` follows the last, unless the
    reader is still `busy`. Then `summary` holds, and `matrix` answers `address`.
    """
    bins = range(frame_length // 2)
    return wiring.Signature(
        {
            "written": Out(flow(data.StructLayout({"matrix": MATRIX, "bin": bins}))),
            "start": Out(1),
            "summary": Out(SUMMARY),
            "busy": In(1),
            "address": In(bins),
            "matrix": Out(MATRIX),
        }
    )


def table_link(depth: int, shape: Any) -> Any:
    """A table's word, READ_CLOCKS after its address."""
    return wiring.Signature({"address": Out(range(depth)), "word": In(shape)})


def checked_link(depth: int) -> Any:
    """A `table_link` of floats, whose word's parity is checked if it is `used`."""
    return wiring.Signature({**table_link(depth, 32).members, "used": Out(1)})


def bin_layout(bands: int) -> Any:
    """A word of the bin table."""
    return data.StructLayout({"masked": 1, "band": range(bands)})


def job_link(bands: int) -> Any:
    """A job's words in any order, then `done`. None begins without `room`.

    The processor may begin at `start`, which comes with the `band`. By then the LEADING_WORDS are
    written, and the rest follow within JobBuilder.trailing_clocks. `coming` is high from an
    integration's start until its last job is done.
    """
    return wiring.Signature(
        {
            "word": Out(range(len(JOB_WORDS))),
            "data": Out(32),
            "write": Out(1),
            "start": Out(1),
            "done": Out(1),
            "band": Out(range(bands)),
            "coming": Out(1),
            "room": In(1),
        }
    )


# Each job reserves its record's slot before its results come. While the packetiser is `full`, none
# is begun.
TAG_LINK = wiring.Signature({"payload": Out(TAG), "valid": Out(1), "full": In(1)})

# The computed fields of job number `slot`, counted from a reset. Jobs are `done` in order.
SLOTS = 32
RESULT_LINK = wiring.Signature(
    {
        "slot": Out(range(SLOTS)),
        "field": Out(FIELD),
        "data": Out(32),
        "write": Out(1),
        "done": Out(1),
    }
)


# A self-test is `busy` from its `request` until it is over. The latest has `passed`, or not.
SELF_TEST_LINK = wiring.Signature({"request": Out(1), "busy": In(1), "passed": In(1)})


def network_link(features: Any, outputs: Any) -> Any:
    """The ports of an hls4ml top, for these two arrays."""
    return wiring.Signature(
        {
            "features": Out(features),
            "start": Out(1),
            "ready": In(1),
            "done": In(1),
            "outputs": In(outputs),
            "outputs_valid": In(outputs.length),
        }
    )
