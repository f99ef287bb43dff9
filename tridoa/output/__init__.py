"""Files of rows and of emitters: CSV, netCDF and CDF."""
