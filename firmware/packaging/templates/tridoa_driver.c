/* A driver for tridoa_core. tridoa_driver.h says what each function does. */
#include "tridoa_driver.h"

#define RECORD_WORDS (sizeof(tridoa_record) / 4)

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
    for (band = bin = 0; bin < TRIDOA_BINS; bin++) {
        uint32_t offset = TRIDOA_TABLE_BINS(page, bin);
        while (band + 1 < count && bands[band + 1].first_bin <= bin)
            band++;
        put(device, offset, TRIDOA_BIN_ENTRY(band, get(device, offset) & 1u));
    }
    return end_staging(device);
}

int tridoa_load(const tridoa_device *device, const tridoa_setup *setup)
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
    uint32_t count, tries = 4; /* a pulse between the reads would mix two times */
    do {
        count = get(device, TRIDOA_REG_SYNCS);
        *sample_time = (uint64_t)get(device, TRIDOA_REG_SYNC_TIME_HIGH) << 32;
        *sample_time |= get(device, TRIDOA_REG_SYNC_TIME_LOW);
    } while (get(device, TRIDOA_REG_SYNCS) != count && --tries);
    return count;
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
