"""Starts the whole-core testbench, and tells the cocotb tests inside it what they are testing."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from pydantic import TypeAdapter

from tridoa.config import Config
from tridoa.firmware import verilog
from tridoa.firmware.network import module as network_rtl
from tridoa.network.trained import Trained
from tridoa.sim.harness import backdoor, runner
from tridoa.sim.harness.failure import Watch

VARIABLE, PROBES, ARITHMETIC = "TRIDOA_JOB", "probes.svh", "arithmetic.h"
TIMEOUT_S = 6 * 3600
# The probes with words for every sample.
STREAMING = ("timestamper", "tuner", "window", "fft", "accumulator")
PROBED_WORDS = 2**18  # logged of each of those, in one play


def probes_in(sources: Mapping[str, str]) -> tuple[str, ...]:
    """The probes that the core's Verilog still has. A netlist has lost some, or all."""
    text = "\n".join(sources.values())
    wires = re.findall(r"^\s*wire\s+(?:\[\d+:0\]\s*)?probe_(\w+);", text, re.MULTILINE)
    return tuple(sorted(name for name in set(wires) if f"{name}_valid" in wires))


def _split_into_fields(sources: Mapping[str, str]) -> str:
    """Has Verilator keep the fields of each packed word apart, which spares it their shifts."""
    lines = ["`verilator_config"]
    modules = re.findall(
        r"^module (tridoa_core_\w+)(.*?)^endmodule", "".join(sources.values()), re.S | re.M
    )
    for module, body in modules:
        packed = re.findall(r"\] (\w+)(?: = \w+'\w+)?[;,]?  // (?!signed)", body)
        in_parts = re.findall(r"\b(\w+)\[\d+:\d+\] <=", body)
        names = sorted({*packed, *in_parts})
        lines += [f'split_var -module "{module}" -var "{name}"' for name in names]
    return "\n".join(lines) + "\n"


@dataclass(frozen=True)
class Job:
    """The input is paced by the open network's latency, and how much later a vendor's is."""

    config: Config
    trained: Trained
    network_clocks: int
    late_clocks: int = 0
    probes: tuple[str, ...] = ()
    watch: Watch = field(default_factory=Watch)

    @classmethod
    def of(cls, config: Config, trained: Trained) -> Job:
        """For the core with the open network."""
        clocks = network_rtl.latency_clocks(trained.network, config.hls)
        return cls(trained.configured(config), trained, clocks)

    @staticmethod
    @cache
    def current() -> Job:
        """Inside the simulator: the job that started it."""
        return TypeAdapter(Job).validate_json(os.environ[VARIABLE])

    def sources(self) -> dict[str, str]:
        """The Verilog of its core."""
        network = self.trained.network
        return verilog.sources(self.config, network, verilog.first_settings(self.config, network))

    def simulator(
        self,
        sources: Mapping[str, str],
        *,
        waves: bool = False,
        optimise: bool = True,
        flags: Sequence[str] = (),
    ) -> runner.Simulator:
        """The testbench, compiled round `sources`. With `waves`, it can record those of `watch`."""
        glue = Path(__file__).with_name("testbench.sv")
        probes = "".join(f"`PROBE({name}, {name in STREAMING:d})\n" for name in probes_in(sources))
        testbench = {glue.name: glue.read_text(), PROBES: probes}
        testbench[ARITHMETIC] = glue.with_name(ARITHMETIC).read_text()
        plain = {} if waves or flags else {"fields.vlt": _split_into_fields(sources)}
        testbench[backdoor.FILE] = backdoor.listed(sources)
        plain["backdoor.vlt"] = backdoor.verilator_config(sources)
        flags = [
            *flags,
            "--compiler-include",
            ARITHMETIC,
            f"-DMOST={PROBED_WORDS}",
            *["--trace", "-DWAVES"] * waves,
        ]
        texts = {**plain, **sources, **testbench}
        return runner.build("tridoa_bench", texts, optimise=optimise, flags=flags)

    def run(
        self,
        simulator: runner.Simulator,
        module: str,
        folder: Path,
        test_filter: str | None = None,
        poll: Callable[[], object] = lambda: None,
        environment: Mapping[str, str] | None = None,
    ) -> list[runner.Case]:
        """Run the cocotb tests of `module` in `folder`."""
        listed = simulator.folder / "data" / PROBES
        probes = re.findall(r"\((\w+),", listed.read_text()) if listed.exists() else []
        job = replace(self, probes=tuple(probes))
        text = json.dumps(TypeAdapter(Job).dump_python(job), default=lambda p: str(p.absolute()))
        try:
            return simulator.run(
                module,
                folder,
                test_filter=test_filter,
                environment={VARIABLE: text, **(environment or {})},
                timeout_s=TIMEOUT_S,
                poll=poll,
            )
        finally:
            for name in (PROBES, backdoor.FILE):
                (folder / name).unlink(missing_ok=True)
