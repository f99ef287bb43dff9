# Synthesises, places and routes tridoa_core out of context. Written by `tridoa firmware`.
# Tested under tclsh with stand-in commands. Not yet run on Vivado.
#
#   vivado -mode batch -source vivado_build.tcl                  with the open network
#   vivado -mode batch -source vivado_build.tcl -tclargs DIR     with a vendor-built network
#
# DIR is the cosim/network folder that `tridoa cosim --vendor-rtl` writes. The reports and the
# routed checkpoint go to vivado/, beside this script. The exit status is 1 if timing is not met.

set part "{{ part }}"
set script [file normalize [info script]]
set here [file dirname $script]

proc design_files {folder} {
    lsort [glob -directory $folder *.v *.sv *.vh *.dat]
}

proc contents {name} {
    if {![file isfile $name]} { return "" }
    set file [open $name]
    set text [read $file]
    close $file
    return $text
}

if {$argc > 0} {
    set network [file normalize [lindex $argv 0]]
    set tested_in [contents $network/core.json]
    if {$tested_in eq "" || $tested_in ne [contents $here/core.json]} {
        puts stderr "ERROR: $network has not passed in this core; run tridoa cosim --vendor-rtl"
        exit 1
    }
}

file mkdir $here/vivado
cd $here/vivado

# tridoa compares built_from with its design, so that an old report cannot pass for a new one.
file delete -force built_from utilisation.rpt blocks.rpt timing.rpt tridoa_core.dcp
file mkdir built_from
file copy $script $here/tridoa_core.xdc {*}[design_files $here] built_from
if {$argc > 0} {
    file mkdir built_from/network
    file copy {*}[design_files $network] built_from/network
    set sources [list built_from/tridoa_core.v {*}[design_files built_from/network]]
} else {
    set sources [design_files built_from]
}

foreach source $sources {
    switch [file extension $source] {
        .v { read_verilog [list $source] }
        .sv { read_verilog -sv [list $source] }
        .dat { file copy -force $source . ;# ROMs load from the working directory }
    }
}
read_xdc -mode out_of_context built_from/tridoa_core.xdc

# A network from HLS has no ports for loading its weights.
set macros [expr {$argc > 0 ? "-verilog_define TRIDOA_HLS_NETWORK=1" : ""}]
synth_design -top tridoa_core -part $part -mode out_of_context {*}$macros

# Out of context, clock skew is left out of the timing unless the clock has a buffer to come from.
set buffers [get_sites -quiet BUFGCE_X*]
if {[llength $buffers] == 0} { set buffers [get_sites -quiet BUFGCTRL_X*] }
set_property HD.CLK_SRC [lindex $buffers 0] [get_ports aclk]

opt_design
report_utilization -file utilisation.rpt ;# kept if the design is too large to place
place_design
phys_opt_design
route_design

report_utilization -file utilisation.rpt
report_utilization -hierarchical -file blocks.rpt
report_timing_summary -max_paths 10 -file timing.rpt
write_checkpoint -force tridoa_core.dcp

foreach check {setup hold} {
    set slack [get_property SLACK [get_timing_paths -$check -max_paths 1]]
    if {$slack < 0} {
        puts stderr "ERROR: tridoa_core misses timing: $check slack $slack ns"
        exit 1
    }
}
