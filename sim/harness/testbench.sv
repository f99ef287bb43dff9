// Moves bulk data between files and tridoa_core, so that Python need not wake at every clock.
// cocotb drives aclk, the reset and the AXI ports directly, and does all checking of values.
module tridoa_bench (
    input aclk, aresetn,
    input [47:0] s_axis_tdata, input [1:0] s_axis_tuser, input s_axis_tvalid, output s_axis_tready,
    output [31:0] m_axis_tdata, output m_axis_tlast, m_axis_tvalid, input m_axis_tready,
    output [3:0] m_axis_tkeep, input sync, output irq,
    input [23:0] s_axil_awaddr, input s_axil_awvalid, output s_axil_awready,
    input [31:0] s_axil_wdata, input [3:0] s_axil_wstrb, input s_axil_wvalid, output s_axil_wready,
    output [1:0] s_axil_bresp, output s_axil_bvalid, input s_axil_bready,
    input [23:0] s_axil_araddr, input s_axil_arvalid, output s_axil_arready,
    output [31:0] s_axil_rdata, output [1:0] s_axil_rresp, output s_axil_rvalid,
    input s_axil_rready,

    input playing,  // while high, stimulus.bin and stalls.bin are played and events.txt is written
    input writing,  // the stimulus is AXI4-Lite writes, as {address [55:32], data}, and not samples
    output reg fed = 0,
    output reg [63:0] clock = 0,
    input hurry,  // add clocks between aclk's, in no time and so unseen by cocotb, until `due`
    input [63:0] alarm,  // the clock that is due; if 0, the one after the last sample
    output reg due = 0,
    output reg stuck = 0,  // a handshake has waited far too long
    input probing,  // log every block's output too,
    input [31:0] probe_from,  // from this sample on
    input [63:0] waves_from, waves_until,  // the clocks for waves.vcd
    input [15:0] fault  // a port of the core in a fault campaign
);
    localparam BURST = 4000, PATIENCE = 20000, BUFFERED = 1024;

    // A stimulus word is {idle clocks after it [63:52], sync, marked for the log, tuser, tdata}.
    reg [63:0] word = 0, buffer [BUFFERED];
    integer at = 0, filled = 0;
    reg [11:0] idle = 0;
    // stalls.bin holds numbers of clocks: ready, stalled, ready and so on.
    reg [31:0] samples = 0, phase = 0, next_phase;
    reg address_offered = 0, data_offered = 0, answer_due = 0;
    reg valid = 0, open = 0, stalled = 0, stalling = 0;
    integer stimulus, stalls, events;
    wire ready = m_axis_tready && !stalled;
    wire awvalid = s_axil_awvalid | address_offered, wvalid = s_axil_wvalid | data_offered;
    wire bready = s_axil_bready | answer_due, bvalid;
    wire [33:0] offer = {m_axis_tvalid, m_axis_tlast, m_axis_tdata};
    reg [33:0] offered = 0;
    reg held = 0;
    assign s_axil_bvalid = bvalid && !answer_due;

    // $fread takes a lock for every byte, which costs a fifteenth of the whole simulation.
    task refill;
        at = 0;
        filled = $c32("fread(&", buffer[0], ", 8, ", BUFFERED, ", VL_CVT_I_FP(", stimulus, "))");
    endtask

    // Hurrying changes the time of each clock, but not what happens in it. So a replay can slow
    // down for its waveforms, and still meet the same fault at the same clock.
    reg tick = 0, recording = 0;
    reg [11:0] ticks = 0;
    wire core_clock = aclk | tick;
    always @(negedge aclk, edge tick)
        if (tick) tick <= 0;
        else if (hurry && !due && !recording && !stuck && ticks < BURST)
            {tick, ticks} <= {1'b1, ticks + 12'd1};
        else ticks <= 0;

    tridoa_core core (
        .aclk(core_clock),
        .s_axis_tdata(valid ? word[47:0] : s_axis_tdata),
        .s_axis_tuser(valid ? word[49:48] : s_axis_tuser),
        .s_axis_tvalid(valid | s_axis_tvalid),
        .sync(valid & word[51] | sync),
        .m_axis_tready(ready),
        .s_axil_awaddr(answer_due ? word[55:32] : s_axil_awaddr),  // as many bits as it needs
        .s_axil_wdata(answer_due ? word[31:0] : s_axil_wdata),
        .s_axil_wstrb(answer_due ? 4'hf : s_axil_wstrb),
        .s_axil_awvalid(awvalid), .s_axil_wvalid(wvalid),
        .s_axil_bvalid(bvalid), .s_axil_bready(bready),
        .s_axil_araddr(s_axil_araddr),
        .*
    );

    always @(posedge core_clock) begin
        clock <= clock + 1;
        due <= hurry && (alarm == 0 ? fed : clock >= alarm);
        open <= playing;
        valid <= 0;
        if (playing && !open) begin
            stimulus = $fopen("stimulus.bin", "rb");
            stalls = $fopen("stalls.bin", "rb");
            events = $fopen("events.txt", "w");
            {idle, samples, phase, stalling} <= 1;
            {at, filled} = 0;
        end else if (!playing && open) begin
            $fclose(stimulus);
            $fclose(stalls);
            $fclose(events);
            {fed, stalled, address_offered, data_offered, answer_due} <= 0;
        end else if (open) begin
            if (s_axil_awready) address_offered <= 0;
            if (s_axil_wready) data_offered <= 0;
            if (bvalid) answer_due <= 0;
            if (idle != 0) idle <= idle - 1;
            else if (!fed && !answer_due) begin
                if (at == filled) refill;
                if (filled == 0) fed <= 1;
                else begin
                    word <= buffer[at];
                    if (writing) {address_offered, data_offered, answer_due} <= 3'b111;
                    else {idle, valid} <= {buffer[at][63:52], 1'b1};
                    at = at + 1;
                end
            end
            if (phase > 1) phase <= phase - 1;
            else if (stalling) begin
                if ($fread(next_phase, stalls) != 4) {stalling, stalled} <= 0;
                else {phase, stalled} <= {next_phase, phase == 1 && !stalled};
            end
            if (valid) samples <= samples + 1;
            if (valid && !s_axis_tready) $fwrite(events, "stall %0d 0\n", clock);
            if (valid && word[50]) $fwrite(events, "frame %0d 0\n", clock);
            if (m_axis_tvalid && ready)
                $fwrite(events, "beat %0d %h\n", clock, {~m_axis_tkeep, offer[32:0]});
            if (held && offer != offered)
                $fwrite(events, "changed %0d %h\n", clock, {offered, offer});
        end
    end

    // A beat that is not taken must stay as it is, and AXI4-Lite must answer.
    reg [7:0] writes = 0, reads = 0;
    reg [15:0] waited = 0;
    always @(posedge core_clock) begin
        {held, offered} <= {aresetn && m_axis_tvalid && !ready, offer};
        writes <= writes + (awvalid && s_axil_awready) - (bvalid && bready);
        reads <= reads + (s_axil_arvalid && s_axil_arready) - (s_axil_rvalid && s_axil_rready);
        if (awvalid && !s_axil_awready || wvalid && !s_axil_wready
            || s_axil_arvalid && !s_axil_arready || s_axis_tvalid && !s_axis_tready
            || writes != 0 && !bvalid || reads != 0 && !s_axil_rvalid) waited <= waited + 1;
        else waited <= 0;
        stuck <= waited > PATIENCE;
        if (!aresetn) {writes, reads, waited} <= 0;
    end

    // A streaming probe has too many words to log them all. Before the first that is logged, a line
    // says how many were not.
    `define PROBE(name, streaming) \
        reg [31:0] name``_skipped = 0, name``_logged = 0; \
        always @(posedge core_clock) \
            if (!(probing && open && playing)) {name``_skipped, name``_logged} <= 0; \
            else if (core.probe_``name``_valid && !(streaming && name``_logged == `MOST)) begin \
                if (streaming && samples < probe_from) name``_skipped <= name``_skipped + 1; \
                else begin \
                    if (name``_logged == 0) \
                        $fwrite(events, `"name``_skipped 0 %h\n`", name``_skipped); \
                    $fwrite(events, `"name %0d %h\n`", clock, core.probe_``name); \
                    name``_logged <= name``_logged + 1; \
                end \
            end
    `include "probes.svh"

`ifdef WAVES
    always @(posedge core_clock) begin
        recording <= clock >= waves_from && clock < waves_until;
        if (clock == waves_from) begin
            $dumpfile("waves.vcd");
            $dumpvars;
        end
        if (clock == waves_until) $c("vlSymsp->_traceDumpClose();");  // $dumpoff does nothing
    end
`endif
endmodule
