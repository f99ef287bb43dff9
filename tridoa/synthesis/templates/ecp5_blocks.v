{# Jinja template. The ECP5 has a pin for each bit, and Yosys's library no behaviour for these. #}
{% macro pins(name, count) %}{% for bit in range(count) | reverse %}{{ name }}{{ bit }}{{ ", " if bit }}{% endfor %}{% endmacro %}
// The multiplier, with registers on CLK0 at its factors and its product.
module MULT18X18D (
  input {{ pins("A", 18) }}, {{ pins("B", 18) }}, {{ pins("C", 18) }},
  input SIGNEDA, SIGNEDB, SOURCEA, SOURCEB, CLK0, CE0, RST0,
  output {{ pins("P", 36) }}
);
  parameter REG_INPUTA_CLK = "NONE", REG_INPUTB_CLK = "NONE", REG_OUTPUT_CLK = "NONE";
  wire signed [18:0] a = {SIGNEDA & A17, {{ pins("A", 18) }}}, b = {SIGNEDB & B17, {{ pins("B", 18) }}};
  reg signed [18:0] a_q = 0, b_q = 0;
  reg [35:0] p_q = 0;
  wire [35:0] p = (REG_INPUTA_CLK == "CLK0" ? a_q : a) * (REG_INPUTB_CLK == "CLK0" ? b_q : b);
  always @(posedge CLK0) if (RST0) {a_q, b_q, p_q} <= 0; else if (CE0) {a_q, b_q, p_q} <= {a, b, p};
  assign { {{- pins("P", 36) -}} } = REG_OUTPUT_CLK == "CLK0" ? p_q : p;
endmodule

// The block RAM, with rising clocks, and neither a reset nor a chip select. Each row of 18 bits
// is two bytes of nine, and a port narrower than a byte has no ninth bit. A port of 36 bits has
// both ports' pins, and then A only writes and B only reads.
module DP16KD (
{% for p in "AB" %}
  input {{ pins("DI" + p, 18) }}, {{ pins("AD" + p, 14) }}, {{ pins("CS" + p, 3) }},
  input CE{{ p }}, OCE{{ p }}, CLK{{ p }}, WE{{ p }}, RST{{ p }},
  output {{ pins("DO" + p, 18) }}{{ "," if p == "A" }}
{% endfor %}
);
  parameter RESETMODE = "SYNC", ASYNC_RESET_RELEASE = "SYNC", GSR = "AUTO";
  reg bits [0:18 * 1024 - 1];
  task load(input integer part, input [319:0] rows);
    for (integer i = 0; i < 16 * 18; i = i + 1) bits[16 * 18 * part + i] = rows[i / 18 * 20 + i % 18];
  endtask
{% for part in range(64) %}
  parameter [319:0] INITVAL_{{ "%02X" % part }} = 0;
  initial load({{ part }}, INITVAL_{{ "%02X" % part }});
{% endfor %}
{% for p in "AB" %}

  parameter DATA_WIDTH_{{ p }} = 18, REGMODE_{{ p }} = "NOREG", WRITEMODE_{{ p }} = "NORMAL";
  parameter CSDECODE_{{ p }} = "0b000", CLK{{ p }}MUX = "CLK{{ p }}";
  initial if (CLK{{ p }}MUX == "INV") $fatal(1, "%m: a falling clock is not modelled");
  reg [35:0] word_{{ p }} = 0, late_{{ p }} = 0;
  if (1) begin : port_{{ p }}
    localparam WIDTH = DATA_WIDTH_{{ p }};
    wire [13:0] address = { {{- pins("AD" + p, 14) -}} };
    wire [13:0] aligned = address & -(WIDTH - WIDTH / 9);
    wire [31:0] first = aligned + aligned / 8;
    wire [3:0] lanes = WIDTH >= 18 ? address[3:0] : 4'b1;
    wire [35:0] given = { {{- pins("DIB", 18) }}, {{ pins("DI" + p, 18) -}} };
    always @(posedge CLK{{ p }}) begin : access
      reg [35:0] word;
      reg stored;
      word = 0;
      if (CE{{ p }}) for (integer i = 0; i < WIDTH; i = i + 1) begin
        stored = WE{{ p }} && lanes[i / 9];
        word[i] = stored && WRITEMODE_{{ p }} == "WRITETHROUGH" ? given[i] : bits[first + i];
        if (stored) bits[first + i] <= given[i];
      end
      if (CE{{ p }} && !(WE{{ p }} && WRITEMODE_{{ p }} == "NORMAL")) word_{{ p }} <= word;
      if (OCE{{ p }}) late_{{ p }} <= word_{{ p }};
      if (RST{{ p }}) $fatal(1, "%m: a reset is not modelled");
    end
  end
{% endfor %}

  // At 36 bits, each half passes the output register of the port whose pins it uses.
  wire [35:0] for_A = REGMODE_A == "OUTREG" ? late_B & {36{OCEA}} : word_B;
  wire [35:0] from_A = REGMODE_A == "OUTREG" ? late_A : word_A;
  wire [35:0] from_B = REGMODE_B == "OUTREG" ? late_B : word_B;
  assign { {{- pins("DOA", 18) -}} } = DATA_WIDTH_B == 36 ? for_A[17:0] : from_A[17:0];
  assign { {{- pins("DOB", 18) -}} } = DATA_WIDTH_B == 36 ? from_B[35:18] : from_B[17:0];
endmodule
