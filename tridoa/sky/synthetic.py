"""The synthetic sky: incoherent plane waves, as three co-located antennas and their ADCs see them.

    waves = draw(rng, 1000, axial_ratio=1.0)            # one circular tone in each integration
    waves, noise = random_level(rng, waves, snr_db=15)
    counts = digitise(render(rng, waves, 4096, noise=noise))

Frequencies are in cycles per sample, and amplitudes and noise in ADC counts. A value given for
the waves may be a scalar, one per integration (integrations,), or anything else that broadcasts to
(integrations, sources), such as (1, sources).
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from tridoa.config.instrument import DEFAULT_BAND, Instrument
from tridoa.sky.geometry import Floats, angles_deg, unit_vector

if TYPE_CHECKING:
    from tridoa.sky.patterns.smooth import Pattern

DEFAULT_ADC = Instrument()
FULL_SCALE = DEFAULT_ADC.rails[1]
MIN_NOISE_COUNTS = 2.0  # below this, rounding is no longer negligible beside the noise
CREST = 6.0  # standard deviations of headroom kept for whatever is Gaussian

Complexes = NDArray[np.complex128]


@dataclass(frozen=True)
class Directional:
    """The response of antennas with a pattern, to an ADC whose 0 Hz stands for `first_hz`."""

    pattern: Pattern
    sample_rate_hz: float
    first_hz: float = 0

    def radio_hz(self, frequency_cycles: Floats) -> Floats:
        return self.first_hz + frequency_cycles * self.sample_rate_hz


# voltages = response @ field. None for ideal antennas, a matrix (3, 3), one per integration
# (integrations, 3, 3), a function from frequencies in cycles per sample (...) to (..., 3, 3), or a
# pattern.
Response = NDArray[Any] | Callable[[Floats], Complexes] | Directional | None


@dataclass(frozen=True)
class Waves:
    """Plane waves. Every array is (integrations, sources), and `toward` has x, y, z after that.

    A fully polarised line is a steady tone. Any other wave is Gaussian: a line takes a new
    field in each frame, and a wave with a bandwidth is noise with a flat spectrum.
    """

    toward: Floats  # unit vector to the source
    frequency_cycles: Floats
    amplitude: Floats  # RMS norm of z in E = Re(z exp(jwt)), so the power is amplitude^2 / 2
    axial_ratio: Floats  # minor over major axis, positive for right-hand (IEEE) waves
    polarisation_degree: Floats
    bandwidth_cycles: Floats
    tilt_rad: Floats  # of the major axis, from the local horizontal
    phase_rad: Floats

    def __len__(self) -> int:
        return len(self.toward)

    def __getitem__(self, integrations: slice | NDArray[Any]) -> Waves:
        return Waves(*(getattr(self, field.name)[integrations] for field in fields(self)))

    def scaled(self, gain: Floats) -> Waves:
        """The same waves, with each integration's amplitudes multiplied by its gain."""
        return replace(self, amplitude=self.amplitude * gain[:, None])

    @property
    def circularity(self) -> Floats:
        """Stokes V/I."""
        return self.polarisation_degree * 2 * self.axial_ratio / (1 + self.axial_ratio**2)

    @property
    def steady(self) -> NDArray[np.bool_]:
        """Which waves are tones."""
        steady: NDArray[np.bool_] = (self.polarisation_degree == 1) & (self.bandwidth_cycles == 0)
        return steady

    @property
    def axes(self) -> Floats:
        """Major and minor axes as columns (..., 3, 2); major x minor points along the travel."""
        across = unit_vector(angles_deg(self.toward)[0] + 90, 0)
        down = np.cross(across, self.toward)
        cos, sin = np.cos(self.tilt_rad)[..., None], np.sin(self.tilt_rad)[..., None]
        return np.stack([cos * across + sin * down, cos * down - sin * across], -1)

    @property
    def modes(self) -> Complexes:
        """Fields (..., 3, 2) of the two incoherent, orthogonal polarisations of each wave.

        The first is the whole field z of a tone, and <z z^H> = modes @ modes^H.
        """
        minor = -1j * self.axial_ratio
        one = np.ones_like(minor)
        jones = np.stack([np.stack([one, minor], -1), np.stack([minor, one], -1)], -1)
        share = (1 + self.polarisation_degree[..., None] * [1, -1]) / 2
        scale = self.amplitude * np.exp(1j * self.phase_rad) / np.hypot(1, self.axial_ratio)
        modes: Complexes = self.axes @ jones * (scale[..., None] * np.sqrt(share))[..., None, :]
        return modes


