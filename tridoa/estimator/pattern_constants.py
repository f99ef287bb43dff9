"""What the core's program, the float reference and training agree on for antennas with a pattern.

docs/antennas.md gives the method.
"""

from math import radians

# For each side: the step a, the null vector's part b, the error and the magnification; and what to
# add to the corrected field's V, Q and U.
FEATURES, SIDE_OUTPUTS = 20, 9
# Networks of release 0.2.0 have one side, and give the degree of polarisation in place of Q and U.
SHAPES = ((FEATURES, SIDE_OUTPUTS), (FEATURES, 2 * SIDE_OUTPUTS), (FEATURES, 8))
# A network with two sides takes its features about this, so the hemisphere only orders them.
TWO_SIDED_POLE = (0.0, 0.0, 1.0)
FEATURE_SCALE = 0.85  # brings every feature within +-1
# Noise alone can make the polarised power exceed the total. It is held to 1 / sqrt of this.
POLARISED_WEIGHT = 0.8
# The leverage V / area is softened by this much area in the result, and more in the features.
SOFTENING, FEATURE_SOFTENING = 8e-4, 0.04
ROOT_OFFSET = 0.02  # keeps the root of the frequency's place from rising vertically at 0
PLACE_MARGIN = 0.002  # a bin at the band's edge may have its centre this far outside

# The outputs after a and b are multiplied by this, so that their weights are no larger than those.
OUTPUT_GAIN = 2
# The processor has no exponential, so two of them, y, stand for powers of 1 + y.
ERROR_UNIT, ERROR_POWER, MAGNIFICATION_POWER = radians(1), 6, 8
MAX_ERROR = radians(2.5)  # RMS. The network expects more where two directions look alike.
SIDE_RATIO = 3  # a side that is ruled out leaves so many times more unexplained than the other
# A second polarisation with less than this share of the power decides no side: a platform that
# turns gives a polarised wave such a one.
SECOND_MODE = 0.02
NULL_SIGMAS = 4  # how far the network's null vector may be off, in units of its error
