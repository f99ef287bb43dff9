/* A driver for tridoa_core. tridoa_driver.h says what each function does. */
#include "tridoa_driver.h"

#define RECORD_WORDS (sizeof(tridoa_record) / 4)
#define HALTED_POLLS 100 /* a halted core commits within a few dozen clocks */

typedef union {
    float number;
    uint32_t word;
} single;

static uint32_t mapped_read(void *bus, uint32_t offset)
{
    return ((volatile uint32_t *)bus)[offset / 4];
}

static void mapped_write(void *bus, uint32_t offset, uint32_t word)
{
    ((volatile uint32_t *)bus)[offset / 4] = word;
}

static uint32_t get(const tridoa_device *device, uint32_t offset)
{
    return device->read(device->bus, offset);
}

static void put(const tridoa_device *device, uint32_t offset, uint32_t word)
{
    device->write(device->bus, offset, word);
}

static float get_float(const tridoa_device *device, uint32_t offset)
{
    single value;
    value.word = get(device, offset);
    return value.number;
}

static void put_float(const tridoa_device *device, uint32_t offset, float number)
{
    single value;
    value.number = number;
    put(device, offset, value.word);
}

/* Forget refusals that were not ours. */
static void begin(const tridoa_device *device)
{
    put(device, TRIDOA_REG_REFUSAL, 0);
}

static int refusal(const tridoa_device *device)
{
    return (int)TRIDOA_REFUSAL_CAUSE(get(device, TRIDOA_REG_REFUSAL));
}

static int begin_staging(const tridoa_device *device)
{
    begin(device);
    return get(device, TRIDOA_REG_COMMIT) ? (int)TRIDOA_CAUSE_PENDING : TRIDOA_OK;
}

/* After a refusal the spare page may be half written, so no commit may turn to it. */
static int end_staging(const tridoa_device *device)
{
    int cause = refusal(device);
    if (cause)
        put(device, TRIDOA_REG_PAGE, get(device, TRIDOA_REG_ACTIVE_PAGE));
    return cause;
}

/* The page that the next commit will turn to. At first it is made a copy of the one in use. */
static uint32_t spare_page(const tridoa_device *device)
{
    uint32_t used = get(device, TRIDOA_REG_ACTIVE_PAGE), spare = used ^ 1, entry, at;
    if (get(device, TRIDOA_REG_PAGE) == spare)
        return spare;
    for (entry = 0; entry < TRIDOA_BINS; entry++)
        put(device, TRIDOA_TABLE_BINS(spare, entry), get(device, TRIDOA_TABLE_BINS(used, entry)));
    for (entry = 0; entry < TRIDOA_BANDS; entry++)
        for (at = 0; at < 4 * TRIDOA_BAND_WORDS; at += 4)
            put(device, TRIDOA_TABLE_CALIBRATION(spare, entry) + at,
                get(device, TRIDOA_TABLE_CALIBRATION(used, entry) + at));
    put(device, TRIDOA_REG_CALIBRATION_LAYOUT, TRIDOA_CALIBRATION_LAYOUT);
    put(device, TRIDOA_REG_PAGE, spare);
    return spare;
}

void tridoa_attach(tridoa_device *device, volatile void *base)
{
    device->read = mapped_read;
    device->write = mapped_write;
    device->bus = (void *)(uintptr_t)base;
}

int tridoa_identify(const tridoa_device *device)
{
    /* Only registers that every version has: the first answered other reads with a bus error. */
    uint32_t length = get(device, TRIDOA_REG_FRAME_LENGTH);
    if (length < 256 || (length & (length - 1)))
        return TRIDOA_NO_CORE;
    return get(device, TRIDOA_REG_BUILD_ID) == TRIDOA_THIS_BUILD ? TRIDOA_OK : TRIDOA_OTHER_BUILD;
}

