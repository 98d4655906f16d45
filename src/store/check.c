/* The check of a store, and its salvage.
 *
 * Each table is read once. Records, notes, messages and runs have checksums. Whatever names a message is held
 * against the list of the whole ones, which is why the journal comes first. The queues' counts and the pins
 * follow from the rest: a check compares them with what it has added up, and a salvage writes those sums. */
#include "store/check.h"

#include "base/memory.h"
#include "base/text.h"
#include "store/tables.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct whole_message {
    uint64_t position;
    int32_t pins;         /* that the salvage gives it */
    int32_t missing_pins; /* of those that it should have now */
};

struct queue_tally {
    uint64_t cursor;
    uint64_t last_row;
    int64_t stored_rows;
    int64_t stored_bytes;
    int64_t rows;
    int64_t bytes;
    unsigned row_classes;
    bool listed;
    bool ended;
};

struct checker {
    struct store_check *check;
    struct tables *tables;
    uint64_t last_position;
    struct whole_message *messages; /* by position, once the journal has been read */
    size_t message_count;
    size_t message_capacity;
    struct map lost;   /* positions that have been reported */
    struct map queues; /* id -> struct queue_tally */
};

const char *table_types(enum table table)
{
    static const char *const types[TABLE_COUNT] = {
        [TABLE_CATALOG] = "ITTTI",     [TABLE_NOTES] = "TTIBI",     [TABLE_CLAIMS] = "TI",
        [TABLE_JOURNAL] = "ITTBBII",   [TABLE_CURRENTS] = "TI",     [TABLE_NEW_CURRENTS] = "TI",
        [TABLE_QUEUES] = "IIIIII",     [TABLE_ADVANCES] = "IIIIII", [TABLE_RUNS] = "IIIIIB",
        [TABLE_BACKLOG] = "IIIIIIIII", [TABLE_HISTORY] = "IIIIIT",  [TABLE_PINS] = "II",
    };

    return types[table];
}

void checker_report(struct checker *checker, const char *format, ...)
{
    char problem[sizeof(struct error)];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    checker->check->problems++;
    checker->check->report(checker->check, problem);
}

static struct cell number(int64_t value)
{
    return (struct cell){.number = value, .data = ""};
}

static bool keep(struct checker *checker, enum table table, const struct cell *row, struct error *error)
{
    return !checker->check->salvage || checker->tables->write(checker->tables, table, row, error);
}

/* Gives a checksum to what may lack one. */
static bool has_checksum(const struct checker *checker, const struct stored_value *value,
                         struct cell *checksum)
{
    if (checksum->data)
        return checksum->number == checksum_of(value);
    *checksum = number(checksum_of(value));
    return checker->tables->unsummed;
}

static bool is_whole(struct checker *checker, const struct stored_value *value, struct cell *checksum)
{
    char name[STORED_NAME_SIZE];

    if (value->data && has_checksum(checker, value, checksum))
        return true;
    checker_report(checker, "%s fails its checksum", stored_value_name(name, value));
    return false;
}

static void note_position(struct checker *checker, int64_t position)
{
    if ((uint64_t)position > checker->last_position)
        checker->last_position = (uint64_t)position;
}

static bool take_record(struct checker *checker, struct cell *row, struct error *error)
{
    if (!is_whole(checker,
                  &(struct stored_value){row[0].number, row[1].data, row[2].data, row[3].data, row[3].size},
                  &row[4]))
        return true;
    checker->check->records++;
    note_position(checker, row[0].number);
    return keep(checker, TABLE_CATALOG, row, error);
}

static bool take_note(struct checker *checker, struct cell *row, struct error *error)
{
    if (!is_whole(checker,
                  &(struct stored_value){row[2].number, row[0].data, row[1].data, row[3].data, row[3].size},
                  &row[4]) ||
        text_equal(row[0].data, NOTE_DAMAGE) || text_equal(row[0].data, NOTE_HISTORIES))
        return true;
    if (text_equal(row[0].data, NOTE_SET_ASIDE))
        checker->check->set_aside++;
    else if (text_equal(row[0].data, checker->check->note_kind))
        checker->check->notes++;
    return keep(checker, TABLE_NOTES, row, error);
}

static void lose_message(struct checker *checker, uint64_t position, const char *how)
{
    if (!map_put(&checker->lost, &position, sizeof position, checker))
        checker_report(checker, "the message at position %" PRIu64 " %s", position, how);
}

