"""Refusing a configuration that cannot work, before minutes go into training its network."""

from __future__ import annotations

import numpy as np

from tridoa.base.errors import TridoaError
from tridoa.config import Config
from tridoa.hls.converting import reuse
from tridoa.network.fixed_point import Format
from tridoa.network.integer import Layer, Network
from tridoa.training.plan import plan


def check(config: Config) -> Config:
    """`config` with its network's multipliers chosen.

    Raises the reason why the core could not be built, keep up with its ADC or meet the budget's
    latency. The rest of a model file of the user's own is judged by later stages.
    """
    from tridoa.firmware import timing
    from tridoa.firmware.spectrum import capacity
    from tridoa.pipeline import sizing

    capacity.check(config)
    timing.check(config)
    outline = _outline(_matrices(config))
    sized = sizing.for_core(config, outline)
    open_clocks, factors = sizing.open_clocks(outline, sized.hls), sized.hls.reuse_factor
    timing.check(sized, open_clocks)
    if isinstance(factors, tuple):
        late_clocks = timing.lateness(
            sized, open_clocks, reuse.allowed_clocks(factors), max(factors)
        )
        try:
            timing.check(sized, open_clocks, late_clocks)
        except TridoaError:
            raise TridoaError(
                f"with reuse factors {', '.join(map(str, factors))}, HLS's network takes a source "
                f"every {max(factors)} clocks, too slow for the frame rate; lower the largest "
                "factor, or raise detection.average"
            ) from None
    return sized


def _matrices(config: Config) -> list[reuse.Matrix]:
    widths = plan(config).widths
    if config.training.model is None:
        names = [*(f"dense_{index}" for index in range(1, len(widths) - 1)), "direction"]
        return list(map(reuse.Matrix, names, widths, widths[1:]))
    from tridoa.hls.project import admit
    from tridoa.hls.reading import limits

    file = admit(config.training.model, config.hls)
    if (file.inputs, file.outputs) != (widths[0], widths[-1]):
        raise TridoaError(
            f"the core needs a model with {widths[0]} inputs and {widths[-1]} outputs; "
            f"{file.path} has {file.inputs} inputs and {file.outputs} outputs"
        )
    return limits.matrices(file)


def _outline(matrices: list[reuse.Matrix]) -> Network:
    """An untrained network. On shared multipliers, its timing follows from its shape alone."""
    form, layers = Format(2, 0, True), []
    for name, inputs, outputs in matrices:
        kernel, ones = np.ones((inputs, outputs), np.int64), np.ones(outputs, object)
        layers.append(Layer(name, kernel, ones, 0 * ones, 0, 0, 0, 1, form))
    return Network(form, tuple(layers))
