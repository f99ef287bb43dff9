# The clock crossings of tridoa_ip. Written by `tridoa firmware`. Not yet run on Vivado.
# Read it late, after your clocks exist, and scoped to the module. package_ip.tcl arranges both;
# by hand, set PROCESSING_ORDER to LATE and SCOPED_TO_REF to tridoa_ip.
#
# Every register that takes a value from another clock is named *_caught, after its own clock. Each
# such path must be shorter than the shortest period, so that a Gray count is seen a step at a time
# and a word has arrived before its handshake. A false path or a clock group between these clocks
# would override that bound: do not declare one. Paths from a register's own clock, such as its
# enable, keep their set-up and hold checks. Where one clock drives all three ports, none is left.
set clocks [get_clocks -of_objects [get_ports {adc_clk core_clk aclk}]]
set period [get_property -min PERIOD $clocks]
{% for port, domain in {"adc_clk": "adc", "core_clk": "core", "aclk": "sync"}.items() %}

set own [get_property NAME [get_clocks -of_objects [get_ports {{ port }}]]]
set caught [get_cells -hierarchical *_{{ domain }}_caught_reg*]
set_max_delay -quiet -datapath_only -from [filter -quiet $clocks "NAME != $own"] -to $caught $period
{% endfor %}
