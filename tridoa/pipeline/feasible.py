"""Refusing a configuration that cannot work, before minutes go into training its network."""

from __future__ import annotations

import numpy as np

from tridoa.base.errors import TridoaError
from tridoa.base.progress import log
from tridoa.config import Config
from tridoa.config.hls import ALLOWANCE_CLOCKS
from tridoa.hls.converting import reuse
from tridoa.network.fixed_point import Format
from tridoa.network.integer import Layer, Network
from tridoa.training.plan import plan


def check(config: Config) -> None:
    """Raise the reason why the core could not be built or could not keep up with its ADC.

    The rest of a model file of the user's own is judged by the hls and firmware stages.
    """
    from tridoa.firmware import timing
    from tridoa.firmware.network import module
    from tridoa.firmware.spectrum import capacity

    capacity.check(config)
    timing.check(config)
    matrices = _matrices(config)
    if config.hls.strategy != "resource":
        return
    open_clocks = module.latency_clocks(_outline(matrices), config.hls)
    timing.check(config, open_clocks)
    if config.hls.reuse_factor is None:
        return
    factors = reuse.reuse_factors(matrices, config.hls)
    clocks = reuse.allowed_clocks(factors)
    try:
        timing.check(config, open_clocks, late_clocks=clocks - open_clocks)
    except TridoaError:
        cause = (
            f"with reuse factors {', '.join(map(str, factors))}, HLS's network takes about "
            f"{clocks} clocks, too slow for the frame rate in a core scheduled for {open_clocks}; "
            "lower the largest factor, or raise detection.average"
        )
        if clocks > ALLOWANCE_CLOCKS:
            raise TridoaError(cause) from None
        log.warning("only tridoa's own network will keep up: %s", cause)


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
