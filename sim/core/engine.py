"""The `rtl` engine: a user's samples through the core's Verilog, under Verilator."""

from __future__ import annotations

import numpy as np

from tridoa.base import files
from tridoa.config import Config
from tridoa.firmware import verilog
from tridoa.firmware.bit_exact import Array, Marks
from tridoa.firmware.interface.settings import Settings
from tridoa.firmware.records import RECORD, Records
from tridoa.network.trained import Trained
from tridoa.sim.harness import runner
from tridoa.sim.harness.job import Job

CAPTURE, RECORDS = "capture.npz", "records.bin"


class Rtl:
    """One build serves all settings, since they are loaded over AXI4-Lite."""

    def __init__(self, config: Config, settings: Settings, trained: Trained) -> None:
        bands = max(
            config.core.calibration_bands, 1 << (len(settings.calibration) - 1).bit_length()
        )
        adc = config.instrument.model_dump(include={"adc_bits", "adc_shift"})
        built = Config(core=config.core, hls=config.hls).replace(
            core={"calibration_bands": bands},
            instrument=adc,
            tuner={"decimation": settings.decimation},
        )
        self.job = Job.of(built, trained)
        built = self.job.config  # with the pattern, whose tables the driver takes the core to hold
        sources = verilog.sources(built, trained.network, Settings.of(built))
        self.simulator = self.job.simulator(sources)
        self.settings = settings.arrays()

    def records(self, samples: Array, marks: Marks = None) -> Records:
        """What the core sends for whole integrations of samples."""
        with files.scratch() as folder:
            extra: dict[str, Array] = {} if marks is None else {"marks": marks}
            np.savez(folder / CAPTURE, allow_pickle=False, counts=samples, **extra, **self.settings)
            runner.check(self.job.run(self.simulator, "tridoa.sim.core.playback", folder))
            return np.fromfile(folder / RECORDS, RECORD)
