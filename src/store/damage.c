/* Damage that an engine has met. Each damaged thing is counted and logged once, and what is left of it is set
 * aside as a note. A second note remembers the latest, so that a restart does not hide it. */
#include "store/store_private.h"

#include "base/memory.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_REMEMBERED = 10000, /* beyond these, damage is counted each time it is met, and is not kept */
    LOG_INTERVAL = 10000,
};

struct setting_aside {
    struct store_op op;
    struct store_note notes[2];
};

static void on_set_aside(struct store_op *op)
{
    struct setting_aside *aside = CONTAINER_OF(op, struct setting_aside, op);

    free((void *)aside->notes[0].data);
    free((void *)aside->notes[1].key);
    free((void *)aside->notes[1].data);
    free(aside);
}

static void set_aside(struct store *store, const char *what, const void *data, size_t size, int64_t until)
{
    struct setting_aside *aside = memory_new(sizeof *aside);
    char *latest = text_format("%" PRId64 " %s", until, what);

    aside->notes[0] = (struct store_note){NOTE_DAMAGE, "latest", latest, strlen(latest), until};
    if (data)
        aside->notes[1] =
            (struct store_note){NOTE_SET_ASIDE, text_duplicate(what), memory_copy(data, size), size, until};
    aside->op = (struct store_op){.kind = STORE_WRITE,
                                  .done = on_set_aside,
                                  .write = {.notes = aside->notes, .note_count = data ? 2 : 1}};
    store_submit(store, &aside->op);
}

static void report_until(struct store *store, const char *what, int64_t until)
{
    pthread_mutex_lock(&store->lock);
    error_set(&store->damage.report, ERROR_SYSTEM,
              "the store is damaged, most lately %s; see wsnd --check-store", what);
    store->damage.reported_until = until;
    pthread_mutex_unlock(&store->lock);
}

void store_pass_damage(struct store *store, const void *data, size_t size, const char *format, ...)
{
    char what[STORED_NAME_SIZE];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    if (!store || map_get_text(&store->damage.met, what))
        return;
    int64_t until = clock_wall(store->clock) + store->damage.retention;
    bool remembered = store->damage.met.count < MOST_REMEMBERED;

    report_until(store, what, until);
    metrics_add(store->metrics, METRIC_STORE_DAMAGED, 1);
    if (remembered || log_gate_pass(&store->damage.gate, LOG_INTERVAL))
        log_error("%s is damaged, and is %s; see wsnd --check-store", what,
                  data && remembered ? "set aside" : "left out");
    if (!remembered)
        return;
    map_put_text(&store->damage.met, what, store);
    set_aside(store, what, data, size, until);
}

bool store_verify(struct store *store, const struct stored_value *value, int64_t checksum)
{
    char name[STORED_NAME_SIZE];

    if (checksum_of(value) == checksum)
        return true;
    store_pass_damage(store, value->data, value->size, "%s", stored_value_name(name, value));
    return false;
}

void store_pass_missing_message(struct store *store, uint64_t position)
{
    char name[STORED_NAME_SIZE];

    store_pass_damage(store, NULL, 0, "%s",
                      stored_value_name(name, &(struct stored_value){.number = (int64_t)position}));
}

bool store_verify_entry(struct store *store, const struct stored_value *message, int64_t checksum,
                        const struct stored_value *targets, int64_t targets_checksum)
{
    char name[STORED_NAME_SIZE];

    if (checksum_of(targets) == targets_checksum)
        return store_verify(store, message, checksum);
    store_pass_damage(store, message->data, message->size, "%s", stored_value_name(name, message));
    return false;
}

bool store_unpack_run(struct store *store, const struct run *run, struct row_list *list)
{
    if (run_unpack(run, list))
        return true;
    store_pass_damage(store, run->data.data, run->data.size, "a part of a backlog, from position %" PRIu64,
                      run->first);
    return false;
}

void damage_recall(struct store *store)
{
    struct store_op op = {.kind = STORE_NOTES, .notes = {.kind = NOTE_DAMAGE, .limit = 1}};

    store->engine->calls->notes(store->engine, &op);
    if (op.notes.count > 0 && store->damage.met.count == 0) {
        char *what = NULL;
        int64_t until = strtoll(op.notes.values[0].data, &what, 10);

        report_until(store, what + (*what == ' '), until);
        log_warning("%s", store->damage.report.text);
    }
    store_op_fini(&op);
}

bool store_is_undamaged(struct store *store, struct error *error)
{
    pthread_mutex_lock(&store->lock);
    bool undamaged =
        store->damage.report.code == ERROR_NONE || clock_wall(store->clock) >= store->damage.reported_until;
    if (!undamaged && error)
        *error = store->damage.report;
    pthread_mutex_unlock(&store->lock);
    return undamaged;
}
