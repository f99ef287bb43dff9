"""Radio direction finding with three co-located antennas, on a small FPGA."""
