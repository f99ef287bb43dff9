"""A short cocotb test for each block alone, with gaps in its input and stalls at its output.

All the blocks stand side by side in one module, so that one Verilator build serves them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import Out

from tridoa.config import Config
from tridoa.config.tuner import LEAST_FRAME
from tridoa.firmware.detection.detector import Detector
from tridoa.firmware.hdl import writer
from tridoa.firmware.hdl.staging import Block
from tridoa.firmware.interface.packetiser import Packetiser
from tridoa.firmware.processor.processor import Processor
from tridoa.firmware.spectrum.fft import Fft
from tridoa.firmware.spectrum.front_end import FrontEnd
from tridoa.firmware.spectrum.window import Window
from tridoa.firmware.tuner.down_converter import DownConverter
from tridoa.network.integer import Network
from tridoa.sim.harness import runner
from tridoa.sim.harness.job import Job

TOP, PREFIX = "tridoa_blocks", "block_"
NAMES = ("tuner", "window", "fft", "spectrum", "detection", "processor", "packetiser")
TESTS = tuple(PREFIX + name for name in NAMES)


def tuned(config: Config) -> Config:
    """`config`, or if it has no tuner one with the same ADC that has the smallest."""
    if config.tuner.decimation > 1:
        return config
    adc = config.instrument.model_dump(include={"adc_bits", "adc_shift"})
    return Config().replace(
        instrument=adc, core={"frame_length": LEAST_FRAME}, tuner={"decimation": 8}
    )


class Blocks(Block):
    """Blocks that are joined to nothing. Each one's ports and probes come out under its name."""

    def __init__(self, config: Config, network: Network, names: Sequence[str]) -> None:
        makers: dict[str, Callable[[], Block]] = {
            "tuner": lambda: DownConverter(tuned(config)),
            "window": lambda: Window(config.tuned),
            "fft": lambda: Fft(config.tuned),
            "spectrum": lambda: FrontEnd(config.tuned),
            "detection": lambda: Detector(config.tuned),
            "processor": lambda: Processor(config.tuned, network),
            "packetiser": lambda: Packetiser(),
        }
        self.blocks = {name: makers[name]() for name in names}
        super().__init__({name: Out(block.signature) for name, block in self.blocks.items()})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        for name, block in self.blocks.items():
            m.submodules[f"the_{name}"] = block
            wiring.connect(m, wiring.flipped(getattr(self, name)), block)
            for probe, (valid, word) in getattr(block, "probes", dict)().items():
                m.d.comb += Signal(name=f"probe_{probe}_valid").eq(valid)
                m.d.comb += Signal(len(Cat(word)), name=f"probe_{probe}").eq(word)
        return m


def check(
    job: Job, folder: Path, tests: Sequence[str] = TESTS, *, waves: bool = False
) -> list[runner.Case]:
    """Generate these blocks for the job's configuration, and run their tests in `folder`."""
    blocks = Blocks(job.config, job.trained.network, [name.removeprefix(PREFIX) for name in tests])
    sources = {f"{TOP}.v": writer.convert(blocks, TOP)}
    simulator = runner.build(TOP, sources, waves=waves, optimise=False)
    modules = ",".join(f"{__name__}.{name}" for name in ("front", "back"))
    return job.run(simulator, modules, folder, runner.exactly(tests))
