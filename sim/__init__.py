"""cocotb benches: the RTL against its models and against the float reference."""
