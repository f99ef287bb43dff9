// Plays samples.hex round and round into tridoa_core, and keeps every beat that it sends.
module upset_bench (
    input [31:0] stop,  // clocks run, in no time, until `clock` is this
    input saving,  // writes the beats so far to beats.hex
    input paused,  // no samples go in
    input asked, writing,  // each change of `asked` makes an access, and runs clocks until it ends
    input [23:0] address, input [31:0] word, output reg [31:0] answer,
    output reg [31:0] clock = 0,
    output reg [31:0] alarm = 0  // the clock at which the core first showed a fault
);
    reg [47:0] samples [`SAMPLES];
    reg [31:0] beats [`BEATS], count = 0, fed = 0;
    initial $readmemh("samples.hex", samples);
    always @(posedge saving) $writememh("beats.hex", beats, 0, count);

    reg aclk = 0, taken = 0, answered = 0;
    always @(stop, asked, aclk) if (aclk || clock < stop || asked != answered) aclk <= !aclk;

    wire [31:0] beat, rdata;
    wire sending, awready, arready, bvalid, rvalid;
    wire offered = asked != taken, feeding = !paused && clock != 0;
    tridoa_core core (
        .aclk, .aresetn(clock != 0), .sync(1'b0),
        .s_axis_tdata(samples[fed]), .s_axis_tuser(2'b0), .s_axis_tvalid(feeding),
        .m_axis_tdata(beat), .m_axis_tvalid(sending), .m_axis_tready(1'b1),
        .s_axil_awaddr(address), .s_axil_awvalid(offered && writing), .s_axil_awready(awready),
        .s_axil_wdata(word), .s_axil_wstrb(4'hf), .s_axil_wvalid(offered && writing),
        .s_axil_araddr(address), .s_axil_arvalid(offered && !writing), .s_axil_arready(arready),
        .s_axil_bvalid(bvalid), .s_axil_bready(1'b1),
        .s_axil_rdata(rdata), .s_axil_rvalid(rvalid), .s_axil_rready(1'b1)
    );

    always @(posedge aclk) begin
        clock <= clock + 1;
        if (feeding) fed <= fed == `SAMPLES - 1 ? 0 : fed + 1;
        if (awready || arready) taken <= asked;
        if (bvalid || rvalid) {answered, answer} <= {taken, rdata};
        if (sending && count < `BEATS - 1) {beats[count], count} <= {beat, count + 32'd1};
        if (alarm == 0 && core.probe_faults != 0) alarm <= clock;
    end
endmodule
