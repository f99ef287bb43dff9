// A self-checking testbench for tridoa_core, in Verilog-2001. README.txt says how to run it.
// It plays stimulus.hex, stalls the output at random, and holds every beat to expected.hex.
`timescale 1ns / 1ps
module tridoa_check;
  localparam STEPS = {{ steps }}, BEATS = {{ beats }}, FIELDS = {{ fields | length }};
  localparam PATIENCE = {{ patience }};  // clocks that one wait may take
  localparam SAMPLE = {{ Stimulus.SAMPLE.value }}, WRITE = {{ Stimulus.WRITE.value }}, READ = {{ Stimulus.READ.value }}, RECEIVE = {{ Stimulus.RECEIVE.value }}, IDLE = {{ Stimulus.IDLE.value }};

  reg [63:0] steps [0:STEPS - 1];
  reg [31:0] expected [0:BEATS - 1];

  reg clk = 0, rstn = 0;
  always #4 clk = !clk;

  reg [63:0] step = 0;
  reg sample_valid = 0, awvalid = 0, wvalid = 0, arvalid = 0, tready = 0;
  wire sample_ready, awready, wready, bvalid, arready, rvalid, tvalid, tlast;
  wire [31:0] rdata, tdata;

  tridoa_core core (
    .aclk(clk), .aresetn(rstn), .sync(1'b0), .irq(),
    .s_axis_tdata(step[47:0]), .s_axis_tuser(step[49:48]),
    .s_axis_tvalid(sample_valid), .s_axis_tready(sample_ready),
    .m_axis_tdata(tdata), .m_axis_tlast(tlast), .m_axis_tkeep(),
    .m_axis_tvalid(tvalid), .m_axis_tready(tready),
    .s_axil_awaddr(step[{{ 31 + address_bits }}:32]), .s_axil_awvalid(awvalid), .s_axil_awready(awready),
    .s_axil_wdata(step[31:0]), .s_axil_wstrb(4'hf), .s_axil_wvalid(wvalid), .s_axil_wready(wready),
    .s_axil_bresp(), .s_axil_bvalid(bvalid), .s_axil_bready(1'b1),
    .s_axil_araddr(step[{{ 31 + address_bits }}:32]), .s_axil_arvalid(arvalid), .s_axil_arready(arready),
    .s_axil_rdata(rdata), .s_axil_rresp(), .s_axil_rvalid(rvalid), .s_axil_rready(1'b1)
  );

  integer at = 0, received = 0, waited = 0, seed = 1;

  task fail;
    begin
      $display("FAIL at step %0d of %0d, after %0d of %0d beats", at, STEPS, received, BEATS);
`ifdef __ICARUS__
      $finish_and_return(1);
`else
      $finish;
`endif
    end
  endtask

  function [8 * 20 - 1:0] field(input integer beat);
    case (beat % FIELDS)
{%- for name in fields %}
      {{ loop.index0 }}: field = "{{ name }}";
{%- endfor %}
      default: field = "";
    endcase
  endfunction

  // The outputs. X and Z fail too.
  always @(posedge clk) if (rstn) begin
    tready <= $random(seed) % 4 != 0;
    if (^{tvalid, bvalid, rvalid} === 1'bx || sample_ready !== 1'b1) begin
      $display("expected known handshakes, got tvalid %b, bvalid %b, rvalid %b, s_axis_tready %b",
               tvalid, bvalid, rvalid, sample_ready);
      fail;
    end else if (tvalid && tready) begin
      if (received >= BEATS) begin
        $display("expected no more beats, got %h", tdata);
        fail;
      end else if (tdata !== expected[received] || tlast !== (received % FIELDS == FIELDS - 1)) begin
        $display("record %0d, field %0s: expected %h with tlast %b, got %h with tlast %b",
                 received / FIELDS, field(received), expected[received],
                 received % FIELDS == FIELDS - 1, tdata, tlast);
        fail;
      end
      received <= received + 1;
    end
  end

  // The inputs change on the falling edge, so that there is no race with the core.
  reg address_taken = 0, data_taken = 0, answered = 0;
  reg [31:0] answer = 0;
  always @(posedge clk) begin
    address_taken <= awvalid && awready || arvalid && arready;
    data_taken <= wvalid && wready;
    answered <= bvalid || rvalid;
    answer <= rdata;
  end

  task await_a_clock;
    begin
      @(negedge clk) waited = waited + 1;
      if (address_taken) {awvalid, arvalid} = 0;
      if (data_taken) wvalid = 0;
      if (waited > PATIENCE) begin
        $display("expected an answer or a beat within %0d clocks, got none", PATIENCE);
        fail;
      end
    end
  endtask

  initial begin
    $readmemh("stimulus.hex", steps);
    $readmemh("expected.hex", expected);
    repeat (20) @(negedge clk);  // past the 100 ns for which a Xilinx netlist is held in reset
    rstn = 1;
    for (at = 0; at < STEPS; at = at + 1) begin
      step = steps[at];
      waited = 0;
      case (step[63:56])
        SAMPLE: begin
          sample_valid = 1;
          @(negedge clk) sample_valid = 0;
          if (step[50]) @(negedge clk);
        end
        WRITE, READ: begin
          {awvalid, wvalid, arvalid} = step[63:56] == WRITE ? 3'b110 : 3'b001;
          await_a_clock;
          while (!answered) await_a_clock;
          if (step[63:56] == READ && answer !== step[31:0]) begin
            $display("register at %h: expected %h, got %h", step[55:32], step[31:0], answer);
            fail;
          end
        end
        RECEIVE: while (received < step[31:0]) await_a_clock;
        IDLE: repeat (step[31:0]) @(negedge clk);
        default: begin
          $display("expected a step in stimulus.hex, got %h", step);
          fail;
        end
      endcase
    end
    repeat (200) @(negedge clk);
    $display("PASS: %0d records, bit for bit", received / FIELDS);
    $finish;
  end
endmodule
