#include "bridge/bridge_set.h"

#include "base/log.h"
#include "base/text.h"
#include "bridge/added.h"
#include "bridge/bridge_private.h"
#include "bridge/module.h"
#include "core/records.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    STOP_CHECK_MICROSECONDS = 5000
};

/* The bridges of one loop. A bridge whose section has gone stays, idle, since deliveries may still come. */
struct share {
    struct bridge_set *set;
    struct dialer dialer;
    struct observer observer;
    struct map bridges; /* by title */
    bool started;       /* a backlog can be delivered before that */

    /* From the main thread to this loop, by title. */
    struct map incoming;   /* definitions */
    struct map unreadable; /* sections that stay as they were */

    /* The added bridges are read on the pool, all again after each change. A section of the file goes first.
     */
    struct map configured; /* titles */
    atomic_bool outdated;
    bool is_reading;
    bool reloaded; /* since they were last defined */
    bool stopping;
    struct job reading;
    struct map readings; /* the job's result, by title */
    json_t *faulty;      /* {"name": true} of those that are shown as unreadable */
};

struct reading {
    char *name;
    struct bridge_definition *definition; /* or NULL, and then: */
    struct error error;
};

struct bridge_set {
    const struct bridge_protocol *protocol;
    const struct module_wiring *wiring;
    struct sink sink;
    atomic_bool busy; /* during a stop: a bridge has yet to end its connection */
    struct share shares[];
};

bool bridge_set_check(const struct bridge_protocol *protocol, const struct config *config,
                      struct error *error)
{
    struct namespaces *prefixes = prefixes_configured(config);
    bool sound = true;

    for (const struct section *each = NULL; sound && (each = config_next(config, protocol->name, each));) {
        struct bridge_definition *definition = bridge_definition_read(protocol, each, NULL, prefixes, error);

        sound = definition != NULL;
        bridge_definition_free(definition);
    }
    namespaces_unref(prefixes);
    return sound;
}

/* Its address has the bridge's name as the host, so that no two bridges share their turns or their health. */
bool bridge_set_declare_section(const struct bridge_protocol *protocol, const struct section *section,
                                struct declarations *declarations, struct error *error)
{
    char *address = text_format("bridge://%s.%s", section_name(section), protocol->name);
    const struct declaration declaration = {.kind = protocol->name,
                                            .section = section,
                                            .topics_key = "send",
                                            .sink = protocol->name,
                                            .consumer = address,
                                            .leaves_out_own = true};
    bool sound = (!section_text(section, "send") || declarations_add(declarations, &declaration, error)) &&
                 (!protocol->declare || protocol->declare(declarations, &declaration, error));

    free(address);
    return sound;
}

bool bridge_set_declare(const struct bridge_protocol *protocol, const struct config *config,
                        struct declarations *declarations, struct error *error)
{
    bool sound = true;

    for (const struct section *each = NULL; sound && (each = config_next(config, protocol->name, each));)
        sound = bridge_set_declare_section(protocol, each, declarations, error);
    return sound;
}

static struct bridge *find_bridge(struct share *share, const char *title)
{
    struct bridge *bridge = map_get_text(&share->bridges, title);

    if (!bridge) {
        bridge = bridge_new(share->set->wiring, share->set->protocol, &share->dialer, title);
        bridge->awaits_section = !share->started;
        map_put_text(&share->bridges, title, bridge);
    }
    return bridge;
}

static void send_delivery(struct sink *sink, struct delivery *delivery)
{
    struct bridge_set *set = CONTAINER_OF(sink, struct bridge_set, sink);
    const char *name = resource_declared_name(delivery->subscription);
    const char *part = strchr(name + strlen(sink->name) + 1, ' ');
    char *title = memory_copy(name, part ? (size_t)(part - name) : strlen(name));

    outbox_add(find_bridge(&set->shares[loop_index(delivery->loop)], title), delivery,
               part ? part + 1 : NULL);
    free(title);
}

static void cancel_delivery(struct sink *sink, struct delivery *delivery)
{
    (void)sink;
    outbox_cancel(delivery);
}

static bool is_connected(struct sink *sink, struct delivery *delivery)
{
    (void)sink, (void)delivery;
    return true; /* a delivery that waits for the connection must not hold up the bridge's other queue */
}

static void free_reading(void *pointer)
{
    struct reading *reading = pointer;

    bridge_definition_free(reading->definition);
    free(reading->name);
    free(reading);
}

