"""The whole integer front end against the float reference's."""

import numpy as np
import pytest

from tridoa.config import Config
from tridoa.estimator.reference.spectra import Spectra
from tridoa.firmware.formats import power_bits, power_fraction
from tridoa.firmware.spectrum.integer import IntegerSpectra
from tridoa.results.flags import Flag


def both(samples, length, average=1, marks=None, **instrument):
    """Each one's matrices in counts squared, and its faults."""
    config = Config().replace(core={"frame_length": length}, instrument=instrument)
    samples = samples.astype(np.int16)
    samples.flags.writeable = False
    (mantissa, exponent, faults), floats = (
        [np.concatenate(each) for each in zip(*kind.integrations(samples, marks), strict=True)]
        for kind in (IntegerSpectra(config, average), Spectra(config, average))
    )
    scale = 4.0 ** (exponent + config.instrument.adc_shift) / 2 ** power_fraction(length)
    return (mantissa * scale[:, None], faults), floats


@pytest.mark.parametrize(
    ("length", "average"), [*((2**n, 3) for n in range(8, 14)), (2**17, 1), (2**18, 5)]
)
def test_every_entry_of_every_bin_agrees(length, average):
    samples = np.random.default_rng(1).normal(0, 1000, (2 * average * length, 3))
    (got, faults), (exact, float_faults) = both(samples, length, average)
    assert got.shape == exact.shape == (2, 9, length // 2)
    assert np.abs(got - exact).max() < 2e-3 * exact[:, :3].sum(1).mean()
    assert not got[..., 0].any() and not faults.any() and not float_faults.any()


@pytest.mark.parametrize(("bits", "shift"), [(8, 0), (8, 8), (12, 0), (12, 4), (14, 0), (16, 0)])
def test_each_adc_clips_at_its_own_rails_and_keeps_its_scale(bits, shift):
    top, step = 2 ** (bits - 1) << shift, 1 << shift
    steps = np.rint(np.random.default_rng(1).normal(0, 20, (4, 256, 3)))
    frames = steps * step
    frames[:, 99] = np.c_[[top - 2 * step, top - step, step - top, -top]]
    (got, faults), (exact, float_faults) = both(
        frames.reshape(-1, 3), 256, adc_bits=bits, adc_shift=shift
    )
    assert list(faults) == list(float_faults) == [0, Flag.CLIPPED, 0, Flag.CLIPPED]
    assert got[:, :3].sum() == pytest.approx(exact[:, :3].sum(), rel=2e-3)


def test_each_fault_marks_its_own_record():
    frames = np.random.default_rng(1).normal(0, 300, (5, 2, 256, 3))
    frames[1, 1, :, 2] = 17  # stuck for one frame
    frames[2, :, :, 0] /= 10  # nearly silent
    marks = np.zeros(frames.shape[:-1], np.uint8)
    marks[3, 1, -1] = Flag.GAP
    for _, faults in both(frames.reshape(-1, 3), 256, 2, marks.ravel()):
        assert list(faults) == [0, Flag.DEAD, Flag.DEAD, Flag.GAP, 0]


def test_the_most_power_that_there_can_be_fits_power_bits():
    square = np.tile([[8191], [8191], [-8192], [-8192]], (64 * 1024, 3))
    (got, _), _ = both(square, 256, 1024)
    assert 1 / 16 < got[0, :3].sum() * 2 ** (power_fraction(256) - power_bits(256, 14)) < 1
