#include "bridge/bridge_set.h"

#include "base/log.h"
#include "base/text.h"
#include "bridge/bridge_private.h"
#include "frontend/api.h"
#include "frontend/api_values.h"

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
        struct bridge_definition *definition = bridge_definition_read(protocol, each, prefixes, error);

        sound = definition != NULL;
        bridge_definition_free(definition);
    }
    namespaces_unref(prefixes);
    return sound;
}

/* Its address has the bridge's name as the host, so that no two bridges share their turns or their health. */
bool bridge_set_declare(const struct bridge_protocol *protocol, const struct config *config,
                        struct declarations *declarations, struct error *error)
{
    bool sound = true;

    for (const struct section *each = NULL; sound && (each = config_next(config, protocol->name, each));) {
        char *address = text_format("bridge://%s.%s", section_name(each), protocol->name);
        const struct declaration declaration = {.kind = protocol->name,
                                                .section = each,
                                                .topics_key = "send",
                                                .sink = protocol->name,
                                                .consumer = address,
                                                .leaves_out_own = true};

        sound = (!section_text(each, "send") || declarations_add(declarations, &declaration, error)) &&
                (!protocol->declare || protocol->declare(declarations, &declaration, error));
        free(address);
    }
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

static void on_changed(struct observer *observer, unsigned changes)
{
    if (changes & CHANGED_DRIVING)
        MAP_EACH (each, &CONTAINER_OF(observer, struct share, observer)->bridges)
            bridge_review(each->value);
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
        struct bridge_definition *definition = bridge_definition_read(set->protocol, each, prefixes, &error);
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

static void define_on_loop(struct loop *loop, void *set)
{
    struct share *share = share_of(set, loop);

    MAP_EACH (each, &share->incoming)
        find_bridge(share, each->key);
    MAP_EACH (each, &share->bridges)
        if (!share->started || !map_get_text(&share->unreadable, each->key))
            bridge_define_take(each->value, map_get_text(&share->incoming, each->key));
    map_fini(&share->incoming, NULL);
    map_fini(&share->unreadable, NULL);
    share->started = true;
}

void *bridge_set_create(const struct bridge_protocol *protocol, const struct module_wiring *wiring)
{
    size_t count = reactor_loop_count(wiring->reactor);
    struct bridge_set *set = memory_new(sizeof *set + count * sizeof set->shares[0]);

    set->protocol = protocol;
    set->wiring = wiring;
    set->sink = (struct sink){
        .name = protocol->name, .send = send_delivery, .cancel = cancel_delivery, .connected = is_connected};
    broker_add_sink(wiring->broker, &set->sink);
    for (size_t i = 0; i < count; i++) {
        struct share *share = &set->shares[i];

        share->set = set;
        share->observer.loop = reactor_loop(wiring->reactor, i);
        share->observer.changed = on_changed;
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
        dialer_fini(&set->shares[i].dialer);
    }
    free(set);
}

static bool list_bridges(struct api_call *call, struct error *error)
{
    static const char *const protocols[] = {"amqp", "mqtt"};
    json_t *bridges = json_array();

    (void)error;
    for (size_t i = 0; i < COUNT_OF(protocols); i++) {
        json_t *statuses = api_value_statuses(call->broker, protocols[i]);

        json_array_extend(bridges, statuses);
        json_decref(statuses);
    }
    return api_reply_take(call, 200, json_pack("{so}", "bridges", bridges));
}

static void *create(const struct module_wiring *wiring, struct error *error)
{
    (void)error;
    return wiring->broker;
}

static const struct api_route routes[] = {
    {"GET", API_PATH "/bridges", list_bridges, "", NULL, 0},
    {0},
};

const struct module bridge_module = {.create = create, .routes = routes};
