"""The `[hls]` table."""

from typing import Literal

from pydantic import Field

from tridoa.config.section import Section


class Hls(Section):
    """The hls4ml project, and the clock and part of the whole core."""

    backend: Literal["vivado", "vitis"] = Field(default="vivado", description="vivado or vitis")
    part: str = Field(default="xc7z020clg400-1", description="Xilinx part")
    clock_mhz: float = Field(default=80, gt=0, le=1000, description="clock of the core")
    strategy: Literal["resource", "latency"] = Field(
        default="resource", description="resource (time-shared) or latency (unrolled)"
    )
