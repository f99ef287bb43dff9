import pytest

# Every kind of cell that the core maps to, and the block RAM in each of its modes.
DESIGN = """\
module ram #(parameter WIDTH = 1, ADDRESS = 1, THROUGH = 0) (
  input aclk, write, clear, input [ADDRESS-1:0] to, from, input [WIDTH-1:0] in,
  output reg [WIDTH-1:0] out);
  reg [WIDTH-1:0] words [0:2**ADDRESS-1];
  integer i;
  initial for (i = 0; i < 64; i = i + 1) words[i] = {3{32'h9e3779b9 * i}};
  initial out = {9{8'h6c}};
  always @(posedge aclk) begin
    if (write) words[to] <= in;
    out <= clear ? {9{8'hb5}} : THROUGH && write ? in : words[THROUGH ? to : from];
  end
endmodule

module memories(input aclk, input [127:0] x, output [157:0] y);
  wire write = x[127], clear = &x[126:123];
  ram #(72, 9) wide(aclk, write, clear, x[80:72], x[98:90], x[71:0], y[71:0]);
  ram #(36, 9) half_wide(aclk, write, clear, x[80:72], x[98:90], x[35:0], y[107:72]);
  ram #(18, 11) full(aclk, write, clear, x[82:72], x[100:90], x[17:0], y[125:108]);
  ram #(18, 10, 1) through(aclk, write, clear, x[81:72], x[81:72], x[17:0], y[143:126]);
  ram #(2, 13) narrow(aclk, write, clear, x[84:72], x[102:90], x[1:0], y[145:144]);
  ram #(12, 5) distributed(aclk, write, clear, x[76:72], x[94:90], x[11:0], y[157:146]);
endmodule

module tridoa_network(input aclk, input signed [15:0] a, b, output reg signed [31:0] y = 0);
  always @(posedge aclk) y <= a * b;
endmodule

module solver(input aclk, input [31:0] x, output [31:0] y);
  wire [31:0] product;
  tridoa_network network(aclk, x[15:0], x[31:16], product);
  assign y = product + x;
endmodule

module delay(input aclk, input x, output y);
  reg [15:0] taps = 0;
  always @(posedge aclk) taps <= {taps, x};
  assign y = ~taps[15];
endmodule

module tridoa_core(input aclk, input [127:0] x, output [191:0] y);
  reg last = 0;
  always @(posedge aclk) last <= x[0];
  memories memories(aclk, x, y[157:0]);
  solver solver(aclk, x[31:0], y[189:158]);
  delay delay(aclk, x[5], y[190]);
  assign y[191] = last;
endmodule
"""


@pytest.fixture(scope="session")
def design(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a design")
    (folder / "tridoa_core.v").write_text(DESIGN)
    return folder