def draw(
    rng: np.random.Generator,
    integrations: int,
    sources: int = 1,
    *,
    toward: ArrayLike | None = None,
    frequency_cycles: ArrayLike | None = None,
    amplitude: ArrayLike = 1000.0,
    axial_ratio: ArrayLike | None = None,
    circularity: ArrayLike | None = None,
    polarisation_degree: ArrayLike = 1.0,
    bandwidth_cycles: ArrayLike = 0.0,
    band_cycles: tuple[float, float] = DEFAULT_BAND,
    min_axial_ratio: float = 0.2,
) -> Waves:
    """Draw whatever the caller leaves open.

    Directions are uniform over the upper hemisphere; `toward` may be (3,), (integrations, 3) or
    (integrations, sources, 3). Each source has its own slice of the band, in rising order, and
    keeps a tenth of it clear on either side of a neighbour. Axial ratios are uniform from
    `min_axial_ratio` to 1, of either hand; `circularity`, that of the polarised part, is another
    way to fix them.
    """
    shape = (integrations, sources)

    def spread(value: ArrayLike, *tail: int) -> Floats:
        array = np.asarray(value, np.float64)
        if array.ndim == 1 + len(tail):
            array = array[:, None]
        return np.broadcast_to(array, (*shape, *tail)).copy()

    # Always drawn, so that fixing one quantity leaves the others as the seed gave them.
    turn, height, place, ratio, hand, tilt, phase = rng.random((7, *shape))
    if toward is None:
        toward = unit_vector(360 * turn, np.degrees(np.arcsin(height)))
    if frequency_cycles is None:
        index = np.arange(sources)
        first, last = index + 0.1 * (index > 0), index + 1 - 0.1 * (index < sources - 1)
        share = (first + place * (last - first)) / sources
        frequency_cycles = band_cycles[0] + share * (band_cycles[1] - band_cycles[0])
    if circularity is not None:
        axial_ratio = np.tan(np.arcsin(circularity) / 2)
    if axial_ratio is None:
        axial_ratio = np.copysign(min_axial_ratio + ratio * (1 - min_axial_ratio), hand - 0.5)
    direction = spread(toward, 3)
    return Waves(
        toward=direction / np.linalg.norm(direction, axis=-1, keepdims=True),
        frequency_cycles=spread(frequency_cycles),
        amplitude=spread(amplitude),
        axial_ratio=spread(axial_ratio),
        polarisation_degree=spread(polarisation_degree),
        bandwidth_cycles=spread(bandwidth_cycles),
        tilt_rad=np.pi * tilt,
        phase_rad=2 * np.pi * phase,
    )


def response_at(
    response: Response, frequency_cycles: Floats, toward: Floats | None = None
) -> Complexes:
    """The response as matrices that broadcast against frequencies (integrations, k)."""
    if isinstance(response, Directional):
        assert toward is not None
        return response.pattern.response(toward, response.radio_hz(frequency_cycles))
    if callable(response):
        return response(frequency_cycles)
    matrix = np.asarray(np.eye(3) if response is None else response, np.complex128)
    return matrix[:, None] if matrix.ndim == 3 else matrix


def power(waves: Waves, response: Response = None) -> Floats:
    """Each wave's power per sample, summed over the three antennas."""
    voltages = response_at(response, waves.frequency_cycles, waves.toward) @ waves.modes
    total: Floats = (np.abs(voltages) ** 2).sum((-2, -1)) / 2
    return total


def noise_for_snr(waves: Waves, snr_db: ArrayLike, response: Response = None) -> Floats:
    """RMS noise per channel (integrations,) that puts the waves of each, together, at this SNR."""
    noise: Floats = np.sqrt(power(waves, response).sum(1) / 3 / 10 ** (np.asarray(snr_db) / 10))
    return noise


def random_level(
    rng: np.random.Generator,
    waves: Waves,
    snr_db: ArrayLike,
    response: Response = None,
    adc: Instrument = DEFAULT_ADC,
) -> tuple[Waves, Floats]:
    """Scale each integration to a level, log-uniform between 2 steps of noise and clipping.

    Returns the scaled waves and their noise. Where the ADC has no room for both limits, the
    level is the highest that does not clip.
    """
    noise = noise_for_snr(waves, snr_db, response)
    voltages = response_at(response, waves.frequency_cycles, waves.toward) @ waves.modes
    channel = np.linalg.norm(voltages, axis=-1)
    steady = waves.steady[..., None]
    variance = (channel**2 / 2 * ~steady).sum(1) + noise[:, None] ** 2
    peak = ((channel * steady).sum(1) + CREST * np.sqrt(variance)).max(-1)
    step = 1 << adc.adc_shift
    highest = (adc.rails[1] - step) / peak
    lowest = np.minimum(MIN_NOISE_COUNTS * step / noise, highest)
    gain = lowest * (highest / lowest) ** rng.random(len(waves))
    return waves.scaled(gain), noise * gain


def background(frequency_cycles: ArrayLike, fall_db: float) -> Floats:
    """Relative amplitude of a power law that falls by `fall_db` across the default band.

    It is 1 at the top of the band, and flat below the bottom.
    """
    low, high = DEFAULT_BAND
    exponent = fall_db / 20 / np.log10(high / low)
    shape: Floats = (high / np.maximum(frequency_cycles, low)) ** exponent
    return shape


