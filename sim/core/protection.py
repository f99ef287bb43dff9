"""cocotb tests of the output's controls, the self-test, and loading the constant memories."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from tridoa.firmware import records, registers, verilog
from tridoa.firmware.bit_exact import Model
from tridoa.firmware.hdl.memories import Image, sum_of
from tridoa.firmware.packaging.c_files import Weights
from tridoa.firmware.records import STATUS, Fault
from tridoa.firmware.registers import MEMORY_WINDOW, OFFSETS, Cause, Event
from tridoa.sim.core.control_bus import reads, refused, writes
from tridoa.sim.core.control_commit import same_records
from tridoa.sim.harness.checker import Checker, checked
from tridoa.sim.harness.expect import at_least, equal

POLLS, POLL_CLOCKS = 200, 1000


async def _settled(core: Checker) -> int:
    """Wait until the core is ready or has a fault, and give its faults."""
    for _ in range(POLLS):
        if (faults := await core.read("faults")) or await core.read("ready"):
            return faults
        await core.skip(POLL_CLOCKS)
    raise AssertionError(f"register ready after {POLLS} polls: expected 1, got 0")


async def _install(core: Checker, words: Image, checksum: int) -> int:
    """Halt the core, write these words, and let it run again. Returns its faults."""
    listed = [(OFFSETS["halt"], 1), *registers.memory_writes(words)]
    listed += [(OFFSETS["memory_checksum"], checksum % 2**32), (OFFSETS["halt"], 0)]
    equal("register refusal after loading", await core.refusal(listed), 0)
    return await _settled(core)


async def _word(core: Checker, address: int) -> int:
    page, place = divmod(address, registers.PAGE_WORDS)
    await core.bus.write_dword(OFFSETS["memory_page"], page)
    return int(await core.bus.read_dword(MEMORY_WINDOW + 4 * place))


async def _memories(core: Checker) -> tuple[Image, Weights]:
    """Halt the core. Returns what it holds, and the network's part: none, for a vendor's."""
    config, network = core.job.config, core.job.trained.network
    image = verilog.image(config, network, verilog.first_settings(config, network))
    weights = Weights.of(config, network)
    await writes(core, halt=1)
    some = [(first + n, word) for first, run in weights.image.items() for n, word in enumerate(run)]
    if not await _word(core, next(address for address, word in some if word)):
        weights = weights._replace(image=weights.answer_image)
        image = {at: words for at, words in image.items() if at >= min(weights.answer_image)}
    return image, weights


@checked
async def output_control(core: Checker) -> None:
    """Records wait whole while the output is off, and a flush leaves no part of one behind."""
    await writes(core, output_enable=0)
    counts = core.crowd(1)
    equal("beats with the output off", len((await core.play(core.settings, counts)).records), 0)
    core.start(counts[:0])
    await writes(core, output_enable=1)
    await core.skip(core.drain_clocks(core.settings))
    same_records((await core.stop()).records, core.expected(counts))

    # An AXI DMA takes four beats before it is armed, and forgets them when it is reset.
    core.dut.m_axis_tready.value = 0
    await writes(core, packet_records=3)
    await core.play(core.settings, counts)
    core.expected(counts)
    core.dut.m_axis_tready.value = 1
    await core.wait(4)
    core.dut.m_axis_tready.value = 0
    await writes(core, output_flush=1, packet_records=1)
    await core.skip(core.drain_clocks(core.settings))
    await writes(core, output_flush=0)
    core.dut.m_axis_tready.value = 1
    await core.check_bits(core.crowd(1))


@checked
async def calibration_layout(core: Checker) -> None:
    """No commit turns to a calibration whose layout has not been named, even after a reset."""
    spare = 1 - await core.read("active_page")
    first = core.first.address_map.calibration.address(spare)
    equal("a write to the table", await core.write(first, await core.bus.read_dword(first)), True)
    await refused(
        core, Cause.VALUE, OFFSETS["calibration_layout"], registers.CALIBRATION_LAYOUT ^ 1
    )
    await writes(core, commit=1)
    for _ in range(2):
        await core.committed()
        await writes(core, page=spare)
        await refused(core, Cause.LAYOUT, OFFSETS["commit"], 1)
        await core.pulse_reset()
    await core.fill(core.first, spare)
    await writes(core, calibration_layout=registers.CALIBRATION_LAYOUT, page=spare, commit=1)
    await core.committed()
    await reads(core, active_page=spare)


@checked
async def self_test(core: Checker) -> None:
    """It runs at the start, on request and when idle. A failure clears `valid` and interrupts."""
    await reads(core, ready=0, self_test=1)
    equal("register faults", await _settled(core), 0)
    await reads(core, self_test=0)
    await writes(core, self_test=1)
    await reads(core, self_test=1, ready=1)
    await core.skip(core.drain_clocks(core.settings))
    await reads(core, self_test=0)
    core.start(np.zeros((core.settings.average * core.frame_samples, 3), np.int16))
    await core.fed(hurry=True)
    seen = []
    for _ in range(8):
        await core.skip(core.drain_clocks(core.settings) // 16)
        seen.append(await core.read("self_test"))
    await core.stop()
    at_least("polls that saw a test after an empty integration", sum(seen), 1)

    image, weights = await _memories(core)
    other = {at: [word ^ 1] for at, (word,) in weights.answer_image.items()}
    await writes(core, irq_enable=Event.FAULT)
    equal("register faults", await _install(core, other, sum_of(image | other)), Fault.SELF_TEST)
    sent = (await core.play(core.settings, core.crowd(1))).records
    records.parse(sent.tobytes())
    at_least("records", len(sent), 1)
    marks = [STATUS[name].of(sent["status"]) for name in ("valid", "fault")]
    equal(
        "valid, fault and faults",
        np.unique(np.c_[*marks, sent["faults"]], axis=0),
        [[0, 1, Fault.SELF_TEST]],
    )
    equal("irq", int(core.dut.irq.value), 1)
    await reads(core, ready=0)
    equal("register faults", await _install(core, weights.answer_image, sum_of(image)), 0)


@checked
async def new_network(core: Checker) -> None:
    """The memories read back. A running core takes new weights, but never runs on half of them."""
    await refused(core, Cause.RUNNING, MEMORY_WINDOW, 1)
    counts = core.crowd(1)
    await core.check_bits(counts)
    image, built = await _memories(core)
    for first, words in image.items():
        for n in {0, int(core.rng.integers(len(words))), len(words) - 1}:
            equal(f"the word at {first + n:#x}", hex(await _word(core, first + n)), hex(words[n]))
    if len(built.image) == 1:  # the weights are in the logic
        return

    network = core.job.trained.network
    layers = [
        replace(x, kernel=None if x.kernel is None else x.kernel ^ 3, offset=x.offset + 99)
        for x in network.layers
    ]
    network = replace(network, layers=tuple(layers))
    weights = Weights.of(core.job.config, network)
    equal("the new network's tag", weights.tag, built.tag)
    checksum = sum_of(image | weights.image)
    half = {at: words[: len(words) // 2] for at, words in weights.image.items()}
    equal("faults with half a network", await _install(core, half, checksum), Fault.MEMORIES)
    await core.pulse_reset()
    equal("records after a reset", len((await core.play(core.settings, counts)).records), 0)
    equal("register faults", await _settled(core), Fault.MEMORIES)

    equal("faults with all of it", await _install(core, weights.image, checksum), 0)
    await core.load(core.plain(detection={"average": core.first.average, "threshold": 1.1}))
    model = Model(core.settings, network)
    model.epoch = 1
    due = model.records(counts)
    records.set_sample_time(due, records.sample_time(due) + len(counts))  # the time ran on
    same_records((await core.play(core.settings, counts)).records, due)
    equal("register faults", await _install(core, built.image, sum_of(image)), 0)
