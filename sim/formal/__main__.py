"""`python -m tridoa.sim.formal`: prove every rule, and show that each finds its fault."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from tridoa.base import toolchain
from tridoa.config import Config
from tridoa.sim import verification
from tridoa.sim.formal.proofs import DESIGNS, prover


def main() -> int:
    """Print a line for each rule, and return 1 if any does not hold or misses its fault."""
    parser = argparse.ArgumentParser(prog="python -m tridoa.sim.formal", description=__doc__)
    parser.add_argument("--output", type=Path, metavar="RUN", help="keep the result for its report")
    run, status = parser.parse_args().output, 0
    rows: list[dict[str, str]] = []
    for name, design in DESIGNS.items():
        with prover(name, Config()) as proving:
            proved = proving.proved()
            print(f"{name}: {len(design.faults)} rules {'proved' if proved else 'NOT PROVED'}")
            status |= not proved
            for rule, fault in design.faults.items():
                if not proved and (clock := proving.broken_at(rule)) is not None:
                    print(f"  {rule} is BROKEN in clock {clock}")
                clock = proving.broken_at(rule, fault)
                found = "DOES NOT FAIL" if clock is None else f"fails in clock {clock}"
                print(f"  with {fault.wire} = {fault.value}, {rule} {found}", flush=True)
                status |= clock is None
                holds = "proved" if proved else "not proved"
                rows.append({"Design": name, "Rule": rule, "Result": holds, "With a fault": found})
    if run:
        verification.save(
            run,
            "formal",
            tool=f"Yosys {toolchain.version('yosys')}",
            summary=f"{len(rows)} rules on the ports and the packetiser of the default core.",
            passed=not status,
            rows=rows,
            of_this_core=False,
        )
    return status


if __name__ == "__main__":
    sys.exit(main())