static bool take_entry(struct checker *checker, struct cell *row, struct error *error)
{
    struct stored_value message = {.number = row[0].number, .data = row[3].data, .size = row[3].size};
    struct stored_value targets = {.number = row[0].number, .data = row[4].data, .size = row[4].size};

    /* A shared journal also has copies of records, and empty entries. Only running nodes need those. */
    if (row[1].data || !message.data)
        return true;
    if ((!row[5].data && !checker->check->is_message(message.data, message.size)) ||
        !has_checksum(checker, &message, &row[5])) {
        lose_message(checker, (uint64_t)message.number, "is damaged");
        return true;
    }
    if (!has_checksum(checker, &targets, &row[6])) {
        checker_report(checker, "the list of queues of the message at position %" PRId64 " is damaged",
                       message.number);
        row[4] = (struct cell){0};
        row[6] = number(checksum_of(&(struct stored_value){.number = message.number}));
    }
    checker->messages = memory_reserve(checker->messages, &checker->message_capacity,
                                       checker->message_count + 1, sizeof *checker->messages);
    checker->messages[checker->message_count++] =
        (struct whole_message){.position = (uint64_t)message.number};
    checker->check->messages++;
    note_position(checker, message.number);
    return keep(checker, TABLE_JOURNAL, row, error);
}

static int compare_messages(const void *left_message, const void *right_message)
{
    const struct whole_message *left = left_message;
    const struct whole_message *right = right_message;

    return (left->position > right->position) - (left->position < right->position);
}

/* NULL, and reported, if it is not among the whole ones. */
static struct whole_message *find_message(struct checker *checker, uint64_t position)
{
    struct whole_message *message = bsearch(&(struct whole_message){.position = position}, checker->messages,
                                            checker->message_count, sizeof *message, compare_messages);

    if (!message)
        lose_message(checker, position, "is missing");
    return message;
}

static bool take_current(struct checker *checker, const struct cell *row, struct error *error)
{
    struct whole_message *message = find_message(checker, (uint64_t)row[1].number);

    if (!message || !row[0].data)
        return true;
    message->pins += checker->tables->pins_count_all;
    message->missing_pins += checker->tables->pins_count_all;
    return keep(checker, TABLE_CURRENTS, row, error);
}

static struct queue_tally *tally_of(struct checker *checker, int64_t queue)
{
    struct queue_tally *tally = map_get(&checker->queues, &queue, sizeof queue);

    if (!tally) {
        tally = memory_new(sizeof *tally);
        map_put(&checker->queues, &queue, sizeof queue, tally);
    }
    return tally;
}

static void take_queue(struct checker *checker, const struct cell *row)
{
    struct queue_tally *tally = tally_of(checker, row[0].number);

    tally->listed = true;
    if ((uint64_t)row[1].number > tally->cursor)
        tally->cursor = (uint64_t)row[1].number;
    tally->stored_rows += row[2].number;
    tally->stored_bytes += row[3].number;
    tally->ended |= row[5].number != 0;
}

/* True if the queue still owes the row's message, and can deliver it. */
static bool count_row(struct checker *checker, struct queue_tally *tally, const struct store_row *row,
                      bool pins)
{
    struct whole_message *message = find_message(checker, row->position);

    if (message)
        message->missing_pins += pins;
    if (tally->ended)
        return false;
    if (!message) {
        checker->check->lost_deliveries++;
        return false;
    }
    message->pins += pins;
    tally->rows++;
    tally->bytes += row->size;
    if (row->position > tally->last_row)
        tally->last_row = row->position;
    checker->check->deliveries++;
    return true;
}

static bool take_run(struct checker *checker, const struct cell *row, struct error *error)
{
    struct run run = {.queue = (uint64_t)row[0].number,
                      .first = (uint64_t)row[1].number,
                      .data = {(void *)row[5].data, row[5].size}};
    struct row_list rows = {0};
    size_t count = 0;
    bool kept = true;

    if (!run_unpack(&run, &rows))
        checker_report(checker, "a part of a backlog, from position %" PRIu64 ", fails its checksum",
                       run.first);
    for (size_t i = 0; i < rows.count; i++)
        if (count_row(checker, tally_of(checker, row[0].number), &rows.rows[i], true))
            rows.rows[count++] = rows.rows[i];
    if (count > 0) {
        run_pack(&run, rows.rows, count);
        kept = keep(checker, TABLE_RUNS,
                    (struct cell[]){row[0],
                                    row[1],
                                    number(run.highest_priority),
                                    number(run.lowest_priority),
                                    number(run.soonest_expiry),
                                    {.data = run.data.data, .size = run.data.size}},
                    error);
        free(run.data.data);
    }
    free(rows.rows);
    return kept;
}

static bool take_single_row(struct checker *checker, const struct cell *row, struct error *error)
{
    struct queue_tally *tally = tally_of(checker, row[0].number);
    struct store_row single = {.position = (uint64_t)row[2].number, .size = (uint32_t)row[6].number};
    unsigned row_class = (unsigned)row[1].number % ROW_CLASS_COUNT;

    if (!count_row(checker, tally, &single, checker->tables->pins_count_all))
        return true;
    tally->row_classes |= 1U << row_class | 1U << (row_class & ~(unsigned)ROW_CLASS_HELD);
    return keep(checker, TABLE_BACKLOG, row, error);
}

