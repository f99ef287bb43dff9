"""The `[hls]` table."""

from typing import Annotated, Literal, Self

from pydantic import Field, StrictInt, model_validator

from tridoa.config.section import Section

# From ap_start to ap_done. A network that is no slower than this never holds up the core.
ALLOWANCE_CLOCKS = 240


class Hls(Section):
    """The hls4ml project, and the clock and part of the whole core."""

    backend: Literal["vivado", "vitis"] | None = Field(
        default=None,
        description="vivado or vitis; by default a project that either builds",
        examples=["vitis"],
    )
    part: str = Field(
        default="xc7z020clg400-1", pattern=r"^[A-Za-z0-9_-]{1,64}$", description="Xilinx part"
    )
    clock_mhz: float = Field(default=80, ge=0.001, le=1000, description="clock of the core")
    strategy: Literal["resource", "latency"] = Field(
        default="resource", description="resource (time-shared) or latency (unrolled)"
    )
    reuse_factor: StrictInt | Annotated[tuple[StrictInt, ...], Field(max_length=200)] | None = (
        Field(
            default=None,
            description="products per multiplier, as one number or one per dense layer; "
            "by default few multipliers that keep up and meet the [budget]",
            examples=[[24, 128, 32]],
        )
    )
    multipliers: StrictInt | None = Field(
        default=None,
        ge=0,
        le=4096,
        description="multipliers that the layers of tridoa's own RTL share, or 0 to unroll it; "
        "by default it follows the strategy, the reuse factors and the [budget]",
        examples=[8],
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        given = self.reuse_factor
        factors = (given,) if isinstance(given, int) else given
        if factors is None:
            return self
        if not factors or min(factors) < 1:
            raise ValueError(f"reuse_factor must be at least 1, not {given}")
        if self.strategy == "latency" and max(factors) > 1:
            raise ValueError(
                f"reuse_factor {given} needs strategy resource; latency shares no multiplier"
            )
        return self
