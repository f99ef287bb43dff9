import re
import tomllib
from pathlib import Path

import pytest

from tridoa.base.errors import TridoaError
from tridoa.cli import main
from tridoa.config import Config
from tridoa.config.file import load, template


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_file_in_the_working_folder_is_the_default(tmp_path):
    assert load(None) == Config()
    (tmp_path / "tridoa.toml").write_bytes(b"\xef\xbb\xbf[Core]\r\nFrame_Length = 256\r\n")
    assert load(None).core.frame_length == 256


def test_paths_start_from_the_file(tmp_path):
    path = tmp_path / "my run" / "settings.toml"
    path.parent.mkdir()
    path.write_text('[instrument]\nantennas = "a.toml"\n[training]\nmodel = "/models/m.keras"')
    config = load(path.relative_to(tmp_path))
    assert config.instrument.antennas == path.parent / "a.toml"
    assert str(config.training.model) == "/models/m.keras"
    assert config.instrument.model_fields_set == {"antennas"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "cannot read"),
        ("[core]\nframes = 1", "unknown key core.frames"),
        ("format = 2", "format"),
        ("[detection]\nthreshold = 1,5", "decimal point"),
        ("[detection]\nevery_bin = True", "lower case"),
        ("[hls]\nbackend = vitis", "double quotes"),
        ("[hls]\nbackend = \u201cvitis\u201d", "straight quotes"),
        ('[instrument]\nantennas = "C:\\data\\a.toml"', "forward slashes"),
        ("x = " + "[" * 5000, "nests too deeply"),
        ("#" * 2**21, "too large"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_faults_are_named(tmp_path, text, cause):
    if text is not None:
        (tmp_path / "c.toml").write_text(text, encoding="utf-8")
    with pytest.raises(TridoaError, match=cause) as error:
        load("c.toml")
    assert "c.toml" in str(error.value)


def test_the_template_lists_every_key_with_its_true_default():
    uncommented = re.sub(r"(?m)^# (\w+ = )", r"\1", template())
    every_key = tomllib.loads(uncommented)
    for name, table in Config().model_dump().items():
        if isinstance(table, dict):
            assert every_key[name].keys() == table.keys()
    for rival in ("model", "start"):  # which exclude each other
        training = {key: value for key, value in every_key["training"].items() if key != rival}
        Config.parse(every_key | {"training": training})
    defaults = re.sub(r"(?m)^.*# an example$", "", uncommented)
    assert Config.parse(tomllib.loads(defaults)) == Config()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_a_path_keeps_its_accents_in_any_encoding(tmp_path, encoding):
    text = '# 20 \u00b0C\n[instrument]\nantennas = "S\u00fcd.toml"\n'
    (tmp_path / "c.toml").write_text(text, encoding)
    assert load(tmp_path / "c.toml").instrument.antennas == tmp_path / "S\u00fcd.toml"


def test_init_never_overwrites(tmp_path, capsys):
    assert main(["init"]) == 0
    assert load(None) == Config()
    (tmp_path / "tridoa.toml").write_text("# mine")
    assert main(["init"]) == 1
    assert "exists" in capsys.readouterr().err
    assert (tmp_path / "tridoa.toml").read_text() == "# mine"


def test_every_key_of_the_first_release_keeps_its_value():
    path = Path(__file__).parents[1] / "fixtures/every_key_0.1.toml"
    loaded, stored = load(path).model_dump(mode="json"), tomllib.loads(path.read_text())
    del stored["format"]
    for table, keys in stored.items():
        for key, value in keys.items():
            expected = str(path.with_name(value)) if key in ("antennas", "model") else value
            assert loaded[table][key] == expected


def test_a_runs_configuration_serves_every_command():
    config = Config().replace(core={"frame_length": 256})
    Path("config.json").write_text(config.model_dump_json())
    assert load("config.json") == config


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("average = 4", r"did you mean average under \[detection\]"),
        ("[instrument]\nsample_rate = 1e6", r"did you mean sample_rate_hz under \[instrument\]"),
        ("[instruments]", r"did you mean \[instrument\]"),
        ("format =\u00a01", "use plain spaces"),
        (r'instrument.antennas = "data\new.toml"', "control character; write paths with forward"),
        ("instrument.patterns = [1, 2, 3]", "instrument.patterns: 1 is not a file's name"),
    ],
)
def test_a_slip_gets_its_remedy(text, hint):
    Path("tridoa.toml").write_text(text, encoding="utf-8")
    with pytest.raises(TridoaError, match=hint):
        load()
