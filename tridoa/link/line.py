"""Reads and writes of words that get through, however often they must be asked for."""

from __future__ import annotations

import os
import random
import termios
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import serial
from numpy.typing import ArrayLike, NDArray

from tridoa.base.errors import TridoaError
from tridoa.firmware.boards import protocol
from tridoa.firmware.boards.protocol import REPLY, REQUEST, AddressSpace

QUIET_S = 0.03  # a USB serial chip holds bytes back for up to 16 ms
SILENCE_S = 1.0  # before a request counts as lost
PROMPT_S = 0.25  # requests grow only while they are answered this soon
FEWEST_WORDS, FIRST_WORDS = 4, 64
PORT_ERRORS = (OSError, termios.error)


class LineDown(TridoaError):
    """No request has got through for too long."""


class Restarted(TridoaError):
    """The board is no longer in the session that the host began."""


class _Fault(Exception):
    """Why one attempt failed."""


class Line:
    """Gives up after `patience_s` with no progress, or sooner once `stopping()`.

    If `session` is set, a reply from any other raises Restarted. `repeats` counts the requests that
    had to be made again.
    """

    def __init__(self, port: str, patience_s: float) -> None:
        self.port, self.patience_s = port, patience_s
        self.stopping: Callable[[], bool] = lambda: False
        self.session: int | None = None
        self.repeats = 0
        self._tag = random.getrandbits(16)
        self._sizes = {False: FIRST_WORDS, True: FIRST_WORDS}  # of reads, and of writes
        self._serial = serial.Serial(
            baudrate=protocol.BAUD, timeout=QUIET_S, write_timeout=5, exclusive=True
        )
        self._serial.port = port
        try:
            self._open()
        except (*PORT_ERRORS, ValueError) as error:
            raise TridoaError(f"cannot open {port}: {_reason(error)}") from None

    def close(self) -> None:
        """The next request opens the port again."""
        with suppress(*PORT_ERRORS):
            self._serial.close()

    def read(self, space: AddressSpace, address: int, count: int = 1) -> NDArray[np.uint32]:
        """Words from consecutive addresses."""
        return np.frombuffer(self._transfer(space, address, count, None), "<u4")

    def write(self, space: AddressSpace, address: int, words: ArrayLike) -> None:
        """Words to consecutive addresses."""
        flat = np.asarray(words, "<u4").ravel()
        self._transfer(space, address, len(flat), flat)

    def _open(self) -> None:
        self._serial.open()
        with suppress(ValueError, NotImplementedError):  # it only saves time, and not all have it
            self._serial.set_low_latency_mode(True)

    def _transfer(self, space: AddressSpace, address: int, count: int, words: Any) -> bytes:
        """In pieces, which shrink on a bad line until enough of them arrive whole."""
        writing, answers, done = words is not None, [], 0
        most = protocol.MOST_WRITTEN if writing else protocol.MOST_READ
        progressed, silence_s = time.monotonic(), SILENCE_S
        while done < count:
            size = self._sizes[writing]
            piece, began = min(size, count - done), time.monotonic()
            self._tag = (self._tag + 1) % 2**16
            place = (address + done) % 2**protocol.ADDRESS_BITS
            fields = {"address": place, "space": space, "writing": writing, "count": piece}
            head = REQUEST.const(fields | {"tag": self._tag}).as_bits().to_bytes(8, "little")
            body = words[done : done + piece].tobytes() if writing else b""
            try:
                answers.append(self._ask(head + body, 0 if writing else piece, silence_s))
            except _Fault as fault:
                waited_s = time.monotonic() - progressed
                if waited_s >= self.patience_s or (self.stopping() and waited_s >= SILENCE_S):
                    raise LineDown(f"{self.port}: {fault}, for {waited_s:.0f} s") from None
                self.repeats += 1
                self._sizes[writing] = max(size // 2, FEWEST_WORDS)
                silence_s = min(1.5 * silence_s, 3 * SILENCE_S)
                continue
            done, progressed = done + piece, time.monotonic()
            if piece == size:
                factor = 1.5 if progressed - began < PROMPT_S else 0.75
                self._sizes[writing] = min(max(int(size * factor), FEWEST_WORDS), most)
        return b"".join(answers)

    def _ask(self, request: bytes, count: int, silence_s: float) -> bytes:
        try:
            if not self._serial.is_open:
                self._open()
            self._serial.write(protocol.framed(request))
            return self._reply(count, silence_s)
        except PORT_ERRORS as error:
            self.close()
            time.sleep(PROMPT_S)
            if "exclusively" in str(error):
                raise _Fault(_reason(error)) from None
            raise _Fault("the port has gone, as when a cable is unplugged") from None

    def _reply(self, count: int, silence_s: float) -> bytes:
        """The words of the reply to the latest request. Replies to earlier ones are passed over."""
        began = heard = time.monotonic()
        pending, damaged = b"", False
        # After damage, the rest of the board's reply must pass before it will listen again.
        while time.monotonic() - heard < (QUIET_S if damaged and not pending else silence_s):
            if time.monotonic() - began > 3 * silence_s:
                raise _Fault("what comes from it is not a tridoa board's reply")
            if chunk := self._serial.read(max(self._serial.in_waiting, 1)):
                heard = time.monotonic()
            *packets, pending = (pending + chunk).split(bytes([protocol.END]))
            for body in map(protocol.unframed, filter(None, packets)):
                if body is None:
                    damaged = True
                    continue
                head = REPLY.from_bits(int.from_bytes(body[:4], "little"))
                if head.tag == self._tag and len(body) == 4 * (1 + count):
                    if self.session not in (None, head.session.as_bits()):
                        raise Restarted(f"the board on {self.port} has restarted")
                    return body[4:]
        if damaged or pending:
            raise _Fault("every packet has come damaged")
        raise _Fault("no board with tridoa's bitstream has answered")


def _reason(error: Exception) -> str:
    """pyserial wraps the system's words in its own."""
    if "exclusively" in str(error):
        return "another program is using it"
    number = getattr(error, "errno", None)
    return os.strerror(number) if number else f"it is not a serial port of {protocol.BAUD:,} baud"
