"""A job: all that the processor is told about one source."""

from tridoa.estimator.hermitian import ENTRIES

# The bins beside a source's own three, which show what its neighbours leak into it.
SIDE_OFFSETS = (*range(-9, -1), *range(2, 10))

# The floor is summed from whole cells at these distances from the source's. The outer ones, which
# hold least of the source itself, are taken first.
FLOOR_CELLS = (-6, 6, -5, 5, -4, 4, -3, 3, -2, 2)
FLOOR_RANK = 3  # the cell of this rank, from the quietest, is the lower quartile
MOST_FLOOR_CELLS = 6

POWER_WORDS = ("power_below", "power_centre", "power_above")
FLOAT_WORDS = ("pole_x", "pole_y", "pole_z", "max_sigma_deg")
# In the order in which the core writes them.
JOB_WORDS = (
    *POWER_WORDS,
    *(f"peak_{name}" for name in ENTRIES),
    "bin",
    "average",
    "interpolate",
    *FLOAT_WORDS,
    *(f"side_{name}" for name in ENTRIES),
    "floor_bins",
    *(f"floor_{name}" for name in ENTRIES),
)
LEADING_WORDS = JOB_WORDS.index("side_xx")  # the processor may start once it has these
