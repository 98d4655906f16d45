/* A node writes what it declares once, when it starts or reloads. So where the files of a cluster differ, the
 * node that read its file last decides, and the nodes do not overwrite each other in turn.
 *
 * Ending a subscription discards its backlog, so a node that lacks a section must not do that lightly: its
 * file may be the old one. Each node shows the names that it declares among its statuses, and a subscription
 * ends only when no running node has shown its name for a while. That is one lease if this node saw the
 * section go in a reload. Otherwise it is long enough for the one node that has the section to restart. */
#include "wsnd/declared_keeper.h"

#include "base/log.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/manage.h"
#include "core/records.h"

#include <semaphore.h>
#include <stdlib.h>

enum {
    ROUND_INTERVAL = 1000,
    LEASES_FOR_A_RESTART = 60,
    MOST_CONFLICTS = 8 /* of one write, in one round */
};

enum command {
    COMMAND_MAKE,
    COMMAND_PRUNE,
    COMMAND_STOP
};

/* A subscription that this node declares, has declared, or has found in the store. */
struct entry {
    struct completion completion;
    struct declared_keeper *keeper;
    char *name;
    json_t *record; /* NULL unless this node declares it */
    bool is_added;  /* a RECORD_ADDED_DECLARATIONS has it */
    bool is_written;
    bool was_declared;
    bool is_reported; /* its failure is in the log */
    unsigned conflicts;
    int64_t wanted_at; /* the steady time at which some node was last known to declare it */
};

struct declared_keeper {
    const struct module_wiring *wiring;
    struct loop *loop;

    /* From the main thread, which waits meanwhile. */
    struct task task;
    enum command command;
    const struct declarations *declarations;
    sem_t obeyed;
    struct error missing;

    /* The loop's. A round writes what is due, and the next begins when all its writes are answered. */
    struct map entries;
    struct timer timer;
    size_t writes;
    bool command_waits;
    bool command_runs;
    bool may_end;
};

static void obey(struct task *task);

static void entry_free(void *pointer)
{
    struct entry *entry = pointer;

    json_decref(entry->record);
    free(entry->name);
    free(entry);
}

static void end_round(struct declared_keeper *keeper)
{
    timer_start(keeper->loop, &keeper->timer, ROUND_INTERVAL);
    if (keeper->command_waits) {
        obey(&keeper->task);
    } else if (keeper->command_runs) {
        keeper->command_runs = false;
        sem_post(&keeper->obeyed);
    }
}

static void write_entry(struct entry *entry)
{
    struct broker *broker = entry->keeper->wiring->broker;

    if (entry->record)
        broker_declare(broker, entry->name, entry->record, &entry->completion);
    else
        broker_undeclare(broker, entry->name, &entry->completion);
}

/* A handler may have been retired by a node that could not see this one. Then messages go past it. */
static bool is_in_force(const struct entry *entry)
{
    struct resource *subscription = broker_find_declared(entry->keeper->wiring->broker, entry->name);
    bool found = subscription && !subscription->handler.retired;

    resource_unref(subscription);
    return found;
}

/* Before the modules have reloaded, a failure may only be for want of that, as of a new history. */
static void note_failure(struct entry *entry, const struct error *error)
{
    struct declared_keeper *keeper = entry->keeper;

    if (keeper->may_end && !entry->is_reported) {
        entry->is_reported = true;
        log_error("the subscription of [%s] could not be %s, which will be tried again: %s", entry->name,
                  entry->record || entry->is_added ? "stored" : "ended", error->text);
    }
    if (keeper->command_runs && entry->record && (error->code != ERROR_UNAVAILABLE || !is_in_force(entry)))
        error_set(&keeper->missing, error->code, "[%s]: %s", entry->name, error->text);
}

static void on_written(struct completion *completion)
{
    struct entry *entry = CONTAINER_OF(completion, struct entry, completion);
    struct declared_keeper *keeper = entry->keeper;

    if (completion->error.code == ERROR_CONFLICT && entry->record && ++entry->conflicts < MOST_CONFLICTS) {
        write_entry(entry);
        return;
    }
    entry->is_written = !completion_failed(completion);
    if (entry->is_written && !entry->record && !entry->is_added)
        log_info("[%s] is no longer configured, so its subscription has ended", entry->name);
    else if (!entry->is_written && (entry->record || completion->error.code != ERROR_CONFLICT))
        note_failure(entry, &completion->error);
    if (--keeper->writes == 0)
        end_round(keeper);
}

static struct entry *entry_named(struct declared_keeper *keeper, const char *name)
{
    struct entry *entry = map_get_text(&keeper->entries, name);

    if (!entry) {
        entry = memory_new(sizeof *entry);
        *entry = (struct entry){.completion = {.loop = keeper->loop, .done = on_written},
                                .keeper = keeper,
                                .name = text_duplicate(name),
                                .wanted_at = clock_steady(keeper->wiring->clock)};
        map_put_text(&keeper->entries, name, entry);
    }
    return entry;
}

/* For one that this node does not declare. While the database is away, the other nodes cannot be seen. */
static bool is_abandoned(struct entry *entry, const json_t *shown)
{
    const struct module_wiring *wiring = entry->keeper->wiring;
    int64_t now = clock_steady(wiring->clock);
    struct error error;

    if (!broker_is_shared(wiring->broker))
        return true;
    if (json_object_get(shown, entry->name) || !broker_is_healthy(wiring->broker, &error))
        entry->wanted_at = now;
    return now - entry->wanted_at >=
           wiring->settings->store_lease * (entry->was_declared ? 1 : LEASES_FOR_A_RESTART);
}

