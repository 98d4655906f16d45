/* The stored form of a run. Each row is told by how it differs from the one before, in numbers of seven bits
 * to a byte: the step in position with four flags, the size, and then the topic, priority and expiry where a
 * flag says that they changed. Most rows take two or three bytes. A checksum ends the run. */
#include "store/runs.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "store/checksum.h"

#include <assert.h>
#include <endian.h>
#include <stdlib.h>
#include <string.h>

enum {
    NEW_TOPIC = 1,
    NEW_PRIORITY = 2,
    NEW_EXPIRY = 4,
    UNJUDGED = 8,
    FLAG_BITS = 4,
    LONGEST_ROW = 5 * 10,
};

void row_list_add(struct row_list *list, const struct store_row *row)
{
    list->rows = memory_reserve(list->rows, &list->capacity, list->count + 1, sizeof *row);
    list->rows[list->count++] = *row;
}

void run_list_add_take(struct run_list *list, struct run run)
{
    list->runs = memory_reserve(list->runs, &list->capacity, list->count + 1, sizeof run);
    list->runs[list->count++] = run;
}

void run_list_add_copy(struct run_list *list, uint64_t queue, uint64_t first, const void *data, size_t size)
{
    run_list_add_take(list,
                      (struct run){.queue = queue, .first = first, .data = {memory_copy(data, size), size}});
}

void run_list_fini(struct run_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->runs[i].data.data);
    free(list->runs);
    *list = (struct run_list){0};
}

static uint8_t *put_number(uint8_t *at, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *at++ = (uint8_t)(number | 0x80);
    *at++ = (uint8_t)number;
    return at;
}

static uint64_t take_number(const uint8_t **at, const uint8_t *end)
{
    uint64_t number = 0;

    for (unsigned shift = 0; *at < end && shift < 64; shift += 7) {
        uint8_t byte = *(*at)++;

        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return number;
}

static uint32_t checksum(const struct run *run, const void *data, size_t size)
{
    return htole32((uint32_t)checksum_of(
        &(struct stored_value){.number = (int64_t)(run->queue ^ run->first), .data = data, .size = size}));
}

static uint8_t *put_row(uint8_t *at, const struct store_row *row, const struct store_row *before)
{
    unsigned flags = (row->topic_hash != before->topic_hash ? NEW_TOPIC : 0) |
                     (row->priority != before->priority ? NEW_PRIORITY : 0) |
                     (row->expires != before->expires ? NEW_EXPIRY : 0) | (row->unjudged ? UNJUDGED : 0);

    at = put_number(at, (row->position - before->position) << FLAG_BITS | flags);
    at = put_number(at, row->size);
    if (flags & NEW_TOPIC)
        at = put_number(at, row->topic_hash);
    if (flags & NEW_PRIORITY)
        at = put_number(at, (uint16_t)row->priority);
    if (flags & NEW_EXPIRY)
        at = put_number(at, (uint64_t)(row->expires ^ before->expires));
    return at;
}

static void lower(int64_t *least, int64_t rank)
{
    *least = rank < *least ? rank : *least;
}

size_t run_pack(struct run *run, const struct store_row *rows, size_t count)
{
    uint8_t packed[RUN_ROWS * LONGEST_ROW + sizeof(uint32_t)];
    uint8_t *at = packed;
    const struct store_row *before = &(struct store_row){.position = run->first, .expires = TIME_NEVER};
    size_t taken = 0;

    run->highest_priority = run->lowest_priority = run->soonest_expiry = INT64_MAX;
    for (size_t bytes = 0; taken < count && taken < RUN_ROWS && bytes < RUN_PAYLOAD_BYTES; taken++) {
        const struct store_row *row = &rows[taken];

        assert(!row->starts && row->position >= before->position + (taken > 0));
        at = put_row(at, row, before);
        lower(&run->highest_priority, store_rank(STORE_HIGHEST_PRIORITY, row));
        lower(&run->lowest_priority, store_rank(STORE_LOWEST_PRIORITY, row));
        lower(&run->soonest_expiry, store_rank(STORE_SOONEST_EXPIRY, row));
        bytes += row->size;
        before = row;
    }
    uint32_t sum = checksum(run, packed, (size_t)(at - packed));
    memcpy(at, &sum, sizeof sum);
    run->data.size = (size_t)(at - packed) + sizeof sum;
    run->data.data = memory_copy(packed, run->data.size);
    return taken;
}

static bool is_whole(const struct run *run)
{
    uint32_t sum = 0;

    if (run->data.size <= sizeof sum)
        return false;
    size_t size = run->data.size - sizeof sum;
    memcpy(&sum, (const uint8_t *)run->data.data + size, sizeof sum);
    return sum == checksum(run, run->data.data, size);
}

bool run_unpack(const struct run *run, struct row_list *list)
{
    struct store_row row = {.position = run->first, .expires = TIME_NEVER};

    if (!is_whole(run))
        return false;
    const uint8_t *at = run->data.data;
    for (const uint8_t *end = at + run->data.size - sizeof(uint32_t); at < end;) {
        uint64_t head = take_number(&at, end);

        row.position += head >> FLAG_BITS;
        row.unjudged = head & UNJUDGED;
        row.size = (uint32_t)take_number(&at, end);
        if (head & NEW_TOPIC)
            row.topic_hash = take_number(&at, end);
        if (head & NEW_PRIORITY)
            row.priority = (int16_t)take_number(&at, end);
        if (head & NEW_EXPIRY)
            row.expires ^= (int64_t)take_number(&at, end);
        row_list_add(list, &row);
    }
    return true;
}

/* Queues that lag together name the same messages, so most changes join one that is there. */
void pin_list_add(struct pin_list *list, uint64_t position, int64_t change)
{
    uint32_t *place = &list->recent[position % COUNT_OF(list->recent)];

    if (*place >= list->count || list->pins[*place].position != position) {
        list->pins = memory_reserve(list->pins, &list->capacity, list->count + 1, sizeof *list->pins);
        *place = (uint32_t)list->count++;
        list->pins[*place] = (struct pin){position, 0};
    }
    list->pins[*place].change += change;
}

size_t pin_list_release_run(struct pin_list *list, const struct run *run)
{
    struct row_list rows = {0};

    run_unpack(run, &rows);
    for (size_t i = 0; i < rows.count; i++)
        pin_list_add(list, rows.rows[i].position, -1);
    free(rows.rows);
    return rows.count;
}

static int compare_pins(const void *left_pin, const void *right_pin)
{
    const struct pin *left = left_pin;
    const struct pin *right = right_pin;

    return (left->position > right->position) - (left->position < right->position);
}

void pin_list_merge(struct pin_list *list)
{
    size_t kept = 0;

    if (list->count > 1)
        qsort(list->pins, list->count, sizeof *list->pins, compare_pins);
    for (size_t i = 0; i < list->count;) {
        struct pin sum = {list->pins[i].position, 0};

        while (i < list->count && list->pins[i].position == sum.position)
            sum.change += list->pins[i++].change;
        if (sum.change != 0)
            list->pins[kept++] = sum;
    }
    list->count = kept;
}
