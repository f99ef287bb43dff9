"""The one description of the register map. The hardware, C header and manual all come from it."""

from __future__ import annotations

import enum
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from tridoa.config.detection import MAX_AVERAGE
from tridoa.config.tuner import TUNING_BITS
from tridoa.estimator.bands import STRIDE, WORDS
from tridoa.estimator.threshold import SCALE_BITS, SCALE_FRACTION
from tridoa.firmware.records import Bits, Fault

LOWEST_BIN = 2  # bin 0 is blank, and an ADC offset makes a peak of bin 1
WORD = range(2**32)
# A float setting is under 2**LARGEST_EXPONENT, and counts as 0 if under 2**SMALLEST_EXPONENT, so
# that no product with it leaves the processor's range. The hardware tests three bits for either.
SMALLEST_EXPONENT, LARGEST_EXPONENT = -31, 33
# Names the words of a band and their order, so that software for another layout cannot commit one.
CALIBRATION_LAYOUT = zlib.crc32(repr((STRIDE, *WORDS)).encode()) % 2**16
MEMORY_WINDOW, PAGE_WORDS, MEMORY_PAGES = 0x1000, 1024, 1024


class Event(enum.IntFlag):
    """The bits of `events` and `irq_enable`."""

    PACKET = 1
    COMMITTED = 2
    REFUSED = 4
    DROPPED = 8
    OVERRUN = 16
    SYNC = 32
    FAULT = 64


class Cause(enum.IntEnum):
    """Why a write was refused. Where several apply, the lowest is given."""

    PARTIAL = 1
    ADDRESS = 2
    PENDING = 3
    PAGE = 4
    VALUE = 5
    BAND = 6
    POLE = 7
    LAYOUT = 8
    RUNNING = 9


class Align(enum.IntEnum):
    """The values of `align`."""

    FREE = 0
    ONCE = 1
    ALWAYS = 2


MEANINGS: dict[type[enum.Enum], dict[int, str]] = {
    Event: {
        Event.PACKET: "a beat with `tlast` was sent",
        Event.COMMITTED: "a commit has finished",
        Event.REFUSED: "a write was refused",
        Event.DROPPED: "a record was dropped",
        Event.OVERRUN: "an integration was thrown away",
        Event.SYNC: "a sync pulse was stamped",
        Event.FAULT: "`faults` has ceased to be 0",
    },
    Cause: {
        Cause.PARTIAL: "not all four bytes were written",
        Cause.ADDRESS: "nothing at that address can be written",
        Cause.PENDING: "a commit is under way",
        Cause.PAGE: "that page of the table is in use",
        Cause.VALUE: "the value is out of range, or not a finite number",
        Cause.BAND: "a commit with `low_bin` above `high_bin`",
        Cause.POLE: "a commit with a pole of (0, 0, 0)",
        Cause.LAYOUT: "a commit of a calibration written since `calibration_layout` last was",
        Cause.RUNNING: "the memories cannot be written until `halt` is 1",
    },
    Fault: {
        Fault.INTERFACE: "a setting or the time has changed by itself; only a reset clears this",
        Fault.TABLES: "a word of the bin or calibration table fails its parity",
        Fault.TUNER: "the tuner's oscillator table or a count",
        Fault.SPECTRUM: "the window, a twiddle factor, or a count, address or range in the FFT",
        Fault.DETECTION: "the detection's choice of bank, or a job that ended out of turn",
        Fault.PROCESSOR: "the microcode, a constant, a job, a register or a count",
        Fault.NETWORK: "a weight or a bias",
        Fault.PACKETISER: "a waiting record, or results that came out of turn",
        Fault.SEQUENCE: "frames, time stamps or resets are out of step, or work has stalled",
        Fault.SELF_TEST: "the self-test gave another answer than the known one",
        Fault.MEMORIES: "the memories do not sum to `memory_checksum`, so the core stays stopped",
    },
    Align: {
        Align.FREE: "integrations follow one another",
        Align.ONCE: "the next integration waits for a sync pulse, which gets `align_time`; "
        "then `align` returns to 0",
        Align.ALWAYS: "every integration waits for a sync pulse, and the time runs on",
    },
}
REFUSAL = {
    "address": Bits(0, 24, "of the write"),
    "cause": Bits(24, 4, "why it was refused"),
}


@dataclass(frozen=True)
class Register:
    """A `setting` waits for a commit, a `control` acts at once, and a `command` is not stored."""

    name: str
    kind: Literal["status", "counter", "setting", "control", "command"]
    meaning: str
    legal: range | Literal["bin", "tuning", "float", "positive"] = WORD
    first: int = 0  # of a control, after a reset