static void read_added(struct job *job)
{
    struct share *share = CONTAINER_OF(job, struct share, reading);
    const struct bridge_protocol *protocol = share->set->protocol;
    struct broker *broker = share->set->wiring->broker;
    json_t *records = added_bridges(broker, protocol->name);
    const char *name;
    json_t *record;

    json_object_foreach (records, name, record) {
        char *title = text_format("%s %s", protocol->name, name);

        if (broker_loop_for(broker, title) == share->observer.loop) {
            struct reading *reading = memory_new(sizeof *reading);

            reading->name = text_duplicate(name);
            reading->definition = added_bridge_definition(protocol, name, record, &reading->error);
            map_put_text(&share->readings, title, reading);
        }
        free(title);
    }
    json_decref(records);
}

/* It must be listed, or nobody would know to mend or remove it. */
static void show_faulty(struct share *share, const struct reading *reading)
{
    const char *protocol = share->set->protocol->name;

    log_error("%s", reading->error.text);
    json_object_set_new(share->faulty, reading->name, json_true());
    broker_set_status_take(share->set->wiring->broker, protocol, reading->name,
                           json_pack("{ss ss sb ss sI}", "protocol", protocol, "state", "down", "configured",
                                     false, "last_error", reading->error.text, "last_error_time",
                                     (json_int_t)clock_wall(share->set->wiring->clock)));
}

static bool is_unchanged(const struct bridge *bridge, const struct bridge_definition *definition)
{
    return bridge->definition && !bridge->superseded &&
           text_equal(bridge->definition->summary, definition->summary);
}

/* One that runs and can no longer be read stays as it was. Defining cuts short a login or a pause between
 * tries, which is right after a reload, but not when another bridge has come or gone. */
static void define_added(struct share *share)
{
    for (void *each = json_object_iter(share->faulty); each;
         each = json_object_iter_next(share->faulty, each))
        broker_set_status_take(share->set->wiring->broker, share->set->protocol->name,
                               json_object_iter_key(each), NULL);
    json_object_clear(share->faulty);
    MAP_EACH (each, &share->readings)
        find_bridge(share, each->key);
    MAP_EACH (each, &share->bridges) {
        struct bridge *bridge = each->value;
        struct reading *reading = map_get_text(&share->readings, each->key);

        if (map_get_text(&share->configured, each->key)) {
            if (reading)
                log_warning("[%s] of the configuration file takes the place of the bridge that was added",
                            bridge->title);
        } else if (!reading) {
            bridge_define_take(bridge, NULL);
        } else if (reading->definition) {
            if (!share->reloaded && is_unchanged(bridge, reading->definition))
                continue;
            bridge_define_take(bridge, reading->definition);
            reading->definition = NULL;
        } else if (bridge->definition) {
            log_error("%s", reading->error.text);
        } else {
            bridge_define_take(bridge, NULL);
            show_faulty(share, reading);
        }
    }
    share->reloaded = false;
}

static void update_added(struct share *share)
{
    if (!share->started || share->stopping || share->is_reading || !atomic_exchange(&share->outdated, false))
        return;
    share->is_reading = true;
    pool_submit(share->set->wiring->pool, share->observer.loop, &share->reading);
}

static void on_added_read(struct job *job)
{
    struct share *share = CONTAINER_OF(job, struct share, reading);

    if (!share->stopping && !share->outdated)
        define_added(share);
    map_fini(&share->readings, free_reading);
    share->is_reading = false;
    update_added(share);
}

static void on_recorded(struct observer *observer, const char *key, const char *value, uint64_t version)
{
    (void)key, (void)value, (void)version;
    CONTAINER_OF(observer, struct share, observer)->outdated = true;
}

static void on_changed(struct observer *observer, unsigned changes)
{
    struct share *share = CONTAINER_OF(observer, struct share, observer);

    if (changes & CHANGED_DRIVING)
        MAP_EACH (each, &share->bridges)
            bridge_review(each->value);
    update_added(share);
}

static struct share *share_of(void *set, const struct loop *loop)
{
    return &((struct bridge_set *)set)->shares[loop_index(loop)];
}

/* Each passed the check a moment ago, but a file that it names can have gone since. That must not count as
 * the section's removal, which discards what the far broker keeps for the bridge. */
static void read_sections(struct bridge_set *set, const struct config *config)
{
    struct namespaces *prefixes = prefixes_configured(config);

    for (const struct section *each = NULL; (each = config_next(config, set->protocol->name, each));) {
        struct error error;
        struct bridge_definition *definition =
            bridge_definition_read(set->protocol, each, NULL, prefixes, &error);
        char *title = text_format("%s %s", set->protocol->name, section_name(each));
        struct share *share = share_of(set, broker_loop_for(set->wiring->broker, title));

        if (definition) {
            map_put_text(&share->incoming, title, definition);
        } else {
            map_put_text(&share->unreadable, title, share);
            log_error("%s", error.text);
        }
        free(title);
    }
    namespaces_unref(prefixes);
}