def render(
    rng: np.random.Generator,
    waves: Waves,
    frame_length: int,
    average: int = 1,
    *,
    noise: ArrayLike = 0.0,
    fall_db: float = 0.0,
    response: Response = None,
    dtype: DTypeLike = np.float32,
) -> NDArray[np.floating]:
    """Antenna voltages (integrations, average * frame_length, 3), in counts but not yet rounded.

    `noise` is RMS per channel: a scalar, (integrations,) or (integrations, 3). With `fall_db` it
    sets the density at the top of the band, and the `background` rises from there towards the
    bottom.
    """
    samples = _lines(rng, waves, frame_length, average, response, dtype)
    length = samples.shape[1]
    if waves.bandwidth_cycles.any():
        samples += np.fft.irfft(_burst_spectrum(rng, waves, length, response), length, axis=1)
    level = np.asarray(noise, dtype)
    if level.any():
        hiss: NDArray[np.floating] = rng.standard_normal(samples.shape, np.float32)
        if fall_db:
            shape = background(np.fft.rfftfreq(length), fall_db).astype(np.float32)
            hiss = np.fft.irfft(np.fft.rfft(hiss, axis=1) * shape[:, None], length, axis=1)
        hiss *= level.reshape(len(level), 1, -1) if level.ndim else level
        samples += hiss
    return samples


def digitise(samples: NDArray[np.floating], adc: Instrument = DEFAULT_ADC) -> NDArray[np.int16]:
    """Round and clip as the ADC does, and join the integrations into one capture (n, 3)."""
    counts: NDArray[np.floating] = samples.reshape(-1, 3) * 2.0**-adc.adc_shift
    low, high = (rail >> adc.adc_shift for rail in adc.rails)
    np.clip(np.rint(counts, out=counts), low, high, out=counts)
    return counts.astype(np.int16) << adc.adc_shift


def _gaussian(rng: np.random.Generator, *shape: int) -> Complexes:
    """Circular complex Gaussian values of unit power."""
    return (rng.standard_normal((*shape, 2)) / math.sqrt(2)).view(np.complex128)[..., 0]


def _lines(
    rng: np.random.Generator,
    waves: Waves,
    frame_length: int,
    average: int,
    response: Response,
    dtype: DTypeLike,
) -> NDArray[np.floating]:
    """The waves that have no bandwidth."""
    integrations, sources = waves.amplitude.shape
    frequency = waves.frequency_cycles
    modes = response_at(response, frequency, waves.toward) @ waves.modes
    modes *= (waves.bandwidth_cycles == 0)[..., None, None]
    envelope = _gaussian(rng, integrations, average, sources, 2, 1)
    envelope = np.where(waves.steady[:, None, :, None, None], 1, envelope)
    voltage = (modes[:, None] @ envelope)[..., 0]

    # exp(jw(a + b)) = exp(jwa) exp(jwb) turns the sum over waves into one real matrix product.
    step = int(np.gcd(frame_length, 64))
    starts = np.arange(0, average * frame_length, step).reshape(average, -1, 1)
    coarse = 2 * np.pi * frequency[:, None, None] * starts
    fine = np.exp(2j * np.pi * frequency[..., None] * np.arange(step))
    runs = (fine[:, None, ..., None] * voltage[..., None, :]).reshape(
        integrations, average, sources, 3 * step
    )
    left = np.concatenate([np.cos(coarse), -np.sin(coarse)], -1).astype(dtype)
    right = np.concatenate([runs.real, runs.imag], -2).astype(dtype)
    samples: NDArray[np.floating] = (left @ right).reshape(integrations, average * frame_length, 3)
    return samples


def _burst_spectrum(
    rng: np.random.Generator, waves: Waves, length: int, response: Response
) -> NDArray[np.complex64]:
    """The spectrum, over a whole integration, of the waves that have a bandwidth."""
    spectrum = np.zeros((len(waves), length // 2 + 1, 3), np.complex64)
    modes = waves.modes
    for integration, source in np.argwhere(waves.bandwidth_cycles):
        centre = waves.frequency_cycles[integration, source] * length
        width = max(waves.bandwidth_cycles[integration, source] * length, 1)
        edges = np.ceil([centre - width / 2, centre + width / 2 - 1]).astype(int)
        first, last = np.clip(edges, 1, (length - 1) // 2)
        bins = np.arange(first, last + 1)
        field = _gaussian(rng, len(bins), 2) @ modes[integration, source].T
        matrices = response_at(response, bins[None] / length, waves.toward[integration, source])
        if matrices.ndim == 4:
            matrices = matrices[integration if isinstance(response, np.ndarray) else 0]
        voltage = np.einsum("...ij,...j->...i", matrices, field)
        spectrum[integration, first : last + 1] += voltage * (length / 2 / np.sqrt(len(bins)))
    return spectrum
