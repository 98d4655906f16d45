#include "onvif/camera_set.h"

#include "base/json.h"
#include "base/log.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/records.h"
#include "onvif/camera_login.h"
#include "onvif/camera_prefixes.h"
#include "onvif/camera_removal.h"
#include "onvif/camera_runner.h"
#include "onvif/port/port.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

/* One record, written with each change of RECORD_CAMERA. Records change at every event, and its version tells
 * cheaply that the definitions have not. */
#define RECORD_EDITION "camera_edition"

enum {
    REMOVAL_RETRY = 1000,
    STOP_STEP = 5
};

struct entry {
    struct camera_set *set;
    struct camera_runner *runner;
    bool retiring;
    bool for_good;
    struct task retired;
};

struct camera_set {
    const struct module_wiring *wiring;
    struct loop *loop;
    struct namespaces *assumed;
    struct observer observer;
    bool running;

    /* Names to definitions. */
    pthread_mutex_t lock; /* over `configured`, for other threads and for its one writer */
    struct map configured;
    struct map added;
    uint64_t edition; /* that `added` was read at */

    struct map entries;
    size_t next_loop;
    struct timer reconciliation;

    /* No camera starts while its name is in `removed`, or in the removal that is under way. */
    json_t *removed;
    struct camera_removal removal;
    bool removing;

    struct map reloaded; /* on its way from the main thread */
    atomic_bool leaving; /* a camera has yet to be unsubscribed from */
};

static void free_definition(void *camera)
{
    camera_free(camera);
}

static const struct camera *definition_of(const struct camera_set *set, const char *name)
{
    const struct camera *configured = map_get_text(&set->configured, name);
    return configured ? configured : map_get_text(&set->added, name);
}

static struct entry *add_entry(struct camera_set *set, const struct camera *definition)
{
    struct reactor *reactor = set->wiring->reactor;
    struct loop *loop = reactor_loop(reactor, set->next_loop++ % reactor_loop_count(reactor));
    struct entry *entry = memory_new(sizeof *entry);
    entry->set = set;
    entry->runner = camera_runner_new(definition, set->wiring, loop, set->assumed);
    map_put_text(&set->entries, definition->name, entry);
    return entry;
}

static void free_entry(void *entry)
{
    camera_runner_free(((struct entry *)entry)->runner);
    free(entry);
}

static void note_removed(struct camera_set *set, const char *name)
{
    char *producer = camera_producer(name);
    if (broker_drives(set->wiring->broker, producer))
        json_object_set_new(set->removed, name, json_true());
    free(producer);
}

static void on_retired(struct task *task)
{
    struct entry *entry = CONTAINER_OF(task, struct entry, retired);
    struct camera_set *set = entry->set;
    const char *name = camera_runner_camera(entry->runner)->name;
    if (!set->running)
        return;
    if (entry->for_good || !definition_of(set, name))
        note_removed(set, name);
    free_entry(map_remove_text(&set->entries, name));
    timer_start(set->loop, &set->reconciliation, 0);
}

static void retire(struct entry *entry, bool for_good)
{
    entry->retiring = true;
    entry->for_good = for_good;
    entry->retired.run = on_retired;
    camera_runner_retire(entry->runner, for_good, &entry->retired);
}

static void start_missing(struct camera_set *set, const struct map *definitions)
{
    MAP_EACH (each, definitions)
        if (!map_get_text(&set->entries, each->key) && !json_object_get(set->removed, each->key) &&
            !json_object_get(set->removal.names, each->key))
            camera_runner_start(add_entry(set, each->value)->runner);
}

/* Retiring comes first, since it frees ports. */
static void reconcile(struct camera_set *set)
{
    MAP_EACH (each, &set->entries) {
        struct entry *entry = each->value;
        const struct camera *wanted = definition_of(set, each->key);
        if (!entry->retiring && (!wanted || !camera_equal(wanted, camera_runner_camera(entry->runner))))
            retire(entry, !wanted);
    }
    start_missing(set, &set->configured);
    start_missing(set, &set->added);
    if (set->removing || json_object_size(set->removed) + json_object_size(set->removal.names) == 0)
        return;
    json_object_update(set->removal.names, set->removed);
    json_object_clear(set->removed);
    set->removing = true;
    camera_removal_start(&set->removal);
}

static void on_reconciliation(struct timer *timer)
{
    reconcile(CONTAINER_OF(timer, struct camera_set, reconciliation));
}

static void on_removed(struct completion *completion)
{
    struct camera_set *set = CONTAINER_OF(completion, struct camera_set, removal.completion);
    set->removing = false;
    if (set->running)
        timer_start(set->loop, &set->reconciliation, completion_failed(completion) ? REMOVAL_RETRY : 0);
}

