"""Whether a file's own samples contradict the default layout, such as three channels of int16.

A wrong layout still shows lines, with directions that mean nothing. These checks only refuse:
no layout is ever guessed.
"""

from __future__ import annotations

from functools import cache

import numpy as np

from tridoa.base.errors import TridoaError
from tridoa.captures.arrays import Stored
from tridoa.captures.recording import Values

COUNTS = (2, 3, 4, 5, 6, 8)  # of channels, each of which divides a segment
SEGMENT, SEGMENTS, MIN_SEGMENTS = 3840, 64, 8
FALSE_ALARM = 1e-9  # for each bin
MIRRORED = 0.95  # of the lines' power: in six channels, every line has a copy at an odd sixth
WIDER_BITS = 2.5  # by which the entropy of a byte may depend on its place, in int16


def check_int16(stream: Stored) -> None:
    """Refuse words (n,) that are halves of wider values, pairs of bytes, swapped or unsigned."""
    segments = _segments(stream)
    if segments is None:
        return
    words = segments.astype("<i2")
    octets = words.view(np.uint8).reshape(-1, 8)
    shares = np.array([np.bincount(place, minlength=256) for place in octets.T]) / len(octets)
    entropy = -(shares * np.log2(shares.clip(1e-12))).sum(1).reshape(4, 2)
    distinct = np.flatnonzero(np.bincount(words.view("<u2").ravel())).astype("<u2")
    low, high = distinct.view(np.int8).reshape(-1, 2).T
    fills_low_bits = (
        len(set((distinct & 3).tolist())) == 4
    )  # unlike a narrow ADC shifted to the top
    likely = None
    is_noisy = entropy.max() > 7 and (abs(words.astype(int)) < 32767).mean() > 0.95
    if _are_floats(words) or (is_noisy and np.ptp(entropy, axis=0).max() > WIDER_BITS):
        likely = "float32, float64 or int32, or 4 channels"
    elif _floor(words.view("<u2")) < _floor(words) / 4:
        likely = "uint16"
    elif fills_low_bits and _floor(words.byteswap()) < _floor(words) / 4:
        likely = "big-endian ('>i2')"
    elif fills_low_bits and high.std() > 4 and len(low) > 1000:
        for kind, values in (("int8", low), ("uint8", low.view(np.uint8))):
            likely = kind if values.std() < 50 else likely  # an even spread gives 74
    if likely:
        raise TridoaError(
            f"its samples look like {likely}, not little-endian int16; "
            "state the layout with --raw-type and --raw-channels"
        )


def check_three_channels(stream: Stored) -> None:
    """Refuse values (n, 1), or (n, I and Q), that interleave another number of channels.

    Interleaving C channels repeats each signal at steps of 1 / C in the stream's spectrum, and
    the copies are coherent with each other.
    """
    segments = _segments(stream)
    if segments is None:
        return
    values = np.nan_to_num(segments.astype(np.float64), posinf=0, neginf=0).clip(-1e30, 1e30)
    values = values[..., 0] + (1j * values[..., 1] if values.shape[-1] == 2 else 0)
    scores, has_line, _ = _coherence(values, 12)
    # Six channels repeat at a third too, and so does any tone locked to the rate at a sixth.
    unlocked, _, mirrored = _coherence(values, 120)
    # Lines that add up to half the rate, as some of a comb's do, are each other's copies as well.
    is_six = unlocked[6] > 0.01 and mirrored > MIRRORED
    scores[2], scores[6] = unlocked[2], 4 * unlocked[6] if is_six else 0
    likely = max((4, 5, 6, 8, 2), key=lambda count: scores[count] * (1 + 0.3 * (count != 2)))
    if scores[likely] > 1.5 * scores[3] and scores[likely] > 1e-3:
        hint = ", or I and Q (see --centre-frequency)" * (likely % 2 == 0 and stream.shape[1] == 1)
        found = f"{likely} channels{hint}"
    elif has_line and not scores[3]:
        found = "one channel, or channels one after another"
    else:
        return
    raise TridoaError(
        f"its samples look like {found}, not 3 interleaved channels; "
        "if it has no header anywhere, state their number with --raw-channels"
    )


