"""cocotb test of the C driver's recovery, on the campaign's testbench, which reaches every bit."""

import ctypes
import json
import os
import pickle
from pathlib import Path

import cocotb
import numpy as np
from cocotb.task import bridge, resume
from cocotb.triggers import Timer

from tridoa.firmware import records
from tridoa.firmware.records import STATUS, Fault
from tridoa.sim.upsets import trials

POLLS = 10_000
FAULT, DIFFERS = -8, -9


@cocotb.test
async def junk_in_every_memory(dut):
    sites, samples, drain, due, due_then = pickle.loads(Path("given.pickle").read_bytes())
    library, rng = ctypes.CDLL(os.environ["DRIVER"]), np.random.default_rng(1)
    dut.stop.value = dut.saving.value = dut.paused.value = dut.asked.value = 0
    await Timer(1, "ns")
    for site in sites:
        for index in range(site.depth):
            word = int.from_bytes(rng.bytes(32), "little") % 2**site.width
            dut[f"core.{site.path}"][index].value = word

    async def access(offset, word, writing):
        dut.address.value, dut.word.value, dut.writing.value = offset, word, writing
        dut.asked.value = 1 - int(dut.asked.value)
        await Timer(1, "ns")
        return int(dut.answer.value)

    @resume
    async def read(_, offset):
        return await access(offset, 0, 0)

    @resume
    async def write(_, offset, word):
        await access(offset, word, 1)

    word, pointer = ctypes.c_uint32, ctypes.c_void_p
    callbacks = (
        ctypes.CFUNCTYPE(word, pointer, word)(read),
        ctypes.CFUNCTYPE(None, pointer, word, word)(write),
    )
    device = (pointer * 3)(*(ctypes.cast(each, pointer) for each in callbacks))

    async def call(name, *arguments):
        given = [
            ctypes.byref(ctypes.c_int.in_dll(library, a)) if isinstance(a, str) else a
            for a in arguments
        ]
        return await bridge(lambda: getattr(library, name)(device, *given))()

    async def play():
        """What the core sends for the samples, once through."""
        before = int(dut.count.value)
        for paused, clocks in ((0, samples + (int(dut.clock.value) == 0)), (1, drain)):
            dut.paused.value = paused
            await trials.run_to(dut, int(dut.clock.value) + clocks)
        await trials.save(dut, "sent")
        dut.saving.value = 0
        return np.array(json.loads(Path("sent.json").read_text())[1][before:], "<u4")

    async def same_as(expected, passes):
        expected = expected.copy()
        records.set_sample_time(expected, records.sample_time(expected) + passes * samples)
        assert len(expected)
        np.testing.assert_array_equal(await play(), expected.view("<u4"))

    assert not STATUS["valid"].of((await play())[1 :: len(records.FIELDS)]).any()
    assert await call("tridoa_ready", POLLS) == FAULT
    assert await call("tridoa_faults") & Fault.PROCESSOR
    assert await call("tridoa_verify", "tridoa_memories", "tridoa_built", POLLS) == DIFFERS
    assert await call("tridoa_restore", "tridoa_memories", "tridoa_built", POLLS) == 0
    await same_as(due, 1)

    # A new network and calibration, as `tridoa export` wrote them, in a core that is running.
    assert await call("tridoa_load", "retrained") == 0
    assert await call("tridoa_ready", POLLS) == 0
    await same_as(due_then, 2)
    assert await call("tridoa_verify", "tridoa_memories", "retrained", POLLS) == 0
    assert await call("tridoa_self_test", POLLS) == 0
    weights = dut["core.network.control"][20]
    weights.value = int(weights.value) ^ 1 << 20
    assert await call("tridoa_self_test", POLLS) == FAULT
    assert await call("tridoa_faults") & Fault.NETWORK