static bool is_added(const struct camera_set *set, const char *name)
{
    char *record = broker_record(set->wiring->broker, RECORD_CAMERA, name, NULL);
    bool is_there = record != NULL;
    free(record);
    return is_there;
}

/* Those that went while this node was not running, or did not drive them. */
static void find_removed(struct camera_set *set)
{
    json_t *names = camera_removal_candidates(set->wiring->broker);
    const char *name;
    json_t *value;
    json_object_foreach (names, name, value)
        if (!definition_of(set, name) && !is_added(set, name) && !map_get_text(&set->entries, name) &&
            !json_object_get(set->removal.names, name))
            note_removed(set, name);
    json_decref(names);
}

/* A running camera takes a new password as it is, if all else is the same. */
static void pass_password(const struct camera_set *set, const struct camera *definition)
{
    const struct entry *entry = map_get_text(&set->entries, definition->name);
    const struct camera *camera = entry ? camera_runner_camera(entry->runner) : NULL;
    char *password =
        camera && camera_equal(definition, camera) ? camera_login_password(camera->signer) : NULL;
    if (password && !text_equal(password, definition->password)) {
        camera_login_reset(camera->signer, definition->password);
        if (!entry->retiring)
            camera_runner_review(entry->runner, true);
    }
    free(password);
}

/* Returns whether they may have changed. */
static bool read_added(struct camera_set *set)
{
    uint64_t edition = 0;
    free(broker_record(set->wiring->broker, RECORD_EDITION, RECORD_EDITION, &edition));
    if (edition == set->edition)
        return false;
    set->edition = edition;
    map_fini(&set->added, free_definition);

    json_t *records = broker_records(set->wiring->broker, RECORD_CAMERA);
    const char *name;
    json_t *text;
    json_object_foreach (records, name, text) {
        struct error error;
        json_t *record = json_loads(json_string_value(text), 0, NULL);
        struct camera *definition = camera_read_added(name, record, &error);
        if (definition) {
            map_put_text(&set->added, name, definition);
            pass_password(set, definition);
        } else {
            log_error("the stored camera \"%s\" cannot be read (%s); remove it, and add it again", name,
                      error.text);
        }
        json_decref(record);
    }
    json_decref(records);
    return true;
}

static void on_changed(struct observer *observer, unsigned changes)
{
    struct camera_set *set = CONTAINER_OF(observer, struct camera_set, observer);
    if (!set->running || !(changes & (CHANGED_RECORDS | CHANGED_DRIVING)))
        return;
    camera_prefixes_load(set->wiring);
    if (!read_added(set) && !(changes & CHANGED_DRIVING))
        return;
    MAP_EACH (each, &set->entries) {
        struct entry *entry = each->value;
        if (!entry->retiring && (changes & CHANGED_DRIVING))
            camera_runner_review(entry->runner, false);
    }
    find_removed(set);
    reconcile(set);
}

static void on_ended(struct observer *observer, struct resource *resource, enum end_reason reason)
{
    port_note_end(CONTAINER_OF(observer, struct camera_set, observer)->wiring->broker, resource, reason);
}

struct camera_set *camera_set_new(const struct module_wiring *wiring, struct error *error)
{
    struct camera_set *set = memory_new(sizeof *set);
    set->wiring = wiring;
    set->loop = reactor_loop(wiring->reactor, 0);
    set->assumed = onvif_assumed_namespaces();
    set->observer = (struct observer){.loop = set->loop, .changed = on_changed, .ended = on_ended};
    set->reconciliation.fire = on_reconciliation;
    set->removed = json_object();
    set->removal = (struct camera_removal){
        .completion = {.loop = set->loop, .done = on_removed}, .wiring = wiring, .names = json_object()};
    pthread_mutex_init(&set->lock, NULL);

    for (const struct section *section = NULL; (section = config_next(wiring->config, "camera", section));) {
        struct camera *definition = camera_read(section, error);
        const char *problem =
            definition ? camera_runner_camera(add_entry(set, definition)->runner)->port_problem : NULL;
        if (definition)
            map_put_text(&set->configured, definition->name, definition);
        if (problem) {
            error_set(error, ERROR_CONFLICT, "%s", problem);
            section_blame(section, "listen", error);
        }
        if (!definition || problem) {
            camera_set_free(set);
            return NULL;
        }
    }
    return set;
}

static void start_on_loop(struct loop *loop, void *context)
{
    struct camera_set *set = context;
    if (loop != set->loop)
        return;
    set->running = true;
    broker_observe(set->wiring->broker, &set->observer);
    MAP_EACH (each, &set->entries)
        camera_runner_start(((struct entry *)each->value)->runner);
    on_changed(&set->observer, CHANGED_RECORDS | CHANGED_DRIVING);
}

