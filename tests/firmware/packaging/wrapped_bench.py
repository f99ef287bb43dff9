"""cocotb tests of tridoa_ip at unrelated clocks, and of the C driver on its bus."""

import ctypes
import itertools
import logging
import os
from dataclasses import replace
from pathlib import Path

import cocotb
import numpy as np
from cocotb.clock import Clock
from cocotb.task import bridge, resume
from cocotb.triggers import ClockCycles, RisingEdge, Timer
from cocotbext.axi import AxiLiteBus, AxiLiteMaster, AxiResp, AxiStreamBus, AxiStreamSink

from tridoa import Config, Settings, decode
from tridoa.firmware.bit_exact import Model
from tridoa.firmware.records import RECORD, parse, sample_time, seal, set_sample_time
from tridoa.firmware.registers import OFFSETS, Cause, Event
from tridoa.network import trained
from tridoa.results.flags import Flag
from tridoa.sim.harness import mismatch
from tridoa.sim.harness.expect import at_least, equal, near
from tridoa.sky import synthetic

BUILT, EXPORTED = (Config.model_validate_json(os.environ[name]) for name in ("BUILT", "EXPORTED"))
FIRST, NETWORK = Settings.of(BUILT), trained.of_run(None).network
DRAIN_CLOCKS = 5000


class Board:
    def __init__(self, dut, *periods_ps):
        self.dut, self.core_ps, self.rng = dut, periods_ps[1], np.random.default_rng(periods_ps)
        logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.WARNING)
        dut.aresetn.value = dut.s_axis_tvalid.value = dut.s_axis_tuser.value = dut.sync.value = 0
        ports = dut.adc_clk, dut.core_clk, dut.aclk
        self.clocks = [
            Clock(*each, "ps", impl="gpi") for each in zip(ports, periods_ps, strict=True)
        ]
        for clock in self.clocks:
            clock.start(start_high=False)
        self.bus = AxiLiteMaster(AxiLiteBus.from_prefix(dut, "s_axil"), dut.aclk)
        stream = AxiStreamBus.from_prefix(dut, "m_axis")
        self.sink = AxiStreamSink(stream, dut.aclk, dut.aresetn, reset_active_level=False)

    async def reset(self):
        for level in (0, 1):
            await RisingEdge(self.dut.aclk)
            self.dut.aresetn.value = level
        equal("frames after a reset", await self.read("frames"), 0)

    async def read(self, name):
        return await self.bus.read_dword(OFFSETS[name])

    async def write(self, name, word):
        return (await self.bus.write(OFFSETS[name], word.to_bytes(4, "little"))).resp

    def tones(self, records, settings=FIRST):
        waves = synthetic.draw(self.rng, records, frequency_cycles=0.2, amplitude=500)
        volts = synthetic.render(self.rng, waves, 256, settings.average, noise=20)
        return synthetic.digitise(volts)

    async def feed(self, counts, pulse=None, gaps=0.0):
        dut = self.dut
        for n, sample in enumerate(counts):
            await RisingEdge(dut.adc_clk)
            while self.rng.random() < gaps:
                dut.s_axis_tvalid.value = 0
                await RisingEdge(dut.adc_clk)
            dut.s_axis_tdata.value = int.from_bytes(sample.tobytes(), "little")
            dut.s_axis_tvalid.value, dut.sync.value = 1, n == pulse
        await RisingEdge(dut.adc_clk)
        dut.s_axis_tvalid.value = dut.sync.value = 0

    async def packets(self):
        await Timer(DRAIN_CLOCKS * self.core_ps, "ps")
        return [bytes(self.sink.recv_nowait().tdata) for _ in range(self.sink.count())]