REGISTERS = (
    Register("build_id", "status", "digest of the generated design"),
    Register("frame_length", "status", "samples per frame"),
    Register("calibration_bands", "status", "bands in a page of the calibration table"),
    Register(
        "every_bin_average",
        "status",
        "least `average` at which every bin from `low_bin` to `high_bin` is reported in time, "
        "at one sample a clock",
    ),
    Register("frames", "counter", "frames received"),
    Register("clipped_frames", "counter", "frames with a clipped sample"),
    Register("dropped_records", "counter", "records not sent because the output had stalled"),
    Register("overruns", "counter", "integrations thrown away as the last was still being read"),
    Register(
        "commit",
        "command",
        "write 1 to apply the settings from the next integration, or 0 to cancel that; "
        "reads 1 until either is done",
        range(2),
    ),
    Register("average", "setting", "frames in an integration, M", range(1, MAX_AVERAGE + 1)),
    Register("every_bin", "setting", "1 reports every bin of the band, 0 its peaks", range(2)),
    Register(
        "threshold",
        "setting",
        f"scale of a peak's margin over the background, in 1/{2**SCALE_FRACTION}",
        range(2**SCALE_FRACTION // 4, 2**SCALE_BITS),
    ),
    Register("low_bin", "setting", "first bin of the band", "bin"),
    Register("high_bin", "setting", "last bin of the band", "bin"),
    Register("pole_x", "setting", "x of the pole of the hemisphere that answers lie in", "float"),
    Register("pole_y", "setting", "its y", "float"),
    Register("pole_z", "setting", "its z", "float"),
    Register("max_sigma_deg", "setting", "the largest error of a valid record", "positive"),
    Register("page", "setting", "page of the bin and calibration tables to use", range(2)),
    Register("tuning", "setting", "frequency of bin 0, in 2^-32 of the sample rate", "tuning"),
    Register("active_page", "status", "the page in use, which cannot be written"),
    Register("epoch", "status", "the `epoch` of the records made with the settings in use"),
    Register("cancelled", "status", "1 if the latest commit was cancelled in time"),
    Register("version", "status", "of this map and of the records"),
    Register("decimation", "status", "ADC samples to each sample of a frame; 1 without a tuner"),
    Register("max_sources", "status", "the most peaks reported from one integration"),
    Register("refusal", "command", "the first refused write, or 0; any write clears it"),
    Register("strict", "control", "1 also answers a refusal with SLVERR", range(2)),
    Register("events", "command", "what has happened; writing 1 to a bit clears it"),
    Register("irq_enable", "control", "the events that raise `irq`", range(2 ** len(Event))),
    Register("packet_records", "control", "the most records in a packet", range(1, 2**16), 1),
    Register("packet_timeout", "control", "clocks after which a short packet ends; 0 for never"),
    Register("packet_at_last", "control", "1 ends a packet at a record marked `last`", range(2)),
    Register("align", "control", "whether integrations wait for a sync pulse", range(len(Align))),
    Register("align_time_low", "control", "the sample time that aligning once sets: low word"),
    Register("align_time_high", "control", "its high word"),
    Register("syncs", "counter", "sync pulses stamped"),
    Register("sync_time_low", "status", "sample time of the latest sync pulse: low word"),
    Register("sync_time_high", "status", "its high word"),
    Register("output_enable", "control", "0 lets no further record begin to leave", range(2), 1),
    Register("output_flush", "control", "1 throws records away, even one that has begun", range(2)),
    Register(
        "calibration_layout",
        "command",
        "write the number that it reads after filling a page of the calibration table",
        range(CALIBRATION_LAYOUT, CALIBRATION_LAYOUT + 1),
    ),
    Register("ready", "status", "1 if the core runs, has passed a self-test and has no fault"),
    Register("faults", "status", "the blocks that have found a fault"),
    Register("self_test", "command", "write 1 for a self-test; reads 1 while one is due", range(2)),
    Register("halt", "control", "1 stops the data path, and opens the memory window", range(2)),
    Register("memory_page", "control", "the page that the window shows", range(MEMORY_PAGES)),
    Register(
        "memory_checksum",
        "command",
        "the sum that loaded memories must have; 0 at power-up, and a reset keeps it",
    ),
    Register("design_id", "status", "as `build_id`, but the same for any weights that fit"),
)
# The tables outlive a reset. So must these, or the tables would be old, or for other frequencies.
KEPT = ("page", "tuning")
OFFSETS = {register.name: 4 * index for index, register in enumerate(REGISTERS)}


def legal_values(frame_length: int, decimation: int = 1, kind: str = "setting") -> dict[str, range]:
    """The words that each register of a kind accepts, bar the further rules for floats."""
    special = {
        "bin": range(LOWEST_BIN, frame_length // 2 - 1),
        "tuning": range(2**TUNING_BITS if decimation > 1 else 1),
        "float": WORD,
        "positive": range(2**31),
    }
    return {
        r.name: special[r.legal] if isinstance(r.legal, str) else r.legal
        for r in REGISTERS
        if r.kind == kind
    }


def memory_writes(image: Mapping[int, Sequence[int]]) -> Iterator[tuple[int, int]]:
    """(address, word) pairs that put runs of words into the memories of a halted core."""
    for first, words in image.items():
        for address, word in enumerate(words, first):
            page, place = divmod(address, PAGE_WORDS)
            if address == first or not place:
                yield OFFSETS["memory_page"], page
            yield MEMORY_WINDOW + 4 * place, word


class TableWindow(NamedTuple):
    """Two pages of `words` each. The first begins at twice `page_bytes`, which parts them."""

    page_bytes: int
    words: int
    entry_words: int

    def address(self, page: int, word: int = 0) -> int:
        return (2 + page) * self.page_bytes + 4 * word


class AddressMap(NamedTuple):
    """Where the tables lie: within 64 KiB, unless they are too large for that."""

    calibration: TableWindow
    bins: TableWindow

    @classmethod
    def of(cls, frame_length: int, bands: int) -> AddressMap:
        words, bins = bands * STRIDE, frame_length // 2
        calibration = TableWindow(max(0x2000, 4 * words), words, STRIDE)
        return cls(calibration, TableWindow(max(2 * calibration.page_bytes, 4 * bins), bins, 1))

    @property
    def address_bits(self) -> int:
        return (self.bins.address(page=2) - 1).bit_length()
