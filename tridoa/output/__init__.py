"""Files of rows and of emitters: CSV, netCDF and CDF."""

from collections.abc import Callable

from tridoa.results.columns import Block

Write = Callable[[Block], None]  # adds lines to a table
