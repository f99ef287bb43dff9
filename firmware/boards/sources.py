"""A board's files, and the core that is in them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

from tridoa.config import Config
from tridoa.firmware import timing, verilog
from tridoa.firmware.boards import design, ecp5, tones
from tridoa.firmware.boards.board import Board
from tridoa.firmware.boards.protocol import BAUD
from tridoa.firmware.hdl import writer
from tridoa.firmware.hdl.memories import Image
from tridoa.firmware.interface.settings import Settings
from tridoa.firmware.network import module as network_rtl
from tridoa.network.integer import Network
from tridoa.sky.model import model_of

CONSTRAINTS = "tridoa.lpf"
HEADROOM = 1.01  # of the core's clock over the ADC's, which comes from another crystal
SLOWEST_HZ = 24e6  # eight clocks for each bit on the serial line
FEWEST_SLOTS = 256


class BoardCore:
    """The core that a board gets for a configuration.

    It starts with the default settings and the calibration of the built-in tones, as the host loads
    the real ones. So one bitstream serves every band, antenna file and slower ADC.
    """

    def __init__(self, config: Config, network: Network) -> None:
        self.network = network
        plain = Config(core=config.core).replace(
            instrument=config.instrument.model_dump(include={"adc_bits", "adc_shift"}),
            tuner={"decimation": config.tuner.decimation},
            hls={"multipliers": network_rtl.multipliers(network, config.hls)},
        )
        self.config = plain.replace(instrument={"patterns": config.instrument.patterns})
        self.first = replace(Settings.of(plain), config=self.config)
        if model_of(config.instrument).has_pattern:
            own = Settings.for_host(tones.config_for(config))
            self.first = replace(self.first, band=own.band, calibration=own.calibration)

    @cached_property
    def build_id(self) -> int:
        return verilog.build_id(self.config, self.network, self.first)

    @cached_property
    def design_id(self) -> int:
        return verilog.identifiers(self.config, self.network, self.first)["design_id"]

    @cached_property
    def image(self) -> Image:
        return verilog.image(self.config, self.network, self.first)

    @cached_property
    def network_clocks(self) -> int:
        return network_rtl.latency_clocks(self.network, self.config.hls)

    def integration_clocks(self, settings: Settings) -> int:
        """The fewest clocks from one integration to the next."""
        sources = self.config.core.max_sources
        return timing.clocks_per_integration(settings, sources, self.network_clocks, self.config)

    def latency_clocks(self, settings: Settings) -> int:
        """More than it takes from an integration's last sample until its last record has left."""
        draining = timing.drain_clocks(self.network_clocks, self.config)
        spectrum = 2 * self.config.core.frame_length
        return 2 * (spectrum + self.integration_clocks(settings) + draining)


@dataclass(frozen=True)
class BoardFiles:
    """`texts` holds the Verilog, whose top is ecp5.TOP, and CONSTRAINTS."""

    texts: dict[str, str]
    build_id: int
    clock_hz: int
    adc_hz: float


def pll_for(board: Board, config: Config) -> ecp5.Pll:
    """The core's clock."""
    least_hz = config.hls.clock_mhz * 1e6, config.instrument.sample_rate_hz * HEADROOM, SLOWEST_HZ
    return ecp5.Pll.slowest(board.oscillator_hz, max(least_hz))


def _slots(board: Board, config: Config) -> int:
    """An integration's records leave the core much faster than the board, so all must fit."""
    length = config.core.frame_length
    every_bin = length // 2 if length <= board.roomy_frame else 0
    if model_of(config.instrument).has_pattern:  # whose network needs the block RAM
        every_bin //= 2
    return max(every_bin, 1 << int(config.core.max_sources).bit_length(), FEWEST_SLOTS)


def of(board: Board, config: Config, network: Network, baud: int = BAUD) -> BoardFiles:
    """All that the tools need. Only a simulation has any use for another `baud`."""
    instrument, core = config.instrument, BoardCore(config, network)
    pll = pll_for(board, config)
    block = design.Design(
        config,
        address_bits=core.first.address_map.address_bits,
        clock_hz=pll.output_hz,
        bit_clocks=round(pll.output_hz / baud),
        slots=_slots(board, config),
    )
    texts = verilog.sources(core.config, network, core.first) | {
        f"{design.NAME}.v": writer.convert(block, design.NAME),
        f"{ecp5.TOP}.v": ecp5.top(board, pll, instrument.adc_bits),
        CONSTRAINTS: ecp5.constraints(board, instrument.adc_bits, instrument.sample_rate_hz),
    }
    return BoardFiles(texts, core.build_id, pll.output_hz, instrument.sample_rate_hz)
