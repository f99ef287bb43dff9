"""The wrapper and the core under Icarus, from a bench as an engineer would first write one."""

import subprocess

import numpy as np

from tridoa import Settings
from tridoa.firmware.bit_exact import Model
from tridoa.network import trained
from tridoa.sky import synthetic

# The reset starts low by its declaration, and all that is not being offered is X.
BENCH = """
module bench;
  reg clk = 0, rstn = 0, valid = 0;
  reg [47:0] samples [0:%(last)d], sample;
  wire [31:0] tdata;
  wire tvalid, tlast, irq;
  always #5 clk = ~clk;
  tridoa_ip dut (
    .adc_clk(clk), .core_clk(clk), .aclk(clk), .aresetn(rstn), .sync(1'b0), .irq(irq),
    .s_axis_tdata(sample), .s_axis_tuser(valid ? 2'b0 : 2'bx), .s_axis_tvalid(valid),
    .m_axis_tdata(tdata), .m_axis_tvalid(tvalid), .m_axis_tlast(tlast), .m_axis_tready(1'b1),
    .s_axil_awvalid(1'b0), .s_axil_wvalid(1'b0), .s_axil_arvalid(1'b0),
    .s_axil_bready(1'b0), .s_axil_rready(1'b0), .s_axil_awaddr(16'bx), .s_axil_araddr(16'bx),
    .s_axil_wdata(32'bx), .s_axil_wstrb(4'bx)
  );
  initial begin
    $readmemh("samples.hex", samples);
    @(posedge clk) rstn <= 1;
    repeat (30) @(posedge clk);
    for (int n = 0; n <= %(last)d; n++) @(posedge clk) {valid, sample} <= {1'b1, samples[n]};
    @(posedge clk) {valid, sample} <= {1'b0, 48'bx};
    repeat (5000) @(posedge clk);
    $finish(0);
  end
  always @(posedge clk) begin
    if (tvalid !== 0 || irq !== 0) $display("%%h", tdata);
    if (tvalid && tlast) $finish(0);
  end
endmodule
"""


def test_it_starts_in_a_four_state_simulator(config, firmware, tmp_path):
    settings, rng = Settings.of(config), np.random.default_rng(0)
    waves = synthetic.draw(rng, 1, frequency_cycles=0.2)
    counts = synthetic.digitise(synthetic.render(rng, waves, 256, settings.average, noise=20))
    (tmp_path / "samples.hex").write_text("\n".join(row.tobytes()[::-1].hex() for row in counts))
    (tmp_path / "bench.sv").write_text(BENCH % {"last": len(counts) - 1})
    sources = ["bench.sv", *firmware.rglob("*.v")]
    subprocess.run(["iverilog", "-g2012", "-s", "bench", *sources], cwd=tmp_path, check=True)
    beats = subprocess.check_output(["vvp", "a.out"], cwd=tmp_path, text=True).split()
    expected = Model(settings, trained.of_run(None).network).records(counts)
    assert beats == [f"{word:08x}" for word in expected.view(np.uint32)]
