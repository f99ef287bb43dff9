import numpy as np
import pytest

from tridoa import Config, examples
from tridoa.firmware.boards import sources, tones
from tridoa.network import trained


@pytest.mark.parametrize(
    ("instrument", "count"),
    [
        ({"sample_rate_hz": 10e6}, 4),
        ({"sample_rate_hz": 10e6, "offset_hz": 28e6}, 2),
        ({"sample_rate_hz": 200e6}, 1),
    ],
)
def test_a_pattern_passes_the_tones_in_its_band_at_any_rate(instrument, count):
    networks = trained.of_run(examples.FOLDERS["spacecraft"])
    config = networks.configured(Config().replace(instrument=instrument))
    spectrum = abs(np.fft.rfft(tones.period(config), axis=0)).max(1)
    heard = np.flatnonzero(spectrum > spectrum.max() / 30)
    assert len(heard) == count and set(heard) <= {tone.cycles for tone in tones.TONES}
    assert len(sources.BoardCore(config, networks.network).first.calibration) <= 16
