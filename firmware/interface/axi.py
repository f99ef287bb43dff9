"""The core's AXI ports, each as its master sees it."""

from __future__ import annotations

from typing import Any

from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from tridoa.firmware.formats import CHANNELS, LANE_BITS
from tridoa.firmware.links import MARK_BITS

OKAY, SLVERR = 0, 2

SAMPLE_STREAM = wiring.Signature(
    {
        "tdata": Out(CHANNELS * LANE_BITS),
        "tuser": Out(MARK_BITS),
        "tvalid": Out(1),
        "tready": In(1),
    }
)
RECORD_STREAM = wiring.Signature(
    {"tdata": Out(32), "tkeep": Out(4), "tlast": Out(1), "tvalid": Out(1), "tready": In(1)}
)


def lite(address_bits: int) -> Any:
    """AXI4-Lite with 32 data bits."""
    return wiring.Signature(
        {
            "awaddr": Out(address_bits),
            "awvalid": Out(1),
            "awready": In(1),
            "wdata": Out(32),
            "wstrb": Out(4),
            "wvalid": Out(1),
            "wready": In(1),
            "bresp": In(2),
            "bvalid": In(1),
            "bready": Out(1),
            "araddr": Out(address_bits),
            "arvalid": Out(1),
            "arready": In(1),
            "rdata": In(32),
            "rresp": In(2),
            "rvalid": In(1),
            "rready": Out(1),
        }
    )