static void do_nothing(struct loop *loop, void *context)
{
    (void)loop, (void)context;
}

/* The second call returns once each camera has a status, so that the first request finds them all. */
void camera_set_start(struct camera_set *set)
{
    reactor_call_each(set->wiring->reactor, start_on_loop, set);
    reactor_call_each(set->wiring->reactor, do_nothing, NULL);
}

static void reload_on_loop(struct loop *loop, void *context)
{
    struct camera_set *set = context;
    if (loop != set->loop)
        return;
    pthread_mutex_lock(&set->lock);
    struct map before = set->configured;
    set->configured = set->reloaded;
    set->reloaded = before;
    pthread_mutex_unlock(&set->lock);

    MAP_EACH (each, &set->entries) {
        struct entry *entry = each->value;
        const struct camera *wanted = definition_of(set, each->key);
        if (entry->retiring || !wanted || !camera_equal(wanted, camera_runner_camera(entry->runner)))
            continue;
        pass_password(set, wanted);
        if (camera_runner_port_is_sound(entry->runner))
            camera_runner_review(entry->runner, true);
        else
            retire(entry, false);
    }
    reconcile(set);
}

void camera_set_reload(struct camera_set *set, const struct config *config)
{
    for (const struct section *section = NULL; (section = config_next(config, "camera", section));) {
        struct error error;
        struct camera *definition = camera_read(section, &error);

        /* It passed the check a moment ago, so only its password file can have gone. It stays as it is. */
        const struct camera *before = map_get_text(&set->configured, section_name(section));
        if (!definition)
            log_error("%s", error.text);
        if (definition || before)
            map_put_text(&set->reloaded, section_name(section),
                         definition ? definition : camera_copy(before));
    }
    reactor_call_each(set->wiring->reactor, reload_on_loop, set);
    reactor_call_each(set->wiring->reactor, do_nothing, NULL);
    map_fini(&set->reloaded, free_definition);
}

/* From here on `entries` does not change, so every loop may read it. */
static void freeze_on_loop(struct loop *loop, void *context)
{
    struct camera_set *set = context;
    if (loop != set->loop)
        return;
    set->running = false;
    set->removal.cancelled = true;
    timer_stop(loop, &set->reconciliation);
}

static void leave_on_loop(struct loop *loop, void *context)
{
    struct camera_set *set = context;
    MAP_EACH (each, &set->entries) {
        struct camera_runner *runner = ((struct entry *)each->value)->runner;
        if (camera_runner_camera(runner)->loop == loop && !camera_runner_leave(runner))
            set->leaving = true;
    }
}

static void halt_on_loop(struct loop *loop, void *context)
{
    struct camera_set *set = context;
    MAP_EACH (each, &set->entries) {
        struct camera_runner *runner = ((struct entry *)each->value)->runner;
        if (camera_runner_camera(runner)->loop == loop)
            camera_runner_halt(runner);
    }
}

void camera_set_stop(struct camera_set *set, int64_t timeout)
{
    struct reactor *reactor = set->wiring->reactor;
    int64_t deadline = clock_steady(&system_clock) + timeout;
    reactor_call_each(reactor, freeze_on_loop, set);
    reactor_call_each(reactor, leave_on_loop, set);
    while (atomic_exchange(&set->leaving, false) && clock_steady(&system_clock) < deadline) {
        nanosleep(&(struct timespec){.tv_nsec = STOP_STEP * 1000000L}, NULL);
        reactor_call_each(reactor, leave_on_loop, set);
    }
    reactor_call_each(reactor, halt_on_loop, set);
}

void camera_set_free(struct camera_set *set)
{
    map_fini(&set->entries, free_entry);
    map_fini(&set->configured, free_definition);
    map_fini(&set->added, free_definition);
    json_decref(set->removed);
    json_decref(set->removal.names);
    namespaces_unref(set->assumed);
    pthread_mutex_destroy(&set->lock);
    free(set);
}

bool camera_set_is_configured(struct camera_set *set, const char *name)
{
    pthread_mutex_lock(&set->lock);
    bool is_configured = map_get_text(&set->configured, name) != NULL;
    pthread_mutex_unlock(&set->lock);
    return is_configured;
}

void camera_set_store(struct camera_set *set, const char *name, const json_t *record,
                      struct completion *completion)
{
    char *value = record ? json_dumps(record, JSON_COMPACT) : NULL;
    const struct record_change changes[] = {
        {.kind = RECORD_CAMERA, .key = name, .value = value, .checked = value != NULL},
        {.kind = RECORD_EDITION, .key = RECORD_EDITION, .value = "{}"},
    };
    broker_change_records(set->wiring->broker, changes, COUNT_OF(changes), completion);
    free(value);
}
