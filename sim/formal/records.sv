// A record is never cut short: rules on the packetiser, for any stalls and any packet settings.
module proof (
    input clk, rst, m_axis_tready, tags_valid, results_write, results_done, packets_at_last,
    input stopped, stamp_parity, input [10:0] faults,
    input [2:0] tags_payload, input [`COMMON_BITS - 1:0] common,
    input [4:0] results_slot, input [3:0] results_field, input [31:0] results_data,
    input [15:0] packets_records, input [31:0] packets_timeout
);
    localparam SLOTS = 32, LAST = `BEATS - 1, PATIENCE = 7;
    wire packets_paused = 0, packets_flush = 0;
    wire tags_full, packets_sent, m_axis_tlast, m_axis_tvalid;
    wire [5:0] issued, finished;
    wire [31:0] m_axis_tdata;
    wire [3:0] m_axis_tkeep;
    wire [5:0] sent;  // these are the packetiser's own, made ports for the lemmas
    wire [4:0] beat, part_taken;
    wire [3:0] asked, queued, taken;
    wire [15:0] count;
    wire fetching_d1, fetching_d2, fetching_d3, half_full, closed, dropped, ending, midway, pending;
    packetiser dut (.*);

    reg just_issued = 0, just_done = 0, timed = 0, packed_up = 0;
    reg [5:0] left = 0;  // records that have left whole
    reg [4:0] part = 0, pause = 0;  // beats of the next that have left, and clocks with none
    always @(posedge clk) begin
        {just_issued, just_done} <= {tags_valid, results_done};
        if (packets_timeout != 0) timed <= 1;
        if (packets_records != 1) packed_up <= 1;
        if (m_axis_tvalid && m_axis_tready) {left, part} <= part == LAST ? {left + 6'd1, 5'd0} : {left, part + 5'd1};
        // Only with a time-out may a last beat wait, to learn whether it ends its packet.
        pause <= left != finished && !m_axis_tvalid && !(timed && part == LAST) ? pause + 1 : 0;
        if (rst) {left, part, pause} <= 0;
    end
    wire [5:0] held = issued - left, reserved = issued - sent, ready = finished - sent;
    wire [5:0] leaving = sent - left;
    wire [10:0] ahead = leaving * `BEATS + beat - part;
    wire [3:0] fetched = asked - taken, waiting = queued - taken;
    wire [3:0] under_way = fetching_d1 + fetching_d2 + fetching_d3;

    always @* begin
        // The detection heeds `full`, and the processor finishes only the jobs that it was given.
        assume (!(tags_valid && (tags_full || just_issued)));
        assume (!(results_done && (finished == issued || just_done)));

        record_framed: assert (
            !m_axis_tvalid || (m_axis_tlast ? part == LAST : part != LAST || packed_up)
        );
        record_finished_first: assert (!m_axis_tvalid || left != finished);
        record_follows_on: assert (pause < PATIENCE);
        // The one beyond SLOTS has left its slot, and is in the queue before the port.
        record_keeps_its_slot: assert (held <= SLOTS + 1);

        // What induction needs to know. These are proved along with the rules.
        lemma_slots: assert (reserved <= SLOTS && ready <= reserved && (ready || !beat));
        lemma_queue: assert (ahead == fetched + m_axis_tvalid && fetched == 5'(waiting) + under_way);
        lemma_beats: assert (beat <= LAST && part <= LAST && leaving <= 1 && !dropped);
        lemma_flags: assert (ending == (beat == LAST) && midway == (beat != 0) && (ready || !pending));
        lemma_place: assert (part_taken == (!m_axis_tvalid ? part : part == LAST ? 0 : part + 1));
        lemma_room: assert (fetched <= 8 + half_full);
        lemma_packet: assert (packed_up || count == 1 && (closed || sent == left));
    end
endmodule
