"""What it takes to give a running core another network."""

from __future__ import annotations

import json
import zlib
from dataclasses import asdict

import numpy as np
from amaranth import Fragment

from tridoa.config.hls import Hls
from tridoa.firmware.hdl.memories import Image
from tridoa.firmware.network import module
from tridoa.firmware.network.shared import SharedNetwork
from tridoa.network.integer import Network


def image(network: Network, config: Hls) -> Image:
    """The words of the open RTL's memories. An unrolled network has none."""
    top = module.design(network, config, loadable=True)
    Fragment.get(top, None)
    return top.image


def tag(network: Network, config: Hls) -> int:
    """Equal for networks that differ in nothing but what can be loaded."""
    top = module.design(network, config, loadable=True)
    Fragment.get(top, None)
    if isinstance(top, SharedNetwork):
        shapes = [(x.inputs, x.outputs, x.kernel is None) for x in network.layers]
        rules = [(x.shift, x.leak, x.low, x.high, x.format) for x in network.layers]
        fixed: object = shapes, rules, top.plan.lanes, top.widths
    else:
        fixed = json.dumps(asdict(network), default=np.ndarray.tolist)
    return zlib.crc32(repr((network.input_format, fixed)).encode())
