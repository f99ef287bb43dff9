"""The driver's calls for a DMA engine, on buffers and a bus that are made up."""

import subprocess

import numpy as np

from tridoa.firmware.records import MEASURES, pack

PROGRAM = r"""
#include <stdio.h>
#include "tridoa_driver.h"
static uint32_t restless(void *bus, uint32_t offset) { return ++*(uint32_t *)bus + offset; }
int main(void) {
    static unsigned char buffer[1000];
    uint32_t registers[256] = {0}, reads = 0, syncs;
    size_t size = fread(buffer, 1, sizeof buffer, stdin), at = 0;
    tridoa_reader reader = {0, 0};
    tridoa_source source;
    tridoa_device device;
    uint64_t time = 0;
    int result;
    while ((result = tridoa_next(&reader, buffer, size, &at, &source)) != TRIDOA_NOT_A_RECORD)
        printf("%d %u %d\n", result, source.record.frame, source.valid);
    printf("%zu\n", reader.skipped_bytes);

    tridoa_attach(&device, registers);
    tridoa_flush(&device);
    printf("%u\n", registers[TRIDOA_REG_OUTPUT_FLUSH / 4]);
    tridoa_output(&device, 5);
    printf("%u %u\n", registers[TRIDOA_REG_OUTPUT_FLUSH / 4],
           registers[TRIDOA_REG_OUTPUT_ENABLE / 4]);

    device.read = restless;
    device.bus = &reads;
    syncs = tridoa_last_sync(&device, &time);
    printf("%u %d\n", syncs, time == TRIDOA_NO_TIME);
    return 0;
}
"""


def test_a_buffer_that_starts_in_mid_record_and_ends_with_stale_ones(firmware, tmp_path):
    results = {name: np.ones(4, np.float32) for name in MEASURES} | {"flags": np.zeros(4, "u4")}
    sent = pack(results, frame=[7, 8, 8, 2], frame_length=256, average=1, faults=0).tobytes()
    (tmp_path / "main.c").write_text(PROGRAM)
    command = ["gcc", f"-I{firmware}", "main.c", firmware / "tridoa_driver.c"]
    subprocess.run(command, cwd=tmp_path, check=True)
    printed = subprocess.check_output([tmp_path / "a.out"], input=sent[16:] + bytes(5)).decode()
    assert printed.splitlines() == ["0 8 1", "0 8 1", "-7 2 0", "77", "1", "0 1", "0 1"]
