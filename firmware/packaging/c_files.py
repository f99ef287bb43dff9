"""The C header and driver, and settings as C data."""

from __future__ import annotations

import re
import zlib
from dataclasses import replace
from importlib import resources
from typing import NamedTuple

import numpy as np

from tridoa.base.errors import TridoaError
from tridoa.config import Config
from tridoa.config.detection import MAX_AVERAGE
from tridoa.estimator import bands
from tridoa.estimator.threshold import SCALE_FRACTION
from tridoa.firmware import records, registers, timing
from tridoa.firmware.hdl.memories import Image, end_of, sum_of
from tridoa.firmware.interface.settings import Settings
from tridoa.firmware.network import loading
from tridoa.firmware.packaging.rendering import render
from tridoa.firmware.processor.interpreter import program_of
from tridoa.firmware.processor.self_test import known_answer
from tridoa.network.integer import Network
from tridoa.sky.model import model_of

C_TYPES = {"<u4": "uint32_t", "<i4": "int32_t", "<f4": "float"}
BUILT = "tridoa_built"
DRIVER = ("tridoa_driver.h", "tridoa_driver.c")
# The keywords of C and C++, and what the driver and its headers define.
_TAKEN = re.compile(
    r"alignas|alignof|and|asm|auto|bool|break|case|catch|char|class|const|constexpr|continue|"
    r"default|delete|do|double|else|enum|explicit|export|extern|false|float|for|friend|goto|if|"
    r"inline|int|long|main|mutable|namespace|new|not|nullptr|offsetof|operator|or|private|"
    r"protected|public|register|restrict|return|short|signed|sizeof|static|struct|switch|template|"
    r"this|throw|true|try|typedef|typename|typeof|union|unsigned|using|virtual|void|volatile|"
    r"while|xor|NULL|\w+_t|[A-Z0-9_]+_(MIN|MAX)|TRIDOA_\w*"
)


class Weights(NamedTuple):
    """All that follows from a network's weights: its memories, and the self-test's answer."""

    tag: int
    answer: int
    answer_image: Image
    image: Image  # with the answer

    @classmethod
    def of(cls, config: Config, network: Network) -> Weights:
        answer = known_answer(program_of(config.tuned, network), network)
        image = loading.image(network, config.hls)
        last = {end_of(image): [answer]}  # the shortest of the core's memories comes next
        return cls(loading.tag(network, config.hls), answer, last, image | last)

    @property
    def sum(self) -> int:
        return sum_of(self.image)


def files(
    first: Settings, network: Network, build_id: int, network_clocks: int, image: Image
) -> dict[str, str]:
    """File names and their text, for the core that starts with these settings and memories."""
    weights = Weights.of(first.config, network)
    assert all(image[address] == words for address, words in weights.image.items())
    fixed = {address: words for address, words in image.items() if address not in weights.image}
    templates = resources.files(__package__) / "templates"
    driver = {name: (templates / name).read_text() for name in DRIVER}
    return {
        "tridoa.h": header(first, build_id, network_clocks, weights, sum_of(fixed)),
        "tridoa_setup.c": setup(first, weights=weights),
        "tridoa_memories.c": render("tridoa_memories.c", image=fixed),
    } | driver


def header(
    first: Settings, build_id: int, network_clocks: int, weights: Weights, fixed_sum: int
) -> str:
    """The text of tridoa.h."""
    config, sizes = first.config, first.config.core
    legal = registers.legal_values(sizes.frame_length)
    widest = replace(first, every_bin=False, low_bin=0, high_bin=sizes.frame_length // 2 - 1)
    least = timing.least_average(config, widest, network_clocks)
    return render(
        "tridoa.h",
        build_id=build_id,
        weights=weights,
        fixed_sum=fixed_sum,
        config=config,
        instrument_tag=_instrument_tag(config),
        first=first,
        legal=legal,
        least_average=min(least, MAX_AVERAGE),
        threshold_unit=2**SCALE_FRACTION,
        registers=registers,
        records=records,
        band_words=bands.WORDS,
        c_types=C_TYPES,
    )


def setup(settings: Settings, name: str = BUILT, weights: Weights | None = None) -> str:
    """C source that defines a `tridoa_setup` of this name."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        raise TridoaError(f"{name!r} cannot be a name in C: use letters, digits and underscores")
    driver = (resources.files(__package__) / "templates" / DRIVER[0]).read_text()
    if _TAKEN.fullmatch(name) or name in {"tridoa_record", *re.findall(r"tridoa_\w+", driver)} - {
        BUILT
    }:
        raise TridoaError(f"{name!r} already has a meaning in C or in the driver; choose another")
    first_bins = np.searchsorted(settings.band, np.arange(len(settings.calibration)))
    edges = np.flatnonzero(np.diff(settings.masked, prepend=False, append=False)).reshape(-1, 2)
    return render(
        "tridoa_setup.c",
        name=name,
        settings=settings,
        weights=weights,
        instrument_tag=_instrument_tag(settings.config),
        floats=list(map(_single, settings.floats)),
        bands=zip(first_bins, (map(_single, row) for row in settings.calibration), strict=True),
        masks=(edges - [0, 1]).tolist(),
    )


def _instrument_tag(config: Config) -> str:
    """Of what gives a setup's numbers their meaning, since C's preprocessor compares no floats.

    A measured sample rate may differ a little from the nominal one.
    """
    each = config.instrument
    text = (
        f"{each.sample_rate_hz:.4g} {each.offset_hz:.4g} {each.rails} {model_of(each).has_pattern}"
    )
    return f"0x{zlib.crc32(text.encode()):08x}u"


def _single(value: np.float32) -> str:
    """The fewest digits that give the same float back."""
    return np.format_float_scientific(value, trim="0") + "f"