@cocotb.test
@cocotb.parametrize(periods_ps=[(8000, 7974, 10_106), (8000, 8000, 39_710), (12_602, 6218, 4102)])
async def unrelated_clocks(dut, periods_ps):
    board = Board(dut, *periods_ps)
    await board.reset()
    # Records that a stalled output has backed up through the crossing must go with the reset.
    board.sink.pause = True
    await board.feed(board.tones(2))
    await board.packets()
    equal("m_axis_tvalid before the reset", int(dut.m_axis_tvalid.value), 1)
    await board.reset()
    board.sink.set_pause_generator(itertools.cycle((board.rng.random(97) < 0.6).tolist()))

    for name, word in (("packet_records", 2), ("irq_enable", Event.PACKET), ("align", 1)):
        equal(f"response to writing {name}", await board.write(name, word), AxiResp.OKAY)
    counts = board.tones(4)
    await board.feed(np.concatenate([counts[:33], counts]), 33, gaps=0.1 * (periods_ps[0] > 8000))
    packets = await board.packets()
    expected = Model(FIRST, NETWORK).records(counts)
    expected["since_sync"] = sample_time(expected)
    seal(expected)
    equal("bytes in each packet", list(map(len, packets)), [2 * RECORD.itemsize] * 2)
    mismatch.check_records(parse(b"".join(packets)), expected)
    equal("irq", int(dut.irq.value), 1)

    await board.write("events", Event.PACKET)
    await board.bus.write(OFFSETS["average"], b"\x07")
    equal("cause of a refusal", await board.read("refusal") >> 24, Cause.PARTIAL)
    await board.write("strict", 1)
    equal("strict response", await board.write("average", 0), AxiResp.SLVERR)
    equal("irq once cleared", int(dut.irq.value), 0)


@cocotb.test
async def clocks_that_stop_or_lag(dut):
    board = Board(dut, 8000, 8400, 10_106)
    await board.reset()
    await board.feed(board.tones(5))
    rows = decode(b"".join(await board.packets()), sample_rate_hz=1, frame_length=256)
    at_least("records with a slow core clock", len(rows), 3)
    equal("their gap flags", rows["flags"] & Flag.GAP, Flag.GAP)

    adc, core, _ = board.clocks
    adc.stop()
    equal("a read with no ADC clock", await board.read("frame_length"), 256)
    core.stop()
    equal("a read with no core clock", await board.read("frame_length"), 2**32 - 1)
    core.start()
    equal("the next read, once it is back", await board.read("max_sources"), 1)


class Source(ctypes.Structure):
    _fields_ = (
        ("record", ctypes.c_uint32 * len(RECORD)),
        ("sample_time", ctypes.c_uint64),
        ("frequency_hz", ctypes.c_double),
        ("valid", ctypes.c_int),
    )


def driver(board):
    """The compiled C, and a function that calls it with a device on the board's bus."""
    library = ctypes.CDLL(str(Path(os.environ["DRIVER"])))
    word, pointer = ctypes.c_uint32, ctypes.c_void_p
    read_type = ctypes.CFUNCTYPE(word, pointer, word)
    write_type = ctypes.CFUNCTYPE(None, pointer, word, word)

    @resume
    async def read(_, offset):
        return await board.bus.read_dword(offset)

    @resume
    async def write(_, offset, value):
        await board.bus.write_dword(offset, value)

    board.callbacks = read_type(read), write_type(write)  # C holds no reference to them
    device = (pointer * 3)(*(ctypes.cast(each, pointer) for each in board.callbacks))

    async def call(name, *arguments, gives=0):
        function = getattr(library, name)
        equal(f"result of {name}", await bridge(lambda: function(device, *arguments))(), gives)

    return library, call


@cocotb.test
async def walk_through(dut):
    board = Board(dut, 8000, 5000, 5000)
    await board.reset()
    library, call = driver(board)
    await call("start")
    await board.write("packet_timeout", 500)  # in place of 10 ms
    await board.feed(board.tones(3))
    stream = b"junk" + b"".join(await board.packets())
    equal("take", library.take(stream, ctypes.c_size_t(len(stream))), 0)
    equal("valid sources", ctypes.c_int.in_dll(library, "used").value, 3)
    equal("a stale buffer", library.take(stream, ctypes.c_size_t(len(stream))), -7)
    faults = ctypes.c_uint32(1)
    equal("mend", await bridge(lambda: library.mend(ctypes.byref(faults)))(), 0)
    equal("faults, ready", [faults.value, await board.read("ready")], [0, 1])