static void take_pin(struct checker *checker, const struct cell *row)
{
    struct whole_message *message = find_message(checker, (uint64_t)row[0].number);

    if (message)
        message->missing_pins = (int32_t)((uint32_t)message->missing_pins - (uint32_t)row[1].number);
}

bool checker_take_row(struct checker *checker, enum table table, struct cell *row, struct error *error)
{
    switch (table) {
    case TABLE_CATALOG:
        return take_record(checker, row, error);
    case TABLE_NOTES:
        return take_note(checker, row, error);
    case TABLE_CLAIMS:
        return !row[0].data || keep(checker, table, row, error);
    case TABLE_JOURNAL:
        return take_entry(checker, row, error);
    case TABLE_CURRENTS:
    case TABLE_NEW_CURRENTS:
        return take_current(checker, row, error);
    case TABLE_HISTORY:
        return !find_message(checker, (uint64_t)row[0].number) || !row[5].data ||
               keep(checker, table, row, error);
    case TABLE_RUNS:
        return take_run(checker, row, error);
    case TABLE_BACKLOG:
        return take_single_row(checker, row, error);
    case TABLE_PINS:
        take_pin(checker, row);
        return true;
    default:
        take_queue(checker, row);
        return true;
    }
}

/* After other damage the sums are bound to differ. */
static void compare_sums(struct checker *checker)
{
    size_t queues = 0;
    size_t messages = 0;

    MAP_EACH (entry, &checker->queues) {
        const struct queue_tally *tally = entry->value;
        queues +=
            !tally->ended && (tally->rows != tally->stored_rows || tally->bytes != tally->stored_bytes ||
                              tally->cursor > checker->tables->position);
    }
    for (size_t i = 0; i < checker->message_count; i++)
        messages += checker->messages[i].missing_pins != 0;
    if (queues)
        checker_report(checker, "the stored cursors or counts of %zu queue(s) are wrong", queues);
    if (messages)
        checker_report(checker, "the stored pins of %zu message(s) are wrong", messages);
    if (checker->last_position > checker->tables->position)
        checker_report(checker, "the head is behind the journal");
}

static bool write_sums(struct checker *checker, struct error *error)
{
    struct tables *tables = checker->tables;
    bool kept = true;

    tables->position = checker->last_position;
    MAP_EACH (entry, &checker->queues) {
        const struct queue_tally *tally = entry->value;
        uint64_t cursor =
            tally->listed && tally->cursor <= tables->position ? tally->cursor : tally->last_row;
        int64_t queue = 0;

        memcpy(&queue, entry->key, sizeof queue);
        if (kept && !tally->ended)
            kept = keep(checker, TABLE_QUEUES,
                        (struct cell[]){number(queue), number((int64_t)cursor), number(tally->rows),
                                        number(tally->bytes), number(tally->row_classes), number(0)},
                        error);
    }
    for (size_t i = 0; kept && i < checker->message_count; i++) {
        const struct whole_message *message = &checker->messages[i];
        if (message->pins > 0)
            kept = keep(checker, TABLE_PINS,
                        (struct cell[]){number((int64_t)message->position), number(message->pins)}, error);
    }
    return kept;
}

static bool read_all(struct checker *checker, struct error *error)
{
    struct tables *tables = checker->tables;

    checker->check->unsummed = tables->unsummed;
    checker->last_position = tables->position;
    checker->messages = memory_reserve(NULL, &checker->message_capacity, 1, sizeof *checker->messages);
    for (enum table table = 0; table < TABLE_COUNT; table++) {
        if (!tables->read(tables, table, checker, error))
            return false;
        if (table == TABLE_JOURNAL)
            qsort(checker->messages, checker->message_count, sizeof *checker->messages, compare_messages);
    }
    if (checker->check->problems == 0)
        compare_sums(checker);
    if (checker->check->problems == 0 && tables->inspect)
        tables->inspect(tables, checker);
    return true;
}

bool store_check(const struct settings *settings, struct store_check *check, struct error *error)
{
    struct checker checker = {.check = check};
    struct tables *tables = settings->store_url ? postgres_open_tables(settings, error)
                                                : sqlite_open_tables(settings, &checker, error);

    checker.tables = tables;
    bool checked = tables && (!check->salvage || tables->create(tables, check->salvage, error)) &&
                   read_all(&checker, error) &&
                   (!check->salvage || (write_sums(&checker, error) && tables->finish(tables, error)));
    if (tables)
        tables->free(tables);
    free(checker.messages);
    map_fini(&checker.lost, NULL);
    map_fini(&checker.queues, free);
    return checked;
}
