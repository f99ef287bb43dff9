"""The spectrum's blocks in a row: samples in, each integration's matrices out."""

from __future__ import annotations

from typing import Any

from amaranth import Module
from amaranth.lib.wiring import In, Out, connect, flipped

from tridoa.config import Config
from tridoa.firmware import links
from tridoa.firmware.formats import spectrum_bits
from tridoa.firmware.hdl.staging import Block
from tridoa.firmware.spectrum.accumulator import Accumulator
from tridoa.firmware.spectrum.banks import Banks
from tridoa.firmware.spectrum.fft import Fft
from tridoa.firmware.spectrum.monitor import Monitor
from tridoa.firmware.spectrum.sequencer import Sequencer
from tridoa.firmware.spectrum.window import Window


class FrontEnd(Block):
    """Turns samples into each integration's spectral matrices.

    samples                           in   3 x 16 + 2  a flow of samples, with their marks
    average                           in   11          is taken as an integration begins
    integration                       out  194         each finished integration's matrices
    began                             out  1           an integration has begun
    frames, clipped_frames, overruns  out  1 each      a strobe for each
    """

    def __init__(self, config: Config) -> None:
        length = config.core.frame_length
        self.monitor, self.window, self.fft = Monitor(config), Window(config), Fft(config)
        self.accumulator = Accumulator(length, spectrum_bits(length, config.instrument.adc_bits))
        self.banks, self.sequencer = Banks(length), Sequencer(length)
        self.blocks = {k: v for k, v in vars(self).items() if isinstance(v, Block)}
        super().__init__(
            {
                "samples": In(links.flow(links.SAMPLE)),
                "average": In(links.AVERAGE),
                "integration": Out(links.integration_link(length)),
                "began": Out(1),
                "frames": Out(1),
                "clipped_frames": Out(1),
                "overruns": Out(1),
            }
        )

    def probes(self) -> dict[str, tuple[Any, Any]]:
        """Each block's output: its strobe and its word. IntegerSpectra.traces gives those due."""
        flows = {
            "window": self.window.o,
            "fft": self.fft.o,
            "accumulator": self.integration.written,
        }
        return {name: (flow.valid, flow.payload) for name, flow in flows.items()}

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        for name, block in self.blocks.items():
            m.submodules[name] = block
        accumulator, banks, sequencer = self.accumulator, self.banks, self.sequencer
        integration, written, faults = (
            self.integration,
            accumulator.bank.written,
            self.monitor.faults,
        )
        connect(m, flipped(self.samples), self.monitor.samples)
        connect(m, self.window.o, self.fft.i)
        connect(m, self.fft.o, accumulator.i)
        connect(m, accumulator.bank, banks.gathering)
        connect(m, accumulator.frame, sequencer.frame)
        connect(m, written, flipped(integration.written))
        m.d.comb += [
            self.fft.headroom.eq(self.monitor.headroom),
            self.fft.i_last.eq(self.window.last),
            accumulator.last.eq(self.fft.o_last),
            self.window.i.valid.eq(self.samples.valid),
            self.window.i.payload.eq(self.samples.payload.lanes),
            sequencer.sums.valid.eq(written.valid),
            sequencer.sums.payload.eq(written.payload.matrix),
            sequencer.faults.eq(faults.payload),
            sequencer.average.eq(self.average),
            sequencer.busy.eq(integration.busy),
            banks.swap.eq(sequencer.swap),
            banks.address.eq(integration.address),
            integration.matrix.eq(banks.matrix),
            integration.start.eq(sequencer.start),
            integration.summary.eq(sequencer.summary),
            self.began.eq(sequencer.began),
            self.frames.eq(faults.valid),
            self.clipped_frames.eq(faults.valid & faults.payload[0]),
            self.overruns.eq(sequencer.overrun),
        ]
        return m