static bool is_added(const struct bridge_set *set, const char *title)
{
    char *declarations = broker_record(set->wiring->broker, RECORD_ADDED_DECLARATIONS, title, NULL);
    bool found = declarations != NULL;

    free(declarations);
    return found;
}

static void define_on_loop(struct loop *loop, void *set)
{
    struct share *share = share_of(set, loop);

    map_fini(&share->configured, NULL);
    MAP_EACH (each, &share->incoming)
        find_bridge(share, each->key);
    MAP_EACH (each, &share->bridges) {
        struct bridge_definition *definition = map_get_text(&share->incoming, each->key);
        bool is_unreadable = map_get_text(&share->unreadable, each->key);

        if (definition || is_unreadable)
            map_put_text(&share->configured, each->key, share);
        if (is_unreadable ? !share->started : definition || !is_added(set, each->key))
            bridge_define_take(each->value, definition);
    }
    map_fini(&share->incoming, NULL);
    map_fini(&share->unreadable, NULL);
    share->started = share->reloaded = true;
    share->outdated = true;
    update_added(share);
}

void *bridge_set_create(const struct bridge_protocol *protocol, const struct module_wiring *wiring)
{
    size_t count = reactor_loop_count(wiring->reactor);
    struct bridge_set *set = memory_new(sizeof *set + count * sizeof set->shares[0]);

    set->protocol = protocol;
    set->wiring = wiring;
    set->sink = (struct sink){
        .name = protocol->name, .send = send_delivery, .cancel = cancel_delivery, .connected = is_connected};
    bridge_module_offer(wiring, protocol);
    broker_add_sink(wiring->broker, &set->sink);
    for (size_t i = 0; i < count; i++) {
        struct share *share = &set->shares[i];

        share->set = set;
        share->observer.loop = reactor_loop(wiring->reactor, i);
        share->observer.changed = on_changed;
        share->observer.record_kind = RECORD_BRIDGE;
        share->observer.recorded = on_recorded;
        share->reading = (struct job){.work = read_added, .done = on_added_read};
        share->faulty = json_object();
        dialer_init(&share->dialer, share->observer.loop, wiring->settings);
        broker_observe(wiring->broker, &share->observer);
    }
    return set;
}

void bridge_set_start(void *set)
{
    bridge_set_reload(set, ((struct bridge_set *)set)->wiring->config);
}

void bridge_set_reload(void *set, const struct config *config)
{
    read_sections(set, config);
    reactor_call_each(((struct bridge_set *)set)->wiring->reactor, define_on_loop, set);
}

static void stop_on_loop(struct loop *loop, void *set)
{
    share_of(set, loop)->stopping = true;
    MAP_EACH (each, &share_of(set, loop)->bridges) {
        struct bridge *bridge = each->value;

        bridge_stop(bridge);
        if (bridge->phase != PHASE_IDLE)
            ((struct bridge_set *)set)->busy = true;
    }
}

static void halt_on_loop(struct loop *loop, void *set)
{
    MAP_EACH (each, &share_of(set, loop)->bridges)
        bridge_halt(each->value);
}

void bridge_set_stop(void *module, int64_t timeout)
{
    struct bridge_set *set = module;
    int64_t deadline = clock_steady(set->wiring->clock) + timeout;

    for (;;) {
        set->busy = false;
        reactor_call_each(set->wiring->reactor, stop_on_loop, set);
        if (!set->busy || clock_steady(set->wiring->clock) >= deadline)
            break;
        usleep(STOP_CHECK_MICROSECONDS);
    }
    reactor_call_each(set->wiring->reactor, halt_on_loop, set);
}

static void free_bridge(void *bridge)
{
    bridge_free(bridge);
}

void bridge_set_destroy(void *module)
{
    struct bridge_set *set = module;

    for (size_t i = 0; i < reactor_loop_count(set->wiring->reactor); i++) {
        map_fini(&set->shares[i].bridges, free_bridge);
        map_fini(&set->shares[i].configured, NULL);
        map_fini(&set->shares[i].readings, free_reading);
        json_decref(set->shares[i].faulty);
        dialer_fini(&set->shares[i].dialer);
    }
    free(set);
}