void tridoa_get_settings(const tridoa_device *device, tridoa_settings *settings)
{
    uint32_t axis;
    settings->average = get(device, TRIDOA_REG_AVERAGE);
    settings->every_bin = get(device, TRIDOA_REG_EVERY_BIN);
    settings->threshold = get(device, TRIDOA_REG_THRESHOLD);
    settings->low_bin = get(device, TRIDOA_REG_LOW_BIN);
    settings->high_bin = get(device, TRIDOA_REG_HIGH_BIN);
    for (axis = 0; axis < 3; axis++)
        settings->pole[axis] = get_float(device, TRIDOA_REG_POLE_X + 4 * axis);
    settings->max_sigma_deg = get_float(device, TRIDOA_REG_MAX_SIGMA_DEG);
    settings->tuning = (int32_t)get(device, TRIDOA_REG_TUNING);
}

static void put_settings(const tridoa_device *device, const tridoa_settings *settings)
{
    uint32_t axis, average = settings->average;
    put(device, TRIDOA_REG_EVERY_BIN, settings->every_bin);
    put(device, TRIDOA_REG_THRESHOLD, settings->threshold);
    put(device, TRIDOA_REG_LOW_BIN, settings->low_bin);
    put(device, TRIDOA_REG_HIGH_BIN, settings->high_bin);
    for (axis = 0; axis < 3; axis++)
        put_float(device, TRIDOA_REG_POLE_X + 4 * axis, settings->pole[axis]);
    put_float(device, TRIDOA_REG_MAX_SIGMA_DEG, settings->max_sigma_deg);
    put(device, TRIDOA_REG_TUNING, (uint32_t)settings->tuning);
    if (!average)
        average = settings->every_bin ? get(device, TRIDOA_REG_EVERY_BIN_AVERAGE)
                                      : TRIDOA_LEAST_AVERAGE;
    put(device, TRIDOA_REG_AVERAGE, average);
}

int tridoa_configure(const tridoa_device *device, const tridoa_settings *settings)
{
    tridoa_settings before;
    int result = begin_staging(device);
    if (result)
        return result;
    tridoa_get_settings(device, &before);
    put_settings(device, settings);
    result = end_staging(device);
    if (result)
        put_settings(device, &before);
    return result;
}

int tridoa_mask(const tridoa_device *device, uint32_t first_bin, uint32_t last_bin, int masked)
{
    uint32_t page, bin;
    int result;
    if (first_bin > last_bin || last_bin >= TRIDOA_BINS)
        return TRIDOA_ARGUMENT;
    if ((result = begin_staging(device)) != TRIDOA_OK)
        return result;
    page = spare_page(device);
    for (bin = first_bin; bin <= last_bin; bin++) {
        uint32_t offset = TRIDOA_TABLE_BINS(page, bin);
        put(device, offset, TRIDOA_BIN_ENTRY(get(device, offset) >> 1, masked ? 1u : 0u));
    }
    return end_staging(device);
}

int tridoa_calibrate(const tridoa_device *device, const tridoa_band *bands, uint32_t count)
{
    uint32_t page, band, word, bin;
    int result;
    if (count < 1 || count > TRIDOA_BANDS)
        return TRIDOA_ARGUMENT;
    for (band = 1; band < count; band++)
        if (bands[band].first_bin < bands[band - 1].first_bin)
            return TRIDOA_ARGUMENT;
    if ((result = begin_staging(device)) != TRIDOA_OK)
        return result;
    page = spare_page(device);
    for (band = 0; band < count; band++)
        for (word = 0; word < TRIDOA_BAND_WORDS; word++)
            put_float(device, TRIDOA_TABLE_CALIBRATION(page, band) + 4 * word,
                      bands[band].words[word]);
    put(device, TRIDOA_REG_CALIBRATION_LAYOUT, TRIDOA_CALIBRATION_LAYOUT);
    for (band = bin = 0; bin < TRIDOA_BINS; bin++) {
        uint32_t offset = TRIDOA_TABLE_BINS(page, bin);
        while (band + 1 < count && bands[band + 1].first_bin <= bin)
            band++;
        put(device, offset, TRIDOA_BIN_ENTRY(band, get(device, offset) & 1u));
    }
    return end_staging(device);
}