@cocotb.test
async def c_driver(dut):
    board = Board(dut, 8000, 5000, 5000)
    await board.reset()
    library, call = driver(board)

    async def same_as_the_model(settings, epoch, counts, time, pulse=None):
        await board.feed(counts, pulse)
        stream = b"".join(await board.packets())
        model = Model(settings, NETWORK)
        model.epoch = epoch
        got, expected = parse(stream), model.records(counts)
        expected["since_sync"] = sample_time(expected) + time - 2**40
        set_sample_time(expected, sample_time(expected) + time)
        expected["frame"] += (time - 2**40) // 256
        seal(expected)
        mismatch.check_records(got, expected)
        return stream

    await call("tridoa_identify")
    await call("tridoa_load", ctypes.byref(ctypes.c_int.in_dll(library, "setup")))
    await call("tridoa_commit", 100)
    await call("tridoa_align", ctypes.c_uint64(2**40))
    await call("tridoa_packets", 100, 500)
    settings = Settings.of(EXPORTED)
    counts = board.tones(2, settings)
    stream = await same_as_the_model(settings, 1, counts, 2**40, pulse=0)
    await call("tridoa_events", gives=Event.PACKET | Event.COMMITTED | Event.SYNC)
    time = ctypes.c_uint64()
    await call("tridoa_last_sync", ctypes.byref(time), gives=1)
    equal("time of the pulse", time.value, 2**40)

    source, rows = Source(), decode(stream, sample_rate_hz=80e6, frame_length=256)
    at_least("records", len(rows), 2)
    for n, row in enumerate(rows):
        size = ctypes.c_size_t(RECORD.itemsize)
        equal(
            "decode",
            library.tridoa_decode(stream[RECORD.itemsize * n :], size, ctypes.byref(source)),
            0,
        )
        equal(
            "record",
            list(source.record),
            np.frombuffer(stream, "<u4", len(RECORD), RECORD.itemsize * n),
        )
        equal("time, valid", [source.sample_time, source.valid], [*row[["start_sample", "valid"]]])
        near("frequency", source.frequency_hz, row["frequency_hz"], 1e-6)
        equal("decode astray", library.tridoa_decode(stream[4:], size, ctypes.byref(source)), -6)

    # Masking one more span keeps the calibration, the old mask and the settings.
    masked, tone = settings.masked.copy(), round(rows["frequency_hz"][0] / BUILT.bin_hz)
    masked[tone - 9 : tone + 10] = True
    await call("tridoa_mask", tone - 9, tone + 9, 1)
    await call("tridoa_mask", 5, 128, 1, gives=-5)
    await call("tridoa_commit", 100)
    both = counts.copy()
    both[len(counts) // 2 + 1 :: 2] *= -1  # which mirrors the second record's tone out of the mask
    settings = replace(settings, masked=masked)
    stream = await same_as_the_model(settings, 0, both, 2**40 + len(counts))
    equal("frames that are still reported", parse(stream)["frame"], 3 * settings.average)

    await call("spoil_the_pole", gives=Cause.VALUE)
    equal("threshold after a refusal", await board.read("threshold"), settings.threshold_code)
    await call("spoil_a_band", gives=Cause.VALUE)
    equal("page after a refusal", await board.read("page"), await board.read("active_page"))
    await board.feed(counts[:9])
    await ClockCycles(dut.adc_clk, 9)
    await call("tridoa_commit", 3, gives=-3)
    await call("tridoa_mask", 5, 6, 1, gives=Cause.PENDING)
    await call("tridoa_cancel", 100)
    await call("tridoa_cancel", 100, gives=-4)

    for every_bin in (True, False):
        await call("least_average", int(every_bin))
        needed = Settings.of(EXPORTED.replace(detection={"average": None, "every_bin": every_bin}))
        equal("the average that it chose", await board.read("average"), needed.average)
