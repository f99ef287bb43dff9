"""Tries an integration's strongest line before the band is scanned."""

from __future__ import annotations

from typing import Any

from amaranth import Module, Signal
from amaranth.lib.wiring import In, Out

from tridoa.estimator.threshold import REACH_CELLS
from tridoa.firmware.detection.floor import STEPS
from tridoa.firmware.detection.formats import BEST_CLOCKS
from tridoa.firmware.detection.peak_detector import PeakDetector
from tridoa.firmware.hdl.staging import Block


class Leader(Block):
    """Has the strongest line's cell scanned alone. A peak there is sure to be the first source.

    Its job then starts at once, and the processor works on it while the band is scanned.

    start    in   1  an integration's cells are ready
    narrow   out  1  the peak detector is to look at the strongest line's cell alone
    scan     out  1  asks it to
    found    in   1  its verdict is a peak
    offered  out  1  for one clock, the strongest line is a source
    over     out  1  that source's floor has been read, and the band can be scanned
    """

    scan_clocks = BEST_CLOCKS + 1
    verdict_clocks = scan_clocks + 1 + REACH_CELLS + PeakDetector.latency_clocks
    clocks = verdict_clocks + 4 + len(STEPS)  # from `start` to `over`

    def __init__(self) -> None:
        strobes = dict.fromkeys(("narrow", "scan", "offered", "over"), Out(1))
        super().__init__({"start": In(1), "found": In(1), **strobes})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        age = Signal(range(self.clocks + 1), init=1)  # in clocks since `start`
        with m.If(self.narrow):
            m.d.sync += age.eq(age + 1)
        with m.Else():
            m.d.sync += age.eq(1)
        ending = age == self.clocks - 1
        m.d.sync += [
            self.narrow.eq(self.start | self.narrow & ~ending),
            self.scan.eq(age == self.scan_clocks - 1),
            self.offered.eq((age == self.verdict_clocks) & self.found),
            self.over.eq(ending),
        ]
        return m