static int stage_setup(const tridoa_device *device, const tridoa_setup *setup)
{
    const tridoa_span *mask = setup->masks;
    uint32_t n;
    int result = tridoa_calibrate(device, setup->bands, setup->band_count);
    if (!result)
        result = tridoa_mask(device, 0, TRIDOA_BINS - 1, 0);
    for (n = 0; n < setup->mask_count && !result; n++)
        result = tridoa_mask(device, mask[n].first_bin, mask[n].last_bin, 1);
    if (result == TRIDOA_ARGUMENT)
        put(device, TRIDOA_REG_PAGE, get(device, TRIDOA_REG_ACTIVE_PAGE));
    return result ? result : tridoa_configure(device, &setup->settings);
}

/* Write an image, or else compare it. The core must be halted. */
static int transfer(const tridoa_device *device, const tridoa_image *image, int writing)
{
    const tridoa_run *run;
    uint32_t n;
    for (run = image->runs; run < image->runs + image->run_count; run++)
        for (n = 0; n < run->count; n++) {
            uint32_t place = (run->address + n) % TRIDOA_PAGE_WORDS;
            if (!n || !place)
                put(device, TRIDOA_REG_MEMORY_PAGE, (run->address + n) / TRIDOA_PAGE_WORDS);
            if (writing)
                put(device, TRIDOA_MEMORY_WINDOW + 4 * place, run->words[n]);
            else if (get(device, TRIDOA_MEMORY_WINDOW + 4 * place) != run->words[n])
                return TRIDOA_DIFFERS;
        }
    return TRIDOA_OK;
}

/* The right checksum is written last. Until then the core cannot run, even after a reset, and so
 * never uses a network with the calibration of another. */
static int install(const tridoa_device *device, const tridoa_image *memories,
                   const tridoa_image *network)
{
    uint32_t sum = TRIDOA_FIXED_SUM + network->sum;
    int result;
    put(device, TRIDOA_REG_HALT, 1);
    put(device, TRIDOA_REG_MEMORY_CHECKSUM, ~sum);
    if (memories)
        transfer(device, memories, 1);
    transfer(device, network, 1);
    if ((result = tridoa_commit(device, HALTED_POLLS)) != TRIDOA_OK)
        return result;
    put(device, TRIDOA_REG_MEMORY_CHECKSUM, sum);
    put(device, TRIDOA_REG_HALT, 0);
    return TRIDOA_OK;
}

int tridoa_load(const tridoa_device *device, const tridoa_setup *setup)
{
    uint32_t loaded = get(device, TRIDOA_REG_MEMORY_CHECKSUM);
    uint32_t present = loaded ? loaded - TRIDOA_FIXED_SUM : TRIDOA_NETWORK_SUM;
    int result = stage_setup(device, setup);
    if (result || !setup->network || setup->network->sum == present)
        return result;
    return install(device, NULL, setup->network);
}

int tridoa_restore(const tridoa_device *device, const tridoa_image *memories,
                   const tridoa_setup *setup, uint32_t polls)
{
    uint32_t spare, at;
    int result;
    if (!setup->network)
        return TRIDOA_ARGUMENT;
    put(device, TRIDOA_REG_HALT, 1);
    if ((result = tridoa_wait(device, HALTED_POLLS)) != TRIDOA_OK)
        return result;
    /* The page in use may hold anything, so the spare one is cleared and not made its copy. */
    spare = get(device, TRIDOA_REG_ACTIVE_PAGE) ^ 1;
    for (at = TRIDOA_TABLE_CALIBRATION(spare, 0); at < TRIDOA_TABLE_CALIBRATION(spare, TRIDOA_BANDS);
         at += 4)
        put(device, at, 0);
    put(device, TRIDOA_REG_PAGE, spare);
    if (!(result = stage_setup(device, setup)))
        result = install(device, memories, setup->network);
    return result ? result : tridoa_ready(device, polls);
}

