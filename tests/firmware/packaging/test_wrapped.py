"""The wrapper and the C driver, against the simulated RTL."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tridoa import Settings, TridoaError
from tridoa.cli import main
from tridoa.config.file import load
from tridoa.estimator import bands
from tridoa.firmware.packaging import c_files
from tridoa.sim.harness import runner
from tridoa.sky.antennas import Antennas

STRICT = ["-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror", "-pedantic"]
MISUSE = r"""
#include "tridoa_driver.h"
int spoil_the_pole(const tridoa_device *device) {
    tridoa_settings settings;
    tridoa_get_settings(device, &settings);
    settings.threshold = TRIDOA_MAX_THRESHOLD;
    settings.pole[1] = __builtin_nanf("");
    return tridoa_configure(device, &settings);
}
int least_average(const tridoa_device *device, uint32_t every_bin) {
    tridoa_settings settings;
    tridoa_get_settings(device, &settings);
    settings.average = 0;
    settings.every_bin = every_bin;
    return tridoa_configure(device, &settings);
}
int spoil_a_band(const tridoa_device *device) {
    static tridoa_band band;
    band.words[TRIDOA_BAND_SKEW_BIAS] = __builtin_inff();
    return tridoa_calibrate(device, &band, 1);
}
"""
# What the walk-through leaves to its reader. Its tridoa_attach becomes `attach`.
READERS_PART = r"""
#include "tridoa_driver.h"
int used;
void attach(tridoa_device *device, volatile void *bench) { *device = *(tridoa_device *)bench; }
void dma_reset_and_arm(void) {}
void cache_invalidate(const void *bytes, size_t size) { (void)bytes, (void)size; }
void use(const tridoa_source *source) { used += source->valid; }
"""
CONFIG = """
core = {frame_length = 256, max_sources = 1}
instrument = {hemisphere = [0.3, 0, -1], band_hz = [1e6, 35e6]}
detection = {average = 3, threshold = 1.5, mask_hz = [[0, 2e6], [6e6, 7e6]]}
"""


def test_the_wrapper_at_unrelated_clocks_and_the_driver_on_its_bus(
    config, firmware, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    skew = np.random.default_rng(1).normal(0, 0.1, (3, 3, 3, 2)).view(complex)[..., 0]
    Path("antennas.toml").write_text(Antennas(np.array([9e6, 20e6]), np.eye(3) + skew).to_toml())
    Path("tridoa.toml").write_text(CONFIG)
    Path("misuse.c").write_text(MISUSE + READERS_PART)
    page = (Path(__file__).parents[3] / "docs/tutorial-core.md").read_text()
    example = "".join(re.findall(r"(?s)```c\n(.*?)```", page))
    Path("page.c").write_text("#define tridoa_attach attach\n" + example)
    assert main(["export", "antennas.toml", "--output", "setup.c"]) == 0
    # With no C library at all, any call to one would fail to link.
    alone = [
        "-std=c99",
        "-Os",
        "-ffreestanding",
        "-fno-stack-protector",
        "-nostdlib",
        "-Wl,-z,defs",
    ]
    sources = ["setup.c", "misuse.c", "page.c", *firmware.glob("*.c")]
    command = ["gcc", *STRICT, *alone, "-shared", "-fPIC", f"-I{firmware}", "-o", "driver.so"]
    subprocess.run([*command, *sources], check=True)

    texts = {path.name: path.read_text() for path in sorted(firmware.rglob("*.v"))}
    exported = load().replace(instrument={"antennas": tmp_path / "antennas.toml"})
    environment = {"BUILT": config.model_dump_json(), "EXPORTED": exported.model_dump_json()}
    monkeypatch.syspath_prepend(Path(__file__).parent)
    cases = runner.build("tridoa_ip", texts, optimise=False).run(
        "wrapped_bench", tmp_path / "run", environment=environment | {"DRIVER": "../driver.so"}
    )
    assert [case.failure for case in cases] == [None] * 6


def test_the_header_serves_c_and_cpp_and_the_first_releases_names(firmware, tmp_path):
    (tmp_path / "main.cpp").write_text(r"""
        #include <cstdio>
        #include "tridoa_driver.h"
        int main() {
            uint32_t bus[2] = {TRIDOA_THIS_BUILD, TRIDOA_FRAME_LENGTH}, status = 0x80040000u;
            tridoa_device device;
            tridoa_attach(&device, bus);
            printf("%d ", tridoa_identify(&device));
            bus[0]++;
            printf("%d ", tridoa_identify(&device));
            bus[1] = ~0u;
            printf("%d %zu %u %u %u %u %u %u %g", tridoa_identify(&device), sizeof(tridoa_record),
                   TRIDOA_STATUS_VALID(status), TRIDOA_STATUS_AVERAGE(status), TRIDOA_REG_COMMIT,
                   TRIDOA_TABLE_BINS(1, 2), TRIDOA_TABLE_CALIBRATION(1, 2), TRIDOA_BIN_OF(10e6),
                   TRIDOA_SAMPLE_RATE_HZ);
        }
    """)
    sources = ["main.cpp", "-x", "c", firmware / "tridoa_driver.c"]
    subprocess.run(["g++", *STRICT, f"-I{firmware}", *sources], cwd=tmp_path, check=True)
    printed = subprocess.check_output([tmp_path / "a.out"]).split()
    assert list(map(float, printed)) == [0, -2, -1, 88, 1, 1024, 0x20, 0xC008, 0x6200, 32, 80e6]


def test_a_setup_for_another_core_does_not_compile(config, firmware):
    other = c_files.setup(Settings.of(config.replace(core={"frame_length": 512})))
    command = ["gcc", "-fsyntax-only", f"-I{firmware}", "-x", "c", "-"]
    done = subprocess.run(command, input=other, text=True, capture_output=True)
    assert done.returncode and "made for another core" in done.stderr


@pytest.mark.parametrize("name", ["a b", "x; int y", "1st", "", "x\n"])
def test_a_name_that_is_not_one_is_refused(config, name):
    with pytest.raises(TridoaError, match="cannot be a name in C"):
        c_files.setup(Settings.of(config), name)


def test_a_background_is_exported_only_at_the_cores_rate(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("tridoa.toml").write_text(CONFIG)
    np.save("quiet.npy", np.random.default_rng(0).normal(0, 30, (2**14, 3)).astype(np.int16))
    command = ["export", "--background", "quiet.npy", "--output", "setup.c", "--sample-rate"]
    assert main([*command, "125e6"]) == 1
    assert "Hz, not 8e+07" in capsys.readouterr().err
    assert main([*command, "80e6"]) == 0
    floats = re.findall(r"(\S+)f,", Path("setup.c").read_text())
    band = dict(zip(bands.WORDS, map(float, floats), strict=False))
    power = band["background"] + 8 * band["background_slope"]
    assert power == pytest.approx(30**2 / 256, rel=0.5) and band["background_error"] > 0
