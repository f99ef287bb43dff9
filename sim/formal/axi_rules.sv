// The rules of AXI4-Stream and AXI4-Lite (Arm IHI 0051 and 0022) for our side of each port.
// What the other side must do is assumed. A reset may come in any clock, or never.

// A sender may not withdraw or change what it has offered.
`define STEADY(valid, ready, payload, width) \
    reg valid``_waiting = 0; \
    reg [width - 1:0] valid``_offer; \
    always @(posedge clock) begin \
        valid``_waiting <= !reset && valid && !ready; \
        valid``_offer <= payload; \
    end \
    wire valid``_steady = reset || !valid``_waiting || (valid && payload == valid``_offer);

module stream_rules (
    input clock, reset, flushed, tvalid, tready, tlast, input [31:0] tdata, input [3:0] tkeep
);
    wire [32:0] beat = {tlast, tdata};
    `STEADY(tvalid, tready, beat, 33)
    reg was_reset = 1;
    always @(posedge clock) was_reset <= reset;
    always @* begin
        stream_steady: assert (tvalid_steady || flushed);
        stream_reset: assert (!(was_reset && tvalid));
        stream_whole_beats: assert (tkeep == 4'hf);
    end
endmodule

module lite_rules #(parameter PATIENCE = 24) (
    input clock, reset,
    input [15:0] awaddr, araddr, input [31:0] wdata, rdata, input [3:0] wstrb,
    input [1:0] bresp, rresp,
    input awvalid, awready, wvalid, wready, bvalid, bready, arvalid, arready, rvalid, rready
);
    wire [35:0] write_beat = {wstrb, wdata};
    wire [33:0] read_beat = {rresp, rdata};
    `STEADY(awvalid, awready, awaddr, 16)
    `STEADY(wvalid, wready, write_beat, 36)
    `STEADY(arvalid, arready, araddr, 16)
    `STEADY(bvalid, bready, bresp, 2)
    `STEADY(rvalid, rready, read_beat, 34)

    reg was_reset = 1, strict = 0;
    reg [1:0] addresses = 0, words = 0, reads = 0;  // taken, and not yet answered
    reg [4:0] write_wait = 0, read_wait = 0;
    always @(posedge clock) begin
        was_reset <= reset;
        addresses <= addresses + (awvalid && awready) - (bvalid && bready);
        words <= words + (wvalid && wready) - (bvalid && bready);
        reads <= reads + (arvalid && arready) - (rvalid && rready);
        write_wait <= !bvalid && (awvalid || addresses) && (wvalid || words) ? write_wait + 1 : 0;
        read_wait <= !rvalid && (arvalid || reads) ? read_wait + 1 : 0;
        if (awvalid && awaddr == `STRICT) strict <= 1;
        if (reset) {addresses, words, reads, write_wait, read_wait, strict} <= 0;
    end

    always @* begin
        assume (awvalid_steady && wvalid_steady && arvalid_steady);
        lite_steady: assert (bvalid_steady && rvalid_steady);
        lite_reset: assert (!(was_reset && (bvalid || rvalid)));
        lite_one_answer: assert (
            (!bvalid || addresses && words) && (!rvalid || reads)
            && addresses < 2 && words < 2 && reads < 2
        );
        lite_prompt: assert (write_wait < PATIENCE && read_wait < PATIENCE);
        lite_no_error: assert (strict || !(bvalid && bresp) && !(rvalid && rresp));
    end
endmodule
