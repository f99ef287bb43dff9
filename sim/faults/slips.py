"""The bugs that people write, put into the Verilog's text. Each is switched on by its number."""

from __future__ import annotations

import random
import re
from collections.abc import Iterator, Mapping
from itertools import zip_longest
from typing import NamedTuple

from tridoa.firmware.verilog import TOP
from tridoa.sim.faults.mutants import PORT, PORT_BITS, Mutant
from tridoa.sim.harness import backdoor

ON = "@on"  # stands for the test of the switch
INTERFACE = ("timestamper", "commit", "packetiser", "control")


class Slip(NamedTuple):
    """`new` takes the place of `old` in one module."""

    kind: str
    register: backdoor.FlipFlops  # of that module
    change: str
    old: str
    new: str


def inserted(
    sources: Mapping[str, str], count: int, seed: int
) -> tuple[list[Mutant], dict[str, str]]:
    """The faults, of each kind in turn while it lasts, and the Verilog that has them all."""
    text = sources[f"{TOP}.v"]
    modules = {each[1]: each[0] for each in backdoor.MODULE.finditer(text)}
    kinds: dict[str, list[Slip]] = {}
    registers = backdoor.flip_flops({TOP: text})
    found = [slip for each in registers for slip in _slips(each, modules[each.module])]
    for each in {each.module: each for each in registers if each.block in INTERFACE}.values():
        found += _exceptions(each, modules[each.module])
    for slip in found:
        kinds.setdefault(slip.kind, []).append(slip)
    for slips in kinds.values():
        random.Random(seed).shuffle(slips)
    faults: list[Mutant] = []
    edited = dict(modules)
    for kind, register, change, old, new in filter(None, sum(zip_longest(*kinds.values()), ())):
        if len(faults) < count and old in edited[register.module]:
            fault = Mutant(len(faults) + 1, kind, register.block, change, " ".join(old.split()))
            faults.append(fault)
            new = new.replace(ON, f"(tridoa_bench.{PORT} == {fault.number})")
            edited[register.module] = new.join(edited[register.module].rsplit(old, 1))
    for name, module in modules.items():
        text = text.replace(module, edited[name])
    text = text.replace(f"module {TOP} (", f"module {TOP} (input [{PORT_BITS - 1}:0] {PORT},")
    return faults, {**sources, f"{TOP}.v": text}


def _slips(register: backdoor.FlipFlops, module: str) -> Iterator[Slip]:
    name, half = register.name, register.width // 2
    resets = "".join(backdoor.RESET.findall(module))
    last = resets.split("\n")[0]  # before which a statement overrides all but the reset
    if register.counts and name != "total":  # a checksum, which is no counter
        cut = f"if ({ON}) {name}[{register.width - 1}:{half}] <= 0;\n{last}"
        yield Slip("counters", register, f"{name} has {half} bits", last, cut)
        for found in re.finditer(rf"{{1'b0, {name}}} - {{1'b0, (\w+)}}", module):
            low = f"{register.width + 1}'d{2**half - 1}"
            short = f"({ON} ? ({name} & {low}) - ({found[1]} & {low}) : {found[0]})"
            yield Slip("counters", register, f"{name} is compared in {half} bits", found[0], short)
    if register.block not in INTERFACE:
        return
    if reset := re.search(rf"^      {name} <= \w+'\w+;", resets, re.M):
        old = f"\n{reset[0]}"
        yield Slip(
            "resets",
            register,
            f"{name} has no reset",
            old,
            f"\n      if (!{ON}) {reset[0].strip()}",
        )
    # Where two events decide a register, one clock in which both come tells a wrong order.
    for found in re.finditer(rf"^ +(?:else )?if \(([^;\n]*)\) {name} <= ([^;]*);", module, re.M):
        later = rf"^ +if \(([^;\n]*)\)(?: begin\n(?:.*;\n)*?)? +{name} <= "
        for winner in re.findall(later, module[found.end() :].replace(resets, ""), re.M)[:1]:
            new = f"if ({ON} && ({found[1]})) {name} <= {found[2]};\n{last}"
            change = f"`{found[1]}` beats `{winner}` at {name}"
            yield Slip("event pairs", register, change, last, new)


def _exceptions(register: backdoor.FlipFlops, module: str) -> Iterator[Slip]:
    """In `a & ~b`, b no longer overrules a. The decoding of addresses is left alone."""
    for line in re.findall(r"^.*= .*;$", module, re.M):
        for other in re.findall(r"& (~(?!not_)\w+)\b(?!\[)", line):
            new = line.replace(other, f"({other} | {ON})", 1)
            yield Slip("event pairs", register, f"{other} is ignored", line, new)