static int compare_tables(const tridoa_device *device, const tridoa_setup *setup)
{
    uint32_t page = get(device, TRIDOA_REG_ACTIVE_PAGE), band, word, bin;
    for (band = 0; band < setup->band_count; band++)
        for (word = 0; word < TRIDOA_BAND_WORDS; word++) {
            single value;
            value.number = setup->bands[band].words[word];
            if (get(device, TRIDOA_TABLE_CALIBRATION(page, band) + 4 * word) != value.word)
                return TRIDOA_DIFFERS;
        }
    for (band = bin = 0; bin < TRIDOA_BINS; bin++) {
        while (band + 1 < setup->band_count && setup->bands[band + 1].first_bin <= bin)
            band++;
        if (get(device, TRIDOA_TABLE_BINS(page, bin)) >> 1 != band)
            return TRIDOA_DIFFERS;
    }
    return TRIDOA_OK;
}

int tridoa_verify(const tridoa_device *device, const tridoa_image *memories,
                  const tridoa_setup *setup, uint32_t polls)
{
    if (!setup->network)
        return TRIDOA_ARGUMENT;
    put(device, TRIDOA_REG_HALT, 1);
    if (transfer(device, memories, 0) || transfer(device, setup->network, 0) ||
        compare_tables(device, setup))
        return TRIDOA_DIFFERS;
    put(device, TRIDOA_REG_HALT, 0);
    return tridoa_ready(device, polls);
}

uint32_t tridoa_faults(const tridoa_device *device)
{
    return get(device, TRIDOA_REG_FAULTS);
}

int tridoa_ready(const tridoa_device *device, uint32_t polls)
{
    while (!tridoa_faults(device)) {
        if (get(device, TRIDOA_REG_READY))
            return TRIDOA_OK;
        if (polls-- <= 1)
            return TRIDOA_WAITING;
    }
    return TRIDOA_FAULT;
}

int tridoa_self_test(const tridoa_device *device, uint32_t polls)
{
    put(device, TRIDOA_REG_SELF_TEST, 1);
    while (get(device, TRIDOA_REG_SELF_TEST) && !tridoa_faults(device))
        if (polls-- <= 1)
            return TRIDOA_WAITING;
    return tridoa_ready(device, polls);
}

void tridoa_flush(const tridoa_device *device)
{
    put(device, TRIDOA_REG_OUTPUT_FLUSH, 1);
}

void tridoa_output(const tridoa_device *device, int enable)
{
    put(device, TRIDOA_REG_OUTPUT_ENABLE, enable ? 1u : 0u);
    put(device, TRIDOA_REG_OUTPUT_FLUSH, 0);
}

int tridoa_wait(const tridoa_device *device, uint32_t polls)
{
    while (get(device, TRIDOA_REG_COMMIT))
        if (polls-- <= 1)
            return TRIDOA_WAITING;
    return TRIDOA_OK;
}

int tridoa_commit(const tridoa_device *device, uint32_t polls)
{
    int cause;
    begin(device);
    put(device, TRIDOA_REG_COMMIT, 1);
    cause = refusal(device);
    return cause ? cause : tridoa_wait(device, polls);
}

int tridoa_cancel(const tridoa_device *device, uint32_t polls)
{
    if (!get(device, TRIDOA_REG_COMMIT))
        return TRIDOA_TOO_LATE;
    put(device, TRIDOA_REG_COMMIT, 0);
    if (tridoa_wait(device, polls))
        return TRIDOA_WAITING;
    return get(device, TRIDOA_REG_CANCELLED) ? TRIDOA_OK : TRIDOA_TOO_LATE;
}

