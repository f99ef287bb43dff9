"""The engines' names, apart from the engines so that `--help` need not load those."""

CLASSICAL_ENGINES = ("svd", "pseudo-vector", "inversion", "music", "mpm", "sam")
FLOAT_ENGINES = ("float", "search", *CLASSICAL_ENGINES)  # which take fractions of a count
HOST_ENGINES = ("fixed", "float", "hls", "rtl", "search", *CLASSICAL_ENGINES)
ENGINES = (*HOST_ENGINES, "board")
