"""What every testbench of the whole core is built from."""