int tridoa_packets(const tridoa_device *device, uint32_t records, uint32_t timeout_clocks)
{
    begin(device);
    put(device, TRIDOA_REG_PACKET_TIMEOUT, timeout_clocks);
    put(device, TRIDOA_REG_PACKET_RECORDS, records);
    put(device, TRIDOA_REG_IRQ_ENABLE, get(device, TRIDOA_REG_IRQ_ENABLE) | TRIDOA_EVENT_PACKET);
    return refusal(device);
}

uint32_t tridoa_events(const tridoa_device *device)
{
    uint32_t events = get(device, TRIDOA_REG_EVENTS);
    put(device, TRIDOA_REG_EVENTS, events);
    return events;
}

int tridoa_align(const tridoa_device *device, uint64_t sample_time)
{
    begin(device);
    put(device, TRIDOA_REG_ALIGN_TIME_LOW, (uint32_t)sample_time);
    put(device, TRIDOA_REG_ALIGN_TIME_HIGH, (uint32_t)(sample_time >> 32));
    put(device, TRIDOA_REG_ALIGN, TRIDOA_ALIGN_ONCE);
    return refusal(device);
}

uint32_t tridoa_last_sync(const tridoa_device *device, uint64_t *sample_time)
{
    uint32_t tries;
    for (tries = 0; tries < 4; tries++) { /* a pulse between the reads would mix two times */
        uint32_t count = get(device, TRIDOA_REG_SYNCS);
        *sample_time = (uint64_t)get(device, TRIDOA_REG_SYNC_TIME_HIGH) << 32;
        *sample_time |= get(device, TRIDOA_REG_SYNC_TIME_LOW);
        if (get(device, TRIDOA_REG_SYNCS) == count)
            return count;
    }
    *sample_time = TRIDOA_NO_TIME;
    return 0;
}

int tridoa_decode(const void *bytes, size_t size, tridoa_source *source)
{
    const unsigned char *from = (const unsigned char *)bytes;
    unsigned char *to = (unsigned char *)&source->record;
    const tridoa_record *record = &source->record;
    uint32_t sum = 0;
    size_t n, byte;
    if (size < sizeof *record)
        return TRIDOA_NOT_A_RECORD;
    for (n = 0; n < RECORD_WORDS; n++) {
        uint32_t word = 0;
        for (byte = 0; byte < 4; byte++)
            word |= (uint32_t)*from++ << 8 * byte;
        sum += word;
        for (byte = 0; byte < 4; byte++) /* in this machine's order */
            *to++ = ((const unsigned char *)&word)[byte];
    }
    source->valid = (int)TRIDOA_STATUS_VALID(record->status);
    if (sum != 0xffffffffu || TRIDOA_STATUS_VERSION(record->status) != TRIDOA_VERSION ||
        source->valid != !(record->status & TRIDOA_FLAG_MASK))
        return TRIDOA_NOT_A_RECORD;
    source->sample_time = (uint64_t)record->time_high << 32 | record->time_low;
    source->frequency_hz = TRIDOA_OFFSET_HZ + (double)record->frequency_bins * TRIDOA_BIN_HZ +
                           record->tuning * TRIDOA_TUNING_HZ;
    return TRIDOA_OK;
}

int tridoa_next(tridoa_reader *reader, const void *bytes, size_t size, size_t *at,
                tridoa_source *source)
{
    for (; *at < size; ++*at, reader->skipped_bytes++) {
        if (tridoa_decode((const unsigned char *)bytes + *at, size - *at, source))
            continue;
        *at += sizeof source->record;
        if (source->sample_time < reader->sample_time) {
            source->valid = 0;
            return TRIDOA_BACKWARDS;
        }
        if (!source->record.faults) /* or the time itself may be what is wrong */
            reader->sample_time = source->sample_time;
        return TRIDOA_OK;
    }
    return TRIDOA_NOT_A_RECORD;
}
