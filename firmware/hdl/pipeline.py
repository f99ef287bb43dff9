"""A pipeline that counts its own clocks, so that no delay is written by hand."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from amaranth import Module, Shape, Signal, Value
from amaranth.hdl._xfrm import ValueTransformer
from amaranth.lib import data, enum
from amaranth.lib.memory import Memory

from tridoa.firmware.hdl import staging
from tridoa.firmware.hdl.memories import CheckedRam, Rom
from tridoa.firmware.hdl.names import assigned_name, signals_of, unique_name


class Pipeline:
    """Knows the age of each value in clocks, and delays the younger operands to meet the oldest.

    A signal that it has not been told of, such as a setting, has no age and is never delayed.
    """

    def __init__(self, m: Module, *inputs: Any, strobes: Iterable[Any] = ()) -> None:
        self.m = m
        self._ages: dict[int, int] = {}
        self._later: dict[int, list[Any]] = {}  # each signal, and its copies a clock apart
        self._origins: dict[int, Any] = {}  # the signal of which each of those is a copy
        self._strobes: set[int] = set()
        for value in inputs:
            self.enter(value)
        for strobe in strobes:
            self.enter(strobe, strobe=True)

    def enter(self, value: Any, age: int = 0, *, strobe: bool = False) -> Any:
        """Give every signal of `value` this age. A reset clears the delays of a `strobe`."""
        for signal in signals_of(value):
            self._ages[id(signal)], self._later[id(signal)] = age, [signal]
            if strobe:
                self._strobes.add(id(signal))
        return value

    def age(self, *values: Any) -> int:
        """The age at which all of `values` can be had."""
        ages = (self._ages.get(id(signal), 0) for value in values for signal in signals_of(value))
        return max(ages, default=0)

    def at(self, value: Any, age: int | None = None) -> Any:
        """`value`, with each of its signals delayed to `age`: by default, to meet the oldest."""
        age = self.age(value) if age is None else age
        if age < self.age(value):
            raise ValueError(f"{value!r} is {self.age(value)} clocks old, and wanted at {age}")
        delayed = _Delayed(self, age).on_value(Value.cast(value))
        return value.shape()(delayed) if isinstance(value, data.View | enum.EnumView) else delayed

    def stage(self, value: Any, shape: Any = None, name: str | None = None) -> Any:
        """`value` in a register, a clock older."""
        register = staging.stage(self.m, self.at(value), shape, name or assigned_name())
        return self.enter(register, self.age(value) + 1)

    def carry(self, word: Any, valid: Any, age: int, name: str) -> Any:
        """`at` for a wide word that matters only when `valid`. It takes flip-flops, and no LUT."""
        word = self.at(word)
        while (now := self.age(word)) + staging.SHIFT_REGISTER_CLOCKS <= age:
            then = now + staging.SHIFT_REGISTER_CLOCKS - 1
            late, enable = self.at(word, then), self.at(valid, then)
            held = Signal(word.shape(), name=unique_name(self.m, name), reset_less=True)
            with self.m.If(enable):
                self.m.d.sync += held.eq(late)
            word = self.enter(held, then + 1)
        return self.at(word, age)

    def strobe(self, value: Any, name: str | None = None) -> Any:
        """`stage` for one bit that a reset must clear."""
        register = staging.delay_strobe(self.m, self.at(value), 1, name or assigned_name())
        return self.enter(register, self.age(value) + 1, strobe=True)

    def read(self, memory: Memory, address: Any, name: str | None = None) -> Any:
        """The word at `address`, once it has come."""
        word = staging.read(self.m, memory, self.at(address), name or assigned_name())
        return self.enter(word, self.age(address) + staging.READ_CLOCKS)

    def fetch(self, memory: CheckedRam | Rom, address: Any, name: str, used: Any = 1) -> Any:
        """`read` for a memory with parity, which is checked if the word is `used`."""
        age = self.age(address)
        word = memory.read(self.at(address), name, self.at(used, age))
        return self.enter(word, age + staging.READ_CLOCKS)

    def table(self, name: str, words: Iterable[Any], shape: Any, index: Any) -> Any:
        """A small table's word, a clock later. A word of a layout is a dictionary."""
        bits = [shape.const(w).as_bits() if isinstance(w, dict) else int(w) for w in words]
        return self.stage(staging.lookup(bits, Shape.cast(shape).width, index), shape, name)

    def _signal_at(self, signal: Any, age: int) -> Any:
        if id(signal) not in self._ages:
            return signal
        signal = self._origins.get(id(signal), signal)
        born, copies = self._ages[id(signal)], self._later[id(signal)]
        strobe = id(signal) in self._strobes
        while born + len(copies) <= age:
            name = f"{signal.name}_d{len(copies)}"
            register = staging.delay_strobe if strobe else staging.stage
            copy = register(self.m, copies[-1], name=name)
            copies.append(copy)
            self._ages[id(copy)] = born + len(copies) - 1
            self._origins[id(copy)] = signal
        return copies[age - born]


class _Delayed(ValueTransformer):  # type: ignore[misc]  # Amaranth has no type annotations
    def __init__(self, pipeline: Pipeline, age: int) -> None:
        self.pipeline, self.age = pipeline, age

    def on_Signal(self, signal: Any) -> Any:
        return self.pipeline._signal_at(signal, self.age)
