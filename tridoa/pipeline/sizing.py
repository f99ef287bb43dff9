"""A budget in, the smallest design out: reuse factors, strategy and the open RTL's multipliers.

The HLS project and the open RTL are chosen apart, and each must meet the budget.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from math import ceil, inf
from typing import NamedTuple

from tridoa.base.errors import TridoaError
from tridoa.config import Config
from tridoa.config.budget import Budget
from tridoa.config.hls import ALLOWANCE_CLOCKS, Hls
from tridoa.firmware import timing
from tridoa.firmware.network import module as open_rtl
from tridoa.firmware.network.rounding import has_gain
from tridoa.firmware.network.timetable import schedule
from tridoa.firmware.processor import budget as processor
from tridoa.firmware.processor.latency import first_record_clocks
from tridoa.hls import estimate
from tridoa.hls.converting import reuse, vivado_limits
from tridoa.hls.estimate import Figures
from tridoa.hls.reading.limits import MAX_UNROLLED_WEIGHTS
from tridoa.network.integer import Network

_RESTART_CLOCKS = 4  # that an HLS layer may lose when its inputs do not come back to back


class Sizing(NamedTuple):
    """The `[hls]` table to build with, and a sentence on what the budget did to it."""

    hls: Hls
    note: str = ""


class _Design(NamedTuple):
    settings: dict[str, object]  # keys of [hls]
    figures: Figures


def for_network(network: Network, config: Config) -> Sizing:
    """For `convert`. Reuse factors or multipliers that the user gave are kept.

    With a latency to meet, this is the design with the fewest multipliers. With only an area, it
    is the usual design if that fits, and otherwise the fastest that does.
    """
    hls, budget = config.hls, config.budget
    limits = (budget.latency_clocks, budget.dsp, budget.lut, budget.bram36)
    usual = hls.model_copy(update={"multipliers": _usual_lanes(network, hls)})
    if all(limit is None for limit in limits):
        return Sizing(usual)
    if hls.reuse_factor or hls.strategy == "latency":
        given = "reuse_factor" if hls.reuse_factor else "strategy"
        return Sizing(hls, f"The {given} is as given. Leave it out to have the budget choose it.")
    projects = [*_projects(network, hls, budget)]
    project = _first_within(projects, budget)
    own = _first_within(_open_designs(network, hls, budget), budget)
    if project is None or own is None:
        every = _open_designs(network, hls, Budget(latency_clocks=0))
        raise TridoaError(_nearest(budget, projects, [*every]))
    if not project.settings and not own.settings:
        return Sizing(usual)
    lanes = {"multipliers": own.figures.multipliers}
    chosen = Hls.model_validate(hls.model_dump() | project.settings | lanes)
    return Sizing(chosen, f"To meet the budget, {_in_words(chosen, network)}")


def _usual_lanes(network: Network, hls: Hls) -> int:
    """Outside the core, the open RTL is to be as quick as the usual HLS project."""
    return open_rtl.multipliers(network, hls, ALLOWANCE_CLOCKS)


def for_core(config: Config, outline: Network) -> Config:
    """`config`, with the choices made for a core whose network has the shape of `outline`.

    A small network with no budget keeps the usual choices, which give an early record. Otherwise
    the multipliers are the fewest that keep up with the sources and meet the budget's latency.
    """
    hls, limit = config.hls, config.budget.latency_clocks
    if hls.strategy == "latency":
        return config
    factors = reuse.reuse_factors(estimate.matrices(outline), hls)
    if hls.reuse_factor is not None:  # the open RTL should be no slower than the project
        lanes = hls.multipliers
        pace = max(*factors, _open_pace(config))
        if lanes is None and open_clocks(outline, hls) > pace:
            lanes = _fewest_lanes(outline, pace)
        return config.replace(hls={"reuse_factor": factors, "multipliers": lanes})
    unlimited = limit is None and config.budget.dsp is None
    if unlimited and reuse.allowed_clocks(factors) <= ALLOWANCE_CLOCKS:
        return config
    chosen = _smallest_core(config, outline, inf) or config
    return chosen if limit is None else _hastened(config, outline, chosen, limit)


def _hastened(config: Config, outline: Network, chosen: Config, limit: int) -> Config:
    """Give the network less time than in `chosen`, until the first record is early enough."""
    fastest = reuse.allowed_clocks(_front(outline, config.hls)[-1][0])
    while True:
        own = open_clocks(outline, chosen.hls)
        clocks = first_record_clocks(chosen, own)
        if clocks <= limit:
            return chosen
        factors = reuse.reuse_factors(estimate.matrices(outline), chosen.hls)
        awaited = max(own, reuse.allowed_clocks(factors))
        faster = _smallest_core(config, outline, max(awaited - (clocks - limit), fastest))
        if faster is None or awaited <= fastest:
            raise TridoaError(
                f"no reuse factors meet the budget of latency_clocks = {limit}; the nearest is "
                f"about {clocks}, of which the frame takes {config.core.frame_length}. Raise the "
                "budget, or shorten core.frame_length"
            )
        chosen = faster


def open_clocks(outline: Network, hls: Hls) -> int:
    """The open RTL's latency. Unrolled, that depends on its weights, and HLS's will be longer."""
    return open_rtl.latency_clocks(outline, hls) if open_rtl.multipliers(outline, hls) else 0


def _open_pace(config: Config) -> int:
    """The slowest open RTL that costs the core no source."""
    period = processor.of(config.tuned, 0).period_clocks
    return max(period - processor.RESTART_CLOCKS, timing.allowance_clocks(config))


def _smallest_core(config: Config, outline: Network, longest_clocks: float) -> Config | None:
    """With the fewest multipliers whose answers come within `longest_clocks`, if any do."""
    pace, lanes = _open_pace(config), config.hls.multipliers
    if lanes is None:
        lanes = _fewest_lanes(outline, min(pace, longest_clocks))
    if lanes is None and longest_clocks < pace and outline.weights <= MAX_UNROLLED_WEIGHTS:
        lanes = 0
    own = open_clocks(outline, config.hls.model_copy(update={"multipliers": lanes}))
    period = processor.of(config.tuned, own).period_clocks
    latest = min(longest_clocks, processor.MOST_AWAITED_PERIODS * period)
    for factors, _ in _front(outline, config.hls, period - _RESTART_CLOCKS):
        if max(reuse.allowed_clocks(factors), own) <= latest:
            return config.replace(hls={"reuse_factor": factors, "multipliers": lanes})
    return None


def _fewest_lanes(network: Network, clocks: float) -> int | None:
    counts = _lane_counts(network, clocks)
    return next((n for n in counts if schedule(network, n).latency_clocks <= clocks), None)


def _lane_counts(network: Network, clocks: float) -> list[int]:
    """Those that might finish in time, and that take fewer passes over a layer than one less."""
    sizes = {layer.outputs for layer in network.layers}
    counts = {ceil(size / passes) for size in sizes for passes in range(1, size + 1)}
    return sorted(n for n in counts if not clocks or n * clocks >= network.weights)


def _in_words(hls: Hls, network: Network) -> str:
    figures = estimate.of(network, hls)
    how = f"reuse_factor = {list(reuse.reuse_factors(estimate.matrices(network), hls))}"
    if hls.strategy == "latency":
        how = 'strategy = "latency"'
    return (
        f"[hls] has {how} and multipliers = {hls.multipliers}. The HLS project then has "
        f"{figures.multipliers:,} multipliers, and an estimated {figures.latency_clocks:,} clocks."
    )


def _nearest(budget: Budget, *kinds: list[_Design]) -> str:
    """What each limit would have to be for the project and the open RTL to meet the other."""

    def least(key: str, keeps: Callable[[Figures, Budget], bool]) -> float:
        kept = ([d.figures for d in designs if keeps(d.figures, budget)] for designs in kinds)
        return max(min((getattr(each, key) for each in some), default=inf) for some in kept)

    keys = [key for key in ("latency_clocks", "dsp") if getattr(budget, key) is not None]
    others = {"latency_clocks": _in_slices, "dsp": _in_time}
    ways = [f"{key} = {n}" for key in keys if (n := least(key, others[key])) < inf]
    advice = ", or else ".join(ways)
    if not ways:
        advice = " or ".join(f"{key} = {least(key, lambda *_: True)}" for key in keys) + ", alone"
    asked = " and ".join(f"{key} = {getattr(budget, key)}" for key in keys)
    return f"no reuse factors or strategy meet the budget of {asked}; the nearest is {advice}"


def _first_within(designs: Iterable[_Design], budget: Budget) -> _Design | None:
    """Latency and DSPs must be met. The report judges the rest, which are only preferred here."""
    first = None
    for design in designs:
        if _in_time(design.figures, budget) and _in_slices(design.figures, budget):
            if not design.figures.least_area.over(budget):
                return design
            first = first or design
    return first


def _in_time(figures: Figures, budget: Budget) -> bool:
    return budget.latency_clocks is None or figures.latency_clocks <= budget.latency_clocks


def _in_slices(figures: Figures, budget: Budget) -> bool:
    return budget.dsp is None or figures.dsp <= budget.dsp


def _projects(network: Network, hls: Hls, budget: Budget) -> Iterator[_Design]:
    """HLS projects, in order of preference."""
    front = _front(network, hls)
    if budget.latency_clocks is None:
        usual = estimate.of(network, hls)
        yield _Design({}, usual)
        front = [each for each in reversed(front) if each[1].multipliers <= usual.multipliers]
    yield from (_Design({"reuse_factor": factors}, figures) for factors, figures in front)
    largest = max(matrix.weights for matrix in estimate.matrices(network))
    unrollable = hls.backend == "vitis" or largest <= vivado_limits.MAX_UNROLLED
    if unrollable and network.weights <= MAX_UNROLLED_WEIGHTS:
        unrolled = hls.model_copy(update={"strategy": "latency"})
        yield _Design({"strategy": "latency"}, estimate.of(network, unrolled))


def _front(
    network: Network, hls: Hls, longest_interval: float = inf
) -> list[tuple[tuple[int, ...], Figures]]:
    """Each set of reuse factors that no other beats in both multipliers and latency.

    They run from the fewest multipliers to the most.
    """
    front: list[tuple[tuple[int, ...], Figures]] = [((), Figures())]
    for matrix, layers in zip(estimate.matrices(network), estimate.groups(network), strict=True):
        bits = max(estimate.bits(layer.kernel) for _, layer in layers if layer.kernel is not None)
        most = inf if hls.backend == "vitis" else vivado_limits.most_multipliers(bits)
        options = {
            factor: reduce(Figures.then, (estimate.of_layer(*fed, factor, hls) for fed in layers))
            for factor in matrix.reuse_factors()
            if factor <= longest_interval and matrix.weights // factor <= most
        }
        pairs = sorted(
            (a.multipliers + b.multipliers, a.latency_clocks + b.latency_clocks, index, factor)
            for index, (_, a) in enumerate(front)
            for factor, b in options.items()
        )
        earlier, front = front, []
        for _, clocks, index, factor in pairs:
            if not front or clocks < front[-1][1].latency_clocks:
                factors, figures = earlier[index]
                front.append(((*factors, factor), figures.then(options[factor])))
    return front


def _open_designs(network: Network, hls: Hls, budget: Budget) -> Iterator[_Design]:
    """The open RTL's, in order of preference. Each is worked out only when it is reached."""
    fed, part = network.fed_layers, Hls().part  # Yosys counts for the 7 series
    operand_bits = max(source.width + (not source.signed) for source, _ in fed)
    weight_bits = max(estimate.bits(x.kernel) for _, x in fed if x.kernel is not None)
    each = max(estimate.dsp_slices(operand_bits, weight_bits, part), 1)
    gains = {
        x: estimate.dsp_slices(estimate.bits(*x.sums(source)), estimate.bits(x.gain) + 1, part)
        for source, x in fed
        if has_gain(x)
    }

    def design(lanes: int, settings: dict[str, object]) -> _Design:
        clocks = open_rtl.latency_clocks(network, hls.model_copy(update={"multipliers": lanes}))
        dsp = lanes * each + max(gains.values(), default=0)
        if not lanes:
            dsp = sum(layer.outputs * slices for layer, slices in gains.items())
        return _Design(settings, Figures(multipliers=lanes, dsp=dsp, latency_clocks=clocks))

    usual = _usual_lanes(network, hls)
    if hls.multipliers is not None or budget.latency_clocks is None:
        yield design(usual, {})
    if hls.multipliers is None:
        counts = _lane_counts(network, budget.latency_clocks or 0)
        if budget.latency_clocks is None:
            counts = [lanes for lanes in reversed(counts) if lanes < usual]
        if network.weights <= MAX_UNROLLED_WEIGHTS:
            counts.append(0)
        yield from (design(lanes, {"multipliers": lanes}) for lanes in counts)
