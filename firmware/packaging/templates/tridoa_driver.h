/* A driver for tridoa_core: freestanding C99, with no heap and no state of its own.
 * Use one device from one thread at a time. */
#ifndef TRIDOA_DRIVER_H
#define TRIDOA_DRIVER_H

#include <stddef.h>

#include "tridoa.h"

#ifdef __cplusplus
extern "C" {
#endif

/* What a function returns. A refusal by the core is a TRIDOA_CAUSE_*, which is positive. */
enum {
    TRIDOA_OK = 0,
    TRIDOA_NO_CORE = -1,     /* nothing at this address answers as a core */
    TRIDOA_OTHER_BUILD = -2, /* the core was not built with this tridoa.h */
    TRIDOA_WAITING = -3,     /* not yet: wait again, or cancel a commit that needs samples */
    TRIDOA_TOO_LATE = -4,    /* there was no commit to cancel, or it has taken effect */
    TRIDOA_ARGUMENT = -5,    /* bins or bands are out of range or out of order */
    TRIDOA_NOT_A_RECORD = -6,
    TRIDOA_BACKWARDS = -7,   /* this record is older than the last: a stale buffer, or a reset */
    TRIDOA_FAULT = -8,       /* the core has found a fault: see tridoa_faults */
    TRIDOA_DIFFERS = -9      /* a memory does not hold what it should */
};

#define TRIDOA_NO_TIME UINT64_MAX

/* The way to the registers. tridoa_attach fills it for a mapped bus; fill it yourself for others. */
typedef struct {
    uint32_t (*read)(void *bus, uint32_t offset);
    void (*write)(void *bus, uint32_t offset, uint32_t word);
    void *bus;
} tridoa_device;

/* As the registers of the same names. An `average` of 0 asks for the least that keeps up. */
typedef struct {
    uint32_t average, every_bin, threshold, low_bin, high_bin;
    float pole[3], max_sigma_deg;
    int32_t tuning;
} tridoa_settings;

/* A band reaches from `first_bin` to the next band. TRIDOA_BAND_* name its words. */
typedef struct {
    uint32_t first_bin;
    float words[TRIDOA_BAND_WORDS];
} tridoa_band;

typedef struct {
    uint32_t first_bin, last_bin;
} tridoa_span;

/* Words of the constant memories, and their sum. */
typedef struct {
    uint32_t address, count;
    const uint32_t *words;
} tridoa_run;

typedef struct {
    const tridoa_run *runs;
    uint32_t run_count, sum;
} tridoa_image;

/* All that `tridoa export` writes. Without --build, `network` is NULL. */
typedef struct {
    tridoa_settings settings;
    const tridoa_band *bands;
    uint32_t band_count;
    const tridoa_span *masks;
    uint32_t mask_count;
    const tridoa_image *network;
} tridoa_setup;

extern const tridoa_setup tridoa_built;    /* in tridoa_setup.c */
extern const tridoa_image tridoa_memories; /* in tridoa_memories.c: all but the network */

typedef struct {
    tridoa_record record;
    uint64_t sample_time;
    double frequency_hz; /* at the antennas */
    int valid;
} tridoa_source;

/* What tridoa_next remembers. Start it at zero, and again whenever you set the core's time back. */
typedef struct {
    uint64_t sample_time;
    size_t skipped_bytes;
} tridoa_reader;

void tridoa_attach(tridoa_device *device, volatile void *base);
int tridoa_identify(const tridoa_device *device);

/* The settings as last written, or as built. */
void tridoa_get_settings(const tridoa_device *device, tridoa_settings *settings);

/* These three change nothing in the records until a commit. Each leaves the rest as it is. If one
 * is refused, it takes back what it wrote, and with that any table changed since the last commit. */
int tridoa_configure(const tridoa_device *device, const tridoa_settings *settings);
int tridoa_mask(const tridoa_device *device, uint32_t first_bin, uint32_t last_bin, int masked);
int tridoa_calibrate(const tridoa_device *device, const tridoa_band *bands, uint32_t count);

/* All three, with the setup's mask in place of the old one. If the setup has another network than
 * the core, this also halts the core, loads that network, commits, and lets the core run again. */
int tridoa_load(const tridoa_device *device, const tridoa_setup *setup);

/* Commit, and wait for that by reading a register up to `polls` times. */
int tridoa_commit(const tridoa_device *device, uint32_t polls);
int tridoa_wait(const tridoa_device *device, uint32_t polls);

/* Withdraw a commit that is waiting. What was written stays, for the next. */
int tridoa_cancel(const tridoa_device *device, uint32_t polls);

/* End a packet after so many records or clocks, and raise `irq` for it. */
int tridoa_packets(const tridoa_device *device, uint32_t records, uint32_t timeout_clocks);

/* tridoa_flush throws away every record, begun or not, until tridoa_output. Reset and arm a DMA
 * engine between the two. With `enable` at 0, whole records wait in the core instead. */
void tridoa_flush(const tridoa_device *device);
void tridoa_output(const tridoa_device *device, int enable);

/* The TRIDOA_FAULT_* bits. While any is set, no record is valid. */
uint32_t tridoa_faults(const tridoa_device *device);

/* Wait until the core is ready, or has a fault. The second asks for a new self-test first. */
int tridoa_ready(const tridoa_device *device, uint32_t polls);
int tridoa_self_test(const tridoa_device *device, uint32_t polls);

/* Both halt the core, which clears its faults, and then wait until it is ready. The setup must have
 * a network. tridoa_verify compares the memories and the calibration in use, and leaves the core
 * halted if they differ. tridoa_restore writes all memories, tables and settings, whatever they
 * held. If it gives TRIDOA_FAULT for TRIDOA_FAULT_INTERFACE, reset the core and call it again. */
int tridoa_verify(const tridoa_device *device, const tridoa_image *memories,
                  const tridoa_setup *setup, uint32_t polls);
int tridoa_restore(const tridoa_device *device, const tridoa_image *memories,
                   const tridoa_setup *setup, uint32_t polls);

/* The TRIDOA_EVENT_* bits since the last call. It clears them, and so lowers `irq`. */
uint32_t tridoa_events(const tridoa_device *device);

/* Begin the next record at a sync pulse, and give that sample this time. */
int tridoa_align(const tridoa_device *device, uint64_t sample_time);

/* The number of sync pulses so far, and the sample time of the latest. If pulses come too fast
 * for it to be read, the result is 0 and the time is TRIDOA_NO_TIME. */
uint32_t tridoa_last_sync(const tridoa_device *device, uint64_t *sample_time);

/* Read the record at the start of `size` little-endian bytes, at any alignment. */
int tridoa_decode(const void *bytes, size_t size, tridoa_source *source);

/* Read the next whole record at or after byte `*at` of a buffer, and move `*at` past it. Other bytes
 * are counted as skipped. The result is TRIDOA_NOT_A_RECORD at the buffer's end. With
 * TRIDOA_BACKWARDS, the source is not valid. */
int tridoa_next(tridoa_reader *reader, const void *bytes, size_t size, size_t *at,
                tridoa_source *source);

#ifdef __cplusplus
}
#endif

#endif