/* {"KIND NAME": record} */
static json_t *read_added(struct broker *broker)
{
    json_t *sections = broker_records(broker, RECORD_ADDED_DECLARATIONS);
    json_t *records = json_object();

    for (void *each = json_object_iter(sections); each; each = json_object_iter_next(sections, each))
        json_object_update_new(records, json_loads(json_string_value(json_object_iter_value(each)), 0, NULL));
    json_decref(sections);
    return records;
}

/* Whoever added it has made it, unless something came between. */
static void keep_added(struct entry *entry, json_t *record, const json_t *shown)
{
    const struct module_wiring *wiring = entry->keeper->wiring;
    bool is_in_a_file = json_object_get(shown, entry->name);

    entry->was_declared = true;
    entry->wanted_at = clock_steady(wiring->clock);
    if (is_in_force(entry) && (entry->is_written || is_in_a_file))
        return;
    entry->keeper->writes++;
    broker_declare(wiring->broker, entry->name, record, &entry->completion);
}

static void begin_round(struct timer *timer)
{
    struct declared_keeper *keeper = CONTAINER_OF(timer, struct declared_keeper, timer);
    json_t *stored = broker_records(keeper->wiring->broker, RECORD_DECLARED);
    json_t *added = read_added(keeper->wiring->broker);
    json_t *shown =
        json_object_size(stored) ? broker_statuses(keeper->wiring->broker, RECORD_DECLARED) : NULL;

    for (void *each = json_object_iter(stored); each; each = json_object_iter_next(stored, each))
        entry_named(keeper, json_object_iter_key(each));
    for (void *each = json_object_iter(added); each; each = json_object_iter_next(added, each))
        entry_named(keeper, json_object_iter_key(each));
    MAP_EACH (item, &keeper->entries) {
        struct entry *entry = item->value;

        entry->is_added = !entry->record && json_object_get(added, entry->name);
        if (entry->is_added) {
            keep_added(entry, json_object_get(added, entry->name), shown);
        } else if (!entry->record && !json_object_get(stored, entry->name)) {
            entry_free(map_remove_text(&keeper->entries, entry->name));
        } else if (entry->record ? !entry->is_written || !is_in_force(entry)
                                 : keeper->may_end && is_abandoned(entry, shown)) {
            keeper->writes++;
            entry->conflicts = 0;
            write_entry(entry);
        }
    }
    json_decref(shown);
    json_decref(added);
    json_decref(stored);
    if (!keeper->writes)
        end_round(keeper);
}

static void take_declarations(struct declared_keeper *keeper)
{
    json_t *records = declarations_records(keeper->declarations);

    for (void *each = json_object_iter(records); each; each = json_object_iter_next(records, each))
        entry_named(keeper, json_object_iter_key(each));
    MAP_EACH (item, &keeper->entries) {
        struct entry *entry = item->value;

        if (entry->record)
            entry->wanted_at = clock_steady(keeper->wiring->clock);
        json_decref(entry->record);
        entry->record = json_deep_copy(json_object_get(records, entry->name));
        entry->was_declared |= entry->record != NULL;
        entry->is_written = entry->is_reported = false;
        broker_set_status_take(keeper->wiring->broker, RECORD_DECLARED, entry->name,
                               entry->record ? json_true() : NULL);
    }
}

static void obey(struct task *task)
{
    struct declared_keeper *keeper = CONTAINER_OF(task, struct declared_keeper, task);

    keeper->command_waits = keeper->writes > 0;
    if (keeper->command_waits)
        return;
    timer_stop(keeper->loop, &keeper->timer);
    if (keeper->command == COMMAND_STOP) {
        sem_post(&keeper->obeyed);
        return;
    }
    if (keeper->command == COMMAND_MAKE)
        take_declarations(keeper);
    keeper->may_end = keeper->command == COMMAND_PRUNE;
    keeper->missing = (struct error){0};
    keeper->command_runs = true;
    begin_round(&keeper->timer);
}

static void command(struct declared_keeper *keeper, enum command command)
{
    keeper->command = command;
    loop_post(keeper->loop, &keeper->task);
    while (sem_wait(&keeper->obeyed) != 0)
        ;
}

struct declared_keeper *declared_keeper_new(const struct module_wiring *wiring)
{
    struct declared_keeper *keeper = memory_new(sizeof *keeper);

    *keeper = (struct declared_keeper){.wiring = wiring,
                                       .loop = reactor_loop(wiring->reactor, 0),
                                       .task.run = obey,
                                       .timer.fire = begin_round};
    sem_init(&keeper->obeyed, 0, 0);
    return keeper;
}

bool declared_keeper_make(struct declared_keeper *keeper, const struct declarations *declarations,
                          struct error *error)
{
    keeper->declarations = declarations;
    command(keeper, COMMAND_MAKE);
    return keeper->missing.code == ERROR_NONE ||
           error_set(error, keeper->missing.code, "%s", keeper->missing.text);
}

void declared_keeper_prune(struct declared_keeper *keeper)
{
    command(keeper, COMMAND_PRUNE);
}

void declared_keeper_stop(struct declared_keeper *keeper)
{
    command(keeper, COMMAND_STOP);
}

void declared_keeper_free(struct declared_keeper *keeper)
{
    if (!keeper)
        return;
    map_fini(&keeper->entries, entry_free);
    sem_destroy(&keeper->obeyed);
    free(keeper);
}
