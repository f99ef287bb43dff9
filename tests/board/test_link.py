"""The serial port at its real rate, the framing, and ports with no board behind them."""

import os

import pytest
from amaranth import Module
from amaranth.sim import Simulator
from hypothesis import given
from hypothesis import strategies as st

from tridoa import cli
from tridoa.firmware.boards import protocol
from tridoa.firmware.boards.protocol import BAUD, END, ESCAPE, AddressSpace
from tridoa.firmware.boards.uart import UartReceiver, UartTransmitter
from tridoa.link import line

CLOCK_HZ = 81.25e6
BYTES = bytes([0x00, 0xFF, 0x55, 0xAA, 0x80, 0x01])
bodies = st.lists(st.sampled_from([END, ESCAPE, 0xDC, 0xDD, 0, 7]), min_size=1).map(bytes)


def bits_of(data):
    return [bit for byte in data for bit in (0, *(byte >> n & 1 for n in range(8)), 1)]


def simulate(block, *benches):
    m = Module()
    m.submodules.block = block
    simulator = Simulator(m)
    simulator.add_clock(1 / CLOCK_HZ)
    for index, bench in enumerate(benches):
        simulator.add_testbench(bench, background=index > 0)
    simulator.run()


@pytest.mark.parametrize("error", [-0.03, 0, 0.03])
def test_the_receiver_takes_bytes_back_to_back_and_ignores_a_glitch(error):
    receiver, got = UartReceiver(round(CLOCK_HZ / BAUD)), []

    async def send(context):
        for level, seconds in [(1, 1e-6), (0, 5e-8), (1, 1e-6)] + [
            (bit, 1 / BAUD / (1 + error)) for bit in [*bits_of(BYTES), 1]
        ]:
            context.set(receiver.line, level)
            await context.delay(seconds)

    async def collect(context):
        async for _, _, valid, byte in context.tick().sample(
            receiver.bytes.valid, receiver.bytes.payload
        ):
            got.extend([byte] * valid)

    simulate(receiver, send, collect)
    assert bytes(got) == BYTES


def test_the_transmitter_keeps_to_the_rate():
    transmitter, got = UartTransmitter(round(CLOCK_HZ / BAUD)), []

    async def watch(context):
        await context.negedge(transmitter.line)
        await context.delay(0.5 / BAUD)
        for _ in bits_of(BYTES):
            got.append(context.get(transmitter.line))
            await context.delay(1 / BAUD)

    async def offer(context):
        context.set(transmitter.bytes.valid, 1)
        for byte in BYTES:
            context.set(transmitter.bytes.payload, byte)
            await context.tick().until(transmitter.bytes.ready)

    simulate(transmitter, watch, offer)
    assert got == bits_of(BYTES)


@given(bodies, st.data())
def test_a_packet_comes_through_whole_or_not_at_all(body, data):
    packet = protocol.framed(body).strip(bytes([END]))
    assert END not in packet and protocol.unframed(packet) == body
    place, flip = data.draw(st.integers(0, len(packet) - 1)), data.draw(st.integers(1, 255))
    for middle in (b"", bytes([packet[place] ^ flip])):
        assert protocol.unframed(packet[:place] + middle + packet[place + 1 :]) in (None, body)


@pytest.mark.parametrize(
    ("name", "cause"), [("none", "No such file"), ("file", "not a serial port")]
)
def test_a_port_that_is_none_is_named(tmp_path, capsys, name, cause):
    (tmp_path / "file").write_text("kept")
    assert cli.main(["listen", str(tmp_path / name)]) == 1
    assert cause in capsys.readouterr().err and (tmp_path / "file").read_text() == "kept"


@pytest.fixture
def terminal():
    near, far = os.openpty()
    yield near, os.ttyname(far)
    os.close(near)
    os.close(far)


@pytest.mark.parametrize(("said", "cause"), [(b"", "no board"), (b"login: ", "damaged")])
def test_a_port_with_no_board_is_given_up(terminal, monkeypatch, said, cause):
    monkeypatch.setattr(line, "SILENCE_S", 0.1)
    port = line.Line(terminal[1], patience_s=0.05)
    os.write(terminal[0], said)
    with pytest.raises(line.LineDown, match=cause):
        port.read(AddressSpace.BOARD, 0)
    port.close()


def test_a_port_in_use_is_refused(terminal, capsys):
    first = line.Line(terminal[1], patience_s=1)
    assert cli.main(["listen", terminal[1]]) == 1
    assert "another program is using it" in capsys.readouterr().err
    first.close()
