"""cocotb tests of the registers and tables, as the bus sees them."""

from __future__ import annotations

from itertools import cycle
from math import ceil

import cocotb
import numpy as np
from cocotbext.axi import AxiResp

from tridoa.firmware import registers
from tridoa.firmware.core import bin_cost
from tridoa.firmware.records import VERSION
from tridoa.firmware.registers import OFFSETS, REFUSAL, REGISTERS, Cause, Event
from tridoa.sim.harness.checker import Checker, checked
from tridoa.sim.harness.expect import equal

NAN, INFINITY = 0x7FC00000, 0x7F800000
POLE = ("pole_x", "pole_y", "pole_z")


async def reads(core: Checker, **expected: int) -> None:
    """Fail unless these registers hold these words."""
    for name, word in expected.items():
        equal(f"register {name}", hex(await core.read(name)), hex(word))


async def writes(core: Checker, **words: int) -> None:
    """Fail unless these writes are accepted."""
    refusal = await core.refusal((OFFSETS[name], word) for name, word in words.items())
    equal(f"`refusal` after writing {words}", hex(refusal), hex(0))


async def refused(core: Checker, cause: Cause, address: int, word: int, size: int = 4) -> None:
    """Fail unless a write gets OKAY, changes nothing, and is noted with this cause."""
    what, whole = f"a write of {word:#x} at {address:#x}", address & ~3
    before = await core.bus.read_dword(whole)
    response = await core.bus.write(address, word.to_bytes(size, "little"))
    equal(f"response to {what}", response.resp.name, "OKAY")
    refusal = await core.refusal([])
    noted = REFUSAL["cause"].of(refusal), REFUSAL["address"].of(refusal)
    equal(f"cause and address after {what}", noted, (cause, address))
    equal(f"the word after {what}", hex(await core.bus.read_dword(whole)), hex(before))


def _single(number: float) -> int:
    return int(np.float32(number).view(np.uint32))


def _legal(core: Checker) -> dict[str, range]:
    sizes = core.frame_length, core.first.decimation
    return registers.legal_values(*sizes) | registers.legal_values(*sizes, "control")


@checked
async def register_map(core: Checker) -> None:
    """Every register's first value, and every bit of those that can be written."""
    sizes, legal = core.job.config.core, _legal(core)
    unknown = (
        "build_id",
        "design_id",
        "every_bin_average",
        "memory_checksum",
        "ready",
        "self_test",
    )
    start = {r.name: r.first for r in REGISTERS if r.name not in unknown}
    start |= {"calibration_layout": registers.CALIBRATION_LAYOUT}
    start |= core.first.register_values(await core.read("active_page"))
    start |= {name: getattr(sizes, name) for name in start.keys() & type(sizes).model_fields.keys()}
    start |= {"version": VERSION, "decimation": core.first.decimation, "active_page": start["page"]}
    await reads(core, **start)

    floats = [r.name for r in REGISTERS if r.legal in ("float", "positive")]
    for turn in range(4):
        words = {}
        for index, (name, values) in enumerate(legal.items()):
            # Both ends of the range, then two patterns that differ from register to register.
            pattern = (0x6A09E667 * (index + 1) ^ -(turn % 2)) % 2 ** values[-1].bit_length()
            words[name] = (values[0], values[-1], *[min(max(pattern, values[0]), values[-1])] * 2)[
                turn
            ]
            if name in floats:
                exponent = (96, 159, 106, 149)[turn]
                words[name] = words[name] & ~(0xFF << 23) | exponent << 23
        await writes(core, **words)
        await reads(core, **words)
    for name in POLE:
        await writes(core, **{name: _single(-1e-12)})
        await reads(core, **{name: 0})

    each, besides = bin_cost(core.first, core.job.network_clocks)
    frame_clocks, bins = core.frame_length * core.first.decimation, legal["low_bin"]
    await writes(core, strict=0)
    for low, high in [
        (bins[0], bins[-1]),
        (9, 9),
        *np.sort(core.rng.choice(bins, (6, 2))).tolist(),
    ]:
        await writes(core, low_bin=low)
        await core.bus.write_dword(OFFSETS["high_bin"], high)
        await reads(
            core, every_bin_average=ceil(((high - low + 1) * each + besides) / frame_clocks)
        )
    await core.pulse_reset()
    await reads(core, **start)

    # Tables are for one tuning, so that outlives a reset as they do.
    for tuning in (legal["tuning"][-1], start["tuning"]):
        await writes(core, tuning=tuning, commit=1)
        await core.committed()
        await core.pulse_reset()
        await reads(core, tuning=tuning)


