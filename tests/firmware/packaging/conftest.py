import pytest

from tridoa import Config
from tridoa.firmware import generate
from tridoa.network import trained


@pytest.fixture(scope="session")
def config():
    return Config().replace(core={"frame_length": 256, "max_sources": 1})


@pytest.fixture(scope="session")
def firmware(config, tmp_path_factory):
    """What `tridoa firmware` writes for a small core."""
    hls, folder = (tmp_path_factory.mktemp(name) for name in ("hls", "firmware"))
    trained.of_run(None).network.save(hls / "network.json")
    generate.build(config, hls, folder)
    return folder
