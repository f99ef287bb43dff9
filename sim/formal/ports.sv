// The rules on the ports of tridoa_core, or with WRAPPED on the bus side of tridoa_ip.
module proof (
    input aclk, aresetn, sync, s_axis_tvalid, m_axis_tready,
    input [47:0] s_axis_tdata, input [1:0] s_axis_tuser,
    input [15:0] s_axil_awaddr, s_axil_araddr, input [31:0] s_axil_wdata, input [3:0] s_axil_wstrb,
    input s_axil_awvalid, s_axil_wvalid, s_axil_bready, s_axil_arvalid, s_axil_rready
);
    wire irq, s_axis_tready, m_axis_tvalid, m_axis_tlast;
    wire s_axil_awready, s_axil_wready, s_axil_bvalid, s_axil_arready, s_axil_rvalid;
    wire [31:0] m_axis_tdata, s_axil_rdata;
    wire [3:0] m_axis_tkeep;
    wire [1:0] s_axil_bresp, s_axil_rresp;
`ifdef WRAPPED
    tridoa_ip dut (.adc_clk(aclk), .core_clk(aclk), .*);
`else
    tridoa_core dut (.*);
`endif

    always @* input_never_stalls: assert (s_axis_tready);
    reg flushed = 0;  // a flush is the one way to withdraw a beat
    always @(posedge aclk) flushed <= aresetn && (flushed || s_axil_awvalid && s_axil_awaddr == `FLUSH);
    stream_rules stream (
        aclk, !aresetn, flushed, m_axis_tvalid, m_axis_tready, m_axis_tlast, m_axis_tdata, m_axis_tkeep
    );
    lite_rules lite (
        aclk, !aresetn, s_axil_awaddr, s_axil_araddr, s_axil_wdata, s_axil_rdata, s_axil_wstrb,
        s_axil_bresp, s_axil_rresp, s_axil_awvalid, s_axil_awready, s_axil_wvalid, s_axil_wready,
        s_axil_bvalid, s_axil_bready, s_axil_arvalid, s_axil_arready, s_axil_rvalid, s_axil_rready
    );
endmodule
