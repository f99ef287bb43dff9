"""The `[core]` table."""

from __future__ import annotations

from typing import Literal

from pydantic import Field, field_validator

from tridoa.config.section import Section

# Complex baseband is transformed as twice as many real samples, so its frames reach 131,072.
SHORTEST_FRAME, LONGEST_FRAME = 2**8, 2**18


class Core(Section):
    """Sizes that are fixed when the core is built."""

    frame_length: int = Field(
        default=4096,
        description=f"samples per FFT, a power of two from {SHORTEST_FRAME} to {LONGEST_FRAME}",
    )
    max_sources: int = Field(
        default=8,
        ge=1,
        le=1024,
        description="sources reported per integration, up to 1024; in the core, more than 8 need "
        "longer frames or averaging",
    )
    calibration_bands: Literal[16, 32, 64] = Field(
        default=16, description="bands in the calibration table: 16, 32 or 64"
    )

    @field_validator("frame_length")
    @classmethod
    def _can_be_transformed(cls, length: int) -> int:
        if length > LONGEST_FRAME:
            raise ValueError(
                f"frames of {length} are beyond the FFT's 32-bit words, which hold those of "
                f"{LONGEST_FRAME}; for narrower bins, set tuner.decimation (--decimation)"
            )
        if length < SHORTEST_FRAME:
            raise ValueError(
                f"frames of {length} leave too few bins to tell a source from its background; "
                f"the shortest is {SHORTEST_FRAME}"
            )
        if length.bit_count() != 1:
            above = 1 << length.bit_length()
            raise ValueError(f"the FFT needs a power of two: {above // 2} or {above}, not {length}")
        return length
