"""Checks against upsets. A block raises alarms where it likes, and the core gathers them all."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any
from weakref import WeakKeyDictionary

from amaranth import C, Cat, Module, Mux, Value

from tridoa.firmware.hdl.staging import delay_strobe, stage

PARITY_GROUP_BITS = 16  # two levels of LUTs with four inputs
FORESEEN_BITS = 12  # a count goes unchecked in the clock in which it carries out of these
Notes = WeakKeyDictionary[Module, list[Any]]
ALARMS: Notes = WeakKeyDictionary()


def gathered(notes: Notes, fragment: Any, *path: str) -> Iterator[tuple[tuple[str, ...], Any]]:
    """What the modules of an elaborated block have noted, each after its path of names."""
    for origin in fragment.origins or ():
        if isinstance(origin, Module):
            yield from ((path, each) for each in notes.get(origin, ()))
    for inner, name, _ in fragment.subfragments:
        yield from gathered(notes, inner, *path, name)


def alarm(m: Module, name: str, condition: Any) -> Any:
    """Report a fault of this block. Returns the condition, a clock later."""
    raised = delay_strobe(m, condition, name=f"{name}_alarm")
    ALARMS.setdefault(m, []).append(raised)
    return raised


def with_parity(word: Any) -> Any:
    """`word`, under bits that make the number of ones even: one for each group, which is quick."""
    return Cat(word, _group_parities(word))


def _group_parities(word: Any) -> Any:
    bits = Value.cast(word)
    groups = (bits[low:][:PARITY_GROUP_BITS] for low in range(0, len(bits), PARITY_GROUP_BITS))
    return Cat(group.xor() for group in groups)


def parity(m: Module, name: str, word: Any) -> Any:
    """Whether `word` had an odd number of ones, a clock ago."""
    return stage(m, _group_parities(word), name=f"{name}_parity").xor()


def check_parity(m: Module, name: str, word: Any, used: Any) -> Any:
    """Raise an alarm two clocks after a word that is `used` has an odd number of ones."""
    return alarm(m, name, parity(m, name, word) & delay_strobe(m, used, name=f"{name}_used"))


def watch(m: Module, name: str, held: Any, *, step: Any = 0, unless: Any = 0) -> Any:
    """Raise an alarm if a bit of the registers `held` flips. Returns their `parity`.

    They must keep their value, or add one after a clock with `step`. After a clock with `unless`
    they may take any value.
    """
    low = Value.cast(held)[:FORESEEN_BITS]
    flips = C(len(low) % 2, 1)  # adding one flips the trailing ones, and the zero above them
    for place in reversed(range(len(low))):
        flips = Mux(low[place], flips, place % 2 == 0)
    odd = parity(m, name, held)
    change = odd ^ stage(m, odd, name=f"{name}_was_odd")
    if not isinstance(step, int):
        change ^= delay_strobe(m, step & flips, 2, f"{name}_flips")
        if len(Value.cast(held)) > FORESEEN_BITS:
            unless |= step & low.all()
    alarm(m, name, change & delay_strobe(m, unless == 0, 2, f"{name}_watched"))
    return odd