@checked
async def refusals(core: Checker) -> None:
    """Partial, misplaced and illegal writes change nothing, and are noted with no bus error."""
    places, page = core.first.address_map, await core.read("active_page")
    for name, values in _legal(core).items():
        beyond = {values[0] - 1, values[-1] + 1, values[-1] | 2**31} - {-1, 2**32}
        for word in sorted(word for word in beyond if word not in values):
            await refused(core, Cause.VALUE, OFFSETS[name], word)
    for name in (*POLE, "max_sigma_deg"):
        for word in (NAN, INFINITY, _single(2.0**33)):
            await refused(core, Cause.VALUE, OFFSETS[name], word)
    for number in (0, -1, 2.0**-32):
        await refused(core, Cause.VALUE, OFFSETS["max_sigma_deg"], _single(number))
    await refused(core, Cause.VALUE, OFFSETS["commit"], 3)
    for word in (NAN, INFINITY | 2**31):
        await refused(core, Cause.VALUE, places.calibration.address(1 - page), word)
    too_wide = 2 * core.job.config.core.calibration_bands
    await refused(core, Cause.VALUE, places.bins.address(1 - page), too_wide)
    for table in places:
        await refused(core, Cause.PAGE, table.address(page, 3), 1)
    for offset, size in ((0, 1), (0, 2), (0, 3), (1, 3), (2, 2)):
        await refused(core, Cause.PARTIAL, OFFSETS["packet_timeout"] + offset, 0x55, size)

    nowhere = [4 * len(OFFSETS), *(OFFSETS["average"] | 1 << bit for bit in (8, 9, 10, 11, 13))]
    nowhere += [t.address(1 - page, t.words) for t in places if 4 * t.words < t.page_bytes]
    read_only = [OFFSETS[r.name] for r in REGISTERS if r.kind in ("status", "counter")]
    for address in nowhere + read_only:
        await refused(core, Cause.ADDRESS, address, 1)

    await writes(core, low_bin=21, high_bin=20)
    await refused(core, Cause.BAND, OFFSETS["commit"], 1)
    await writes(core, high_bin=21, pole_x=0, pole_y=_single(-0.0), pole_z=1)
    await refused(core, Cause.POLE, OFFSETS["commit"], 1)
    for name in POLE:
        await writes(core, **dict.fromkeys(POLE, 0) | {name: _single(-1e-9)}, commit=1)
        await core.committed()
    await reads(core, epoch=1, events=Event.REFUSED | Event.COMMITTED)

    refusal = await core.refusal([(OFFSETS["average"], 0), (OFFSETS["frames"], 0)])
    equal("cause of the first of two refusals", REFUSAL["cause"].of(refusal), Cause.VALUE)
    for strict, error in enumerate((AxiResp.OKAY, AxiResp.SLVERR)):
        await writes(core, strict=strict)
        stray = await core.bus.read(nowhere[0], 4)
        got = [
            stray.resp,
            (await core.bus.write(OFFSETS["average"], bytes(4))).resp,
            (await core.bus.write(OFFSETS["refusal"], bytes(4))).resp,
            *[(await core.bus.read(at, 4)).resp for at in (0, *(t.address(0) for t in places))],
        ]
        equal(f"responses with strict = {strict}", got, [error] * 2 + [AxiResp.OKAY] * 4)
        equal("a read of nothing", list(stray.data), [0] * 4)


@checked
async def tables(core: Checker) -> None:
    """Both pages read back, at every address bit, with stalls on all five channels of the bus."""
    bus = core.bus
    channels = bus.write_if.aw_channel, bus.write_if.w_channel, bus.write_if.b_channel
    for channel in (*channels, bus.read_if.ar_channel, bus.read_if.r_channel):
        pauses = np.repeat(core.rng.random(64) < 0.4, core.rng.choice([1, 1, 2, 14], 64))
        channel.set_pause_generator(cycle(pauses.tolist()))

    async def fetch(addresses: list[int]) -> list[int]:
        reading = [cocotb.start_soon(bus.read_dword(address)) for address in addresses]
        return [await each for each in reading]

    async def store(words: dict[int, int]) -> None:
        for each in [cocotb.start_soon(bus.write_dword(*write)) for write in words.items()]:
            await each

    places, page = core.first.address_map, await core.read("active_page")
    built = dict(core.first.table_writes(page))
    limits = 2**30, 2 * core.job.config.core.calibration_bands
    for table, limit in zip((places.calibration, places.bins), limits, strict=True):
        entries = [0, *(1 << bit for bit in range(table.words.bit_length() - 1)), table.words - 1]
        used, spare = ([table.address(p, n) for n in entries] for p in (page, 1 - page))
        kept = dict(zip(spare, await fetch(spare), strict=True))
        words = core.rng.integers(limit, size=len(spare)).tolist()
        storing = cocotb.start_soon(store(dict(zip(spare, words, strict=True))))
        equal("the page in use", await fetch(used), [built.get(address, 0) for address in used])
        await storing
        equal("the page just written", await fetch(spare), words)
        await store(kept)
    await writes(core, calibration_layout=registers.CALIBRATION_LAYOUT)
    await reads(core, refusal=0)
