"""The flags that say why a row is not valid."""

from __future__ import annotations

import enum


class Flag(enum.IntFlag):
    """Why a row is not valid."""

    CLIPPED = 1
    GAP = 2
    DEAD = 4
    LINEAR = 8
    MIXED = 16
    UNCERTAIN = 32
    PRODUCT = 64
    AMBIGUOUS = 128
    FAULT = 256
    PLATFORM = 512
    ATTITUDE = 1024


REASONS = {
    Flag.CLIPPED: "a sample of the integration reached an ADC rail, or came marked as over range",
    Flag.GAP: "a sample of the integration came marked as missing",
    Flag.DEAD: "a channel stood still for a frame, or lies far below the others in most bins",
    Flag.LINEAR: "the field spans no plane above the noise: linear polarisation, or no source",
    Flag.MIXED: "more than one source shares these bins",
    Flag.UNCERTAIN: "sigma_deg and systematic_deg together are over the limit",
    Flag.PRODUCT: "a weak line lies where two strong ones would mix in the receiver; or, in "
    "complex baseband, at the centre or at a strong line's I/Q image",
    Flag.AMBIGUOUS: "these antennas give much the same voltages from a direction that is not given",
    Flag.FAULT: "the core has found a fault in itself",
    Flag.PLATFORM: "the line is the platform's own",
    Flag.ATTITUDE: "the platform's attitude is not known at this time",
}
FLAG_BITS = {str(flag.name).lower(): int(flag) for flag in Flag}
