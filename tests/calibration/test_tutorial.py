"""The ground station's walk-through, in a narrow band and with the search for the network."""

import re
import shlex
from pathlib import Path

import numpy as np

from tridoa import examples
from tridoa.cli import main

PAGE = (Path(__file__).parents[2] / "docs/tutorial-ground-station.md").read_text()


def test_the_walk_through_ends_at_the_beacons_bearing(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    example = examples.FOLDERS["tripole"]
    Path("tripole.nec").write_text((example / "tripole.nec").read_text().replace("GN 2", "GN 0"))
    Path("tridoa.toml").write_text(
        (example / "tridoa.toml").read_text() + "band_hz = [6e6, 14e6]\n"
    )
    Path("truth.toml").write_text(*re.findall(r"(?s)```toml\n(.*?)```", PAGE))
    for line in re.findall(r"(?m)^\$ (.*)", PAGE):
        program, command, *words = shlex.split(re.sub(r"--build \w+", "--engine search", line))
        if program == "echo":
            Path(words[-1]).write_text(Path(words[-1]).read_text() + command)
        elif command not in ("firmware", "export"):  # tests/training has the retraining
            assert main([command, *words]) == 0
    printed = "".join(capsys.readouterr())
    assert re.findall(r"rows: 100, valid: (\d+)", printed) == ["0", "100"]
    emitter = np.genfromtxt("emitters.csv", delimiter=",", names=True)
    np.testing.assert_allclose([emitter["bearing_deg"], emitter["elevation_deg"]], [20, 35], 0, 0.2)
