"""The `[budget]` table."""

from pydantic import Field

from tridoa.config.section import Section


class Budget(Section):
    """Limits past which the report fails. The part's capacity and the clock always apply."""

    lut: int | None = Field(default=None, ge=0, description="most LUTs", examples=[26_600])
    ff: int | None = Field(default=None, ge=0, description="most flip-flops", examples=[53_200])
    dsp: int | None = Field(default=None, ge=0, description="most DSP slices", examples=[110])
    bram36: float | None = Field(
        default=None, ge=0, description="most 36 kb block RAMs", examples=[70]
    )
    latency_clocks: int | None = Field(
        default=None,
        ge=0,
        description="most clocks from a frame's last sample to its first record",
        examples=[8192],
    )
    accuracy_loss_percent: float | None = Field(
        default=None,
        ge=0,
        description="most accuracy, in points, or rise in RMS error, that `convert` may give up "
        "for narrower weights; needs --labels",
        examples=[1.0],
    )
    error_tolerance_percent: float = Field(
        default=5, ge=0, description="rise in RMS error that `report --against` accepts"
    )
    error_floor_deg: float = Field(
        default=0.005, ge=0, description="rise in RMS error that `report --against` always accepts"
    )
    valid_tolerance_percent: float = Field(
        default=2,
        ge=0,
        description="fall in the share of valid rows, in points, that `report --against` accepts",
    )
    accuracy_tolerance_percent: float = Field(
        default=1,
        ge=0,
        description="fall in a classifier's accuracy, in points, that `convert --against` accepts",
    )
    area_tolerance_percent: float = Field(
        default=2, ge=0, description="rise in any resource that `report --against` accepts"
    )
    latency_tolerance_percent: float = Field(
        default=0, ge=0, description="rise in latency or interval that `report --against` accepts"
    )
    fmax_tolerance_percent: float = Field(
        default=10, ge=0, description="fall in routed Fmax that `report --against` accepts"
    )