def check_side_by_side(values: Values) -> None:
    """Refuse values (n, 6) that hold I, I, I, Q, Q, Q: an I and its Q are equal and orthogonal."""
    values = values[(abs(values) < 1e20).all(1)].astype(np.float64)
    values -= values.sum(0) / max(len(values), 1)
    power = (values**2).sum()
    beside, apart = (
        abs(((i + 1j * q) ** 2).sum(0)).sum()
        for i, q in ((values[:, ::2], values[:, 1::2]), np.split(values, 2, axis=1))
    )
    if len(values) > 200 and beside > 4 * apart + 3 * power / len(values) ** 0.5:
        raise TridoaError(
            "its six columns look like I, I, I, Q, Q, Q; put each Q beside its I, or name them"
        )


def check_offset_binary(values: Values) -> None:
    """Refuse unsigned codes (n, 3) that are two's complement, and so leap across their range."""
    if len(values) < 256 or not 0 <= values.min() < values.max() < 2**32:
        return
    codes, span = values.T.astype(np.int64), 1 << int(values.max()).bit_length()
    is_cut = np.isin(codes, (0, span - 1)).mean() > 0.3  # which would pass for 0 and -1
    if not is_cut and _floor((codes + span // 2) % span) < _floor(codes) / 10:
        raise TridoaError(
            f"its samples look like signed {span.bit_length() - 1}-bit values that were saved as "
            "unsigned; save them as signed"
        )


def _coherence(segments: Values, period: int) -> tuple[dict[int, float], bool, float]:
    """The share of the power that is coherent at each step, whether there is a steady line, and
    the share of the coherent power that has a copy at an odd sixth.

    Whatever repeats with `period` is left out, since it would fit several layouts.
    """

    def without(period: int) -> Values:
        rounds = segments.reshape(len(segments), -1, period)
        return np.reshape(rounds - rounds.mean(1, keepdims=True), segments.shape)

    length = segments.shape[1]
    spectra = np.fft.fft(without(period) * np.hanning(length))
    # A glitch would be coherent at every step, so each segment counts alike.
    spectra /= without(6).std(1, keepdims=True).clip(1e-30) * length * (3 / 8) ** 0.5
    each = spectra.real**2 + spectra.imag**2
    power, least = each.mean(0), 1 - FALSE_ALARM ** (1 / (len(spectra) - 1))

    by_bin = np.ascontiguousarray(spectra.T)

    @cache
    def coherent(step: int) -> Values:
        sums = np.vecdot(by_bin[-step:], by_bin[:step]), np.vecdot(by_bin[:-step], by_bin[step:])
        cross = abs(np.concatenate(sums)) / len(spectra)
        return np.where(cross**2 > least * power * np.roll(power, step), cross, 0)

    scores = {count: float(coherent(length // count).sum()) for count in COUNTS}
    copies = np.array([coherent(sixths * length // 6) > 0 for sixths in range(1, 6)])
    mirrored = power[copies[::2].any(0)].sum() / max(power[copies.any(0)].sum(), 1e-30)
    line = _median(each[:, power.argmax()])  # one that comes and goes might hide its copies
    return scores, bool(line > max(power.max() / 2, 100 * _median(power), 1e-3)), mirrored


def _segments(stream: Stored) -> Values | None:
    """Runs from all through the stream, each starting at the same channel whatever the layout."""
    total = stream.shape[0]
    length = min(SEGMENT, total // MIN_SEGMENTS // 120 * 120)
    if not length:
        return None
    places = np.linspace(0, total // length - 1, min(SEGMENTS, total // length)).astype(int)
    return np.array([stream.part(slice(n * length, (n + 1) * length)) for n in places.tolist()])


def _are_floats(words: Values) -> bool:
    """Whether, as floating point, nearly all have sizes that lie together and could be volts."""
    for kind in ("<f4", "<f8"):
        sizes = abs(words.reshape(-1).view(kind))
        sizes = np.sort(sizes[np.isfinite(sizes) & (sizes != 0)])
        if len(sizes) > words.nbytes / sizes.itemsize / 2:
            small, large = sizes[len(sizes) // 20], sizes[-len(sizes) // 20]
            if 1e-12 < large < 1e6 and 1.5 * small < large < 1e4 * float(small):
                return True
    return False


def _floor(words: Values) -> float:
    """The noise between the lines, which the right reading of the bytes makes lowest."""
    values = words[:8] - words[:8].mean(1, keepdims=True)
    return _median(abs(np.fft.rfft(values * np.hanning(words.shape[1]))) ** 2)


def _median(values: Values) -> float:
    """NumPy's imports np.ma, which takes longer than these checks."""
    ranked = np.sort(values, None)
    return float(ranked[(len(ranked) - 1) // 2] + ranked[len(ranked) // 2]) / 2
