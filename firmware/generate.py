"""The firmware stage: the core's Verilog, its C driver, and what other flows need to take it in."""

from __future__ import annotations

import json
from pathlib import Path

from tridoa.base.progress import log, task
from tridoa.config import Config
from tridoa.firmware import timing, verilog
from tridoa.firmware.network import module as network_rtl
from tridoa.firmware.packaging import c_files, vivado
from tridoa.firmware.spectrum import capacity
from tridoa.network.integer import Network


def build(config: Config, hls_folder: Path, folder: Path) -> None:
    """Write the core round the network in `hls_folder`."""
    capacity.check(config)
    network = Network.load(hls_folder / "network.json")
    first = verilog.first_settings(config, network)
    if config.detection.average is None and first.average > 1:
        log.info("the core starts with average = %d, the least at which it keeps up", first.average)
    build_id = verilog.build_id(config, network, first)
    network_clocks = network_rtl.latency_clocks(network, config.hls)
    summary = {
        "format": 1,
        "build_id": f"0x{build_id:08x}",
        "frame_length": config.core.frame_length,
        "average": first.average,
        "network_clocks": network_clocks,
        "clocks_per_source": timing.clocks_per_source(network_clocks, config),
    }
    with task("firmware"):
        texts = verilog.sources(config, network, first) | vivado.project_files(config)
    texts |= vivado.ip_files(config, first.address_map.address_bits)
    (folder / vivado.IP_FOLDER).mkdir()
    image = verilog.image(config, network, first)
    texts |= c_files.files(first, network, build_id, network_clocks, image) | {
        "core.json": json.dumps(summary, indent=2)
    }
    for name, text in texts.items():
        (folder / name).write_text(text)
