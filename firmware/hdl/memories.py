"""Memories with a parity bit, and constant ones that the bus can read back and load."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import or_
from typing import Any
from weakref import WeakKeyDictionary

from amaranth import C, Cat, Module, Mux, Shape, Signal, Value
from amaranth.lib import data

from tridoa.firmware.hdl.checks import Notes, check_parity, with_parity
from tridoa.firmware.hdl.staging import READ_CLOCKS, delay, delay_strobe, ram, read, stage, write

WORD_BITS, ADDRESS_BITS = 32, 20
# The loader's access to a word. `parity` is that of `word`.
REQUEST = data.StructLayout(
    {"address": ADDRESS_BITS, "word": WORD_BITS, "parity": 1, "enable": 1, "write": 1}
)
ANSWER_CLOCKS = 2 + READ_CLOCKS + 2  # from a request: to cross the chip, decode, read, gate, merge
LUT_RAM_DEPTH = 128  # a deeper memory would take too many LUTs
PORT_BITS, WIDE_BLOCK_DEPTH = 18, 512  # a block RAM of 18 kb, with two ports or as one wide one
Image = dict[int, list[int]]  # runs of words, by their first address
LOAD_PORTS: Notes = WeakKeyDictionary()


def parity_words(words: Iterable[int], width: int) -> list[int]:
    """A memory's first contents, each under a bit that makes the number of ones even."""
    return [word | word.bit_count() % 2 << width for word in words]


class CheckedRam:
    """A RAM that raises an alarm if a word that is used has changed since it was written."""

    def __init__(self, m: Module, name: str, shape: Any, depth: int) -> None:
        self.m, self.name, self.shape = m, name, shape
        self.memory = ram(m, name, len(with_parity(C(0, shape))), depth)

    def write(self, address: Any, word: Any, enable: Any) -> None:
        write(self.m, self.memory, address, with_parity(word), enable)

    def read(self, address: Any, name: str, used: Any) -> Any:
        """The word at `address`, READ_CLOCKS later. `used` comes with the address."""
        word = read(self.m, self.memory, address, name)
        self.alarm = check_parity(self.m, name, word, delay_strobe(self.m, used, READ_CLOCKS))
        return _as(self.shape, word[: Shape.cast(self.shape).width])


class LoadPort:
    """The loader's way to some `words` of a memory, which lends it a port while it is `selected`.

    `word` has its parity bit on top. The loader selects nothing unless the data path is in reset.
    """

    def __init__(self, m: Module, name: str, width: int, words: Sequence[int]) -> None:
        self.m, self.name, self.words = m, name, list(words)
        self.selected = Signal(name=f"{name}_selected")
        self.address = Signal(range(len(words)), name=f"{name}_load_address")
        self.word = Signal(width + 1, name=f"{name}_load_word")
        self.write = Signal(name=f"{name}_loading")
        self.answer = Signal(width, name=f"{name}_read_back", reset_less=True)
        LOAD_PORTS.setdefault(m, []).append(self)

    def give(self, word: Any) -> None:
        """Answer with the word that comes READ_CLOCKS after `address`."""
        self.m.d.sync += self.answer.eq(Mux(delay(self.m, self.selected, READ_CLOCKS), word, 0))


class Rom:
    """Constants that the loader can reach. A wide word lies across several memories."""

    def __init__(self, m: Module, name: str, shape: Any, words: Iterable[int]) -> None:
        self.m, self.shape, self.lent = m, shape, False
        width, listed = Shape.cast(shape).width, [int(word) for word in words]
        self.parts = []
        for low in range(0, width, WORD_BITS):
            bits, own = min(width - low, WORD_BITS), f"{name}_{low}" if low else name
            part = [(word >> low) % 2**bits for word in listed]
            style = {"ram_style": "block"} if len(part) > LUT_RAM_DEPTH else {}
            memory = ram(m, own, bits + 1, len(part), parity_words(part, bits), **style)
            self.parts.append((memory, LoadPort(m, own, bits, part)))

    def read(self, address: Any, name: str, used: Any = 1) -> Any:
        """As for a CheckedRam. The first reader lends its port to the loader."""
        m, words = self.m, []
        for memory, load in self.parts:
            port, place = memory.read_port(), address
            if not self.lent:
                place = Mux(load.selected, load.address, address)
                write(m, memory, place, load.word, load.write)
                # A port that reads while it writes would need a block RAM's slowest mode. A wide
                # block has a port for each, and there an enable would cost it its output register.
                if len(port.data) <= PORT_BITS or memory.depth > WIDE_BLOCK_DEPTH:
                    m.d.comb += port.en.eq(~load.write)
            m.d.comb += port.addr.eq(place)
            word = stage(m, port.data, name=name)
            check_parity(m, word.name, word, delay_strobe(m, used, READ_CLOCKS, f"{name}_wanted"))
            if not self.lent:
                load.give(word[:-1])
            words.append(word[:-1])
        self.lent = True
        return _as(self.shape, Cat(words))


def placed(ports: Iterable[LoadPort], first: int = 0) -> dict[int, LoadPort]:
    """By their first addresses, from `first` on, shortest first. Each is aligned to its length."""
    places = {}
    for port in sorted(ports, key=lambda port: len(port.words)):
        first += -first % 2 ** len(port.address)
        places[first] = port
        first += len(port.words)
    return places


def image_of(places: dict[int, LoadPort]) -> Image:
    return {first: port.words for first, port in places.items()}


def end_of(image: Image) -> int:
    """The first address above an image."""
    return max((first + len(words) for first, words in image.items()), default=0)


def sum_of(image: Image) -> int:
    """As the loader takes it."""
    return int(sum(map(sum, image.values())) % 2**WORD_BITS)


def serve(m: Module, request: Any, places: dict[int, LoadPort]) -> Any:
    """Pass each request to its memory. Returns the word that was there, ANSWER_CLOCKS later."""
    request = stage(m, request, REQUEST, "near_request")
    held = stage(m, request, REQUEST, "load_request")
    for first, port in places.items():
        bits = len(port.address)
        mine = request.enable & (request.address[bits:] == first >> bits)
        if len(port.words) < 2**bits:
            mine &= request.address[:bits] < len(port.words)
        m.d.comb += [
            port.selected.eq(stage(m, mine, name=f"in_{port.name}")),
            # Two registers must agree, so that no one upset can write a word with good parity.
            port.write.eq(stage(m, mine & request.write, name=f"to_{port.name}") & port.selected),
            port.address.eq(held.address),
            port.word.eq(Cat(held.word[: len(port.answer)], held.parity)),
        ]
    answers = (port.answer for port in places.values())
    return stage(m, reduce(or_, answers, Value.cast(0)), WORD_BITS, "read_back")


def _as(shape: Any, bits: Any) -> Any:
    if isinstance(shape, data.Layout):
        return shape(bits)
    return bits.as_signed() if Shape.cast(shape).signed else bits
