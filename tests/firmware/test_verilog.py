"""The form of the generated Verilog, and the identifier that follows it."""

import ast
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from tridoa.base import toolchain
from tridoa.config import Config
from tridoa.firmware import verilog
from tridoa.firmware.hdl.writer.units import UNNAMED
from tridoa.firmware.network import module as network_rtl
from tridoa.network.trained import shipped

ROOT = Path(__file__).parents[2]
SMALL = Config().replace(core={"frame_length": 256})


def generated(config):
    network = shipped().network
    return verilog.sources(config, network, verilog.first_settings(config, network))


@pytest.fixture(scope="module", params=["default", "unrolled network"])
def sources(request):
    if request.param == "default":
        return generated(Config())
    return network_rtl.sources(shipped().network, Config().replace(hls={"strategy": "latency"}).hls)


@pytest.fixture
def text(sources):
    return "\n".join(sources.values())


def test_registers_and_ports_have_names(text):
    nameless = re.compile(rf"({UNNAMED}|register|signal|constant|port)(_q|_now|_?\d+)*$")
    registers = re.findall(r"\breg +(?:\[\d+:0\] )?(\S+) =", text)
    ports = re.findall(r"^  (?:input|output) +\w+ +(?:\[\d+:0\] )?(\w+)", text, re.MULTILINE)
    assert len(registers) > 10 and len(ports) > 10
    assert len(list(filter(nameless.match, registers))) <= 0.05 * len(registers)
    assert not list(filter(nameless.match, ports))
    assert not re.search(r"\\|\$(?!signed)", re.sub("//.*", "", text))


def test_each_module_says_what_it_does_and_where_it_comes_from(text):
    headings = re.findall(r"^((?://.*\n)*)module (\w+)", text, re.MULTILINE)
    assert headings
    for heading, module in headings:
        made = re.search(r"^// \S.*\n(?://.*\n)*// Made by (\w+) in (\S+)\.\n$", heading, re.M)
        assert made, f"the block that makes {module} needs a docstring"
        assert f"class {made[1]}" in (ROOT / made[2]).read_text()
    assert str(ROOT) not in text and sys.prefix not in text


def test_equal_words_of_a_ram_are_set_by_one_loop(text):
    assert not re.search(r"(\w+\[\d+\] = \d+'h0;\s+){8}", text)
    assert len(re.findall(r"\bfor \(.*\s+\S+ = \d+'[bd]0;", text)) <= 4 * text.count(" [0:")


def test_a_ram_has_a_process_for_each_of_a_block_ram_s_two_ports():
    """Vivado copies a RAM that seems to have more."""
    text = generated(Config())["tridoa_core.v"]
    rams = re.findall(r"(\w+) \[0:\d+\];\n(.*?)\n\n", text, re.DOTALL)
    assert len(rams) > 20
    assert [name for name, body in rams if body.count("always") > 2] == []
    no_change = r"if \(\w+\) (sums\[\w+\]) <= \w+;\s+else \w+ <= \1;"
    assert re.search(no_change, dict(rams)["sums"])


def test_no_signal_can_take_its_neighbour_s_name():
    """In `a, b = Signal(), c`, Amaranth names the signal `b`."""
    for path in (ROOT / "firmware").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Assign) and isinstance(node.value, ast.Tuple):
                calls = [each for each in node.value.elts if isinstance(each, ast.Call)]
                if calls and isinstance(node.value.elts[-1], ast.Name | ast.Attribute):
                    maker = ast.unparse(calls[-1].func)
                    named = re.search(r"\b(Signal|stage|delay|delay_strobe|strobe|read)\b", maker)
                    assert not named, f"{path.name}:{node.lineno}"


def test_verilator_has_no_warning(sources, tmp_path):
    for name, text in sources.items():
        (tmp_path / name).write_text(text)
    command = [toolchain.tool("verilator"), "--lint-only", *sources]
    done = subprocess.run(
        command, cwd=tmp_path, env=toolchain.environment(), capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")


def test_the_identifier_follows_the_design_and_not_its_comments(tmp_path):
    """Each edit is made in a copy of the source, with the same cache, as a developer would."""
    skipped = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(ROOT / "tridoa", tmp_path / "tridoa", ignore=skipped)
    for name in ("training", "hls", "firmware", "sim"):
        shutil.copytree(ROOT / name, package / name, ignore=skipped)

    def identifier_after(file, old, new):
        source = (package / file).read_text()
        assert old in source
        (package / file).write_text(source.replace(old, new, 1))
        script = (
            "from tridoa.config import Config; from tridoa.firmware import verilog as v;"
            "from tridoa.network.trained import shipped; n = shipped().network;"
            "c = Config().replace(core={'frame_length': 256});"
            "print(v.build_id(c, n, v.first_settings(c, n)))"
        )
        return int(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path))

    network = shipped().network
    identifier = verilog.build_id(SMALL, network, verilog.first_settings(SMALL, network))
    assert f"{identifier:08x}" in generated(SMALL)["tridoa_core.v"]
    heading = 'class CoreTop(Block):\n    """'
    assert identifier_after("firmware/core.py", heading, f"# A note.\n{heading}New. ") == identifier
    width = "adc_bits: int = Field(default="
    assert identifier_after("config/instrument.py", f"{width}14", f"{width}13") != identifier


def test_the_design_is_the_same_whatever_tables_the_core_starts_with():
    network = shipped().network
    first = verilog.first_settings(SMALL, network)
    other = replace(first, calibration=first.calibration * 2, masked=~first.masked)
    ours, theirs = (verilog.identifiers(SMALL, network, each) for each in (first, other))
    assert ours["build_id"] != theirs["build_id"] and ours["design_id"] == theirs["design_id"]
