#include "link/links.h"

#include "base/descriptors.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/manage.h"
#include "link/api.h"
#include "link/push_receiver.h"
#include "link/upstream.h"
#include "link/upstream_record.h"

#include <stdlib.h>

enum {
    REVIEW_REST = 10 /* times as long as a review of demand took: it may look at every subscription */
};

/* Once it has started, all of it belongs to the loop in `upstreams`. */
struct links {
    const struct module_wiring *daemon;
    struct upstream_wiring upstreams;
    struct push_receiver *receiver;
    struct observer observer;
    bool running;

    /* Names to sources. A link in the file hides an added one of the same name. */
    struct map configured;
    struct map added;
    struct map publishers;
    json_t *added_records; /* those that `added` was made from */

    struct map driven; /* keys to upstreams */
    struct timer reconciliation;
    struct timer review;
    int64_t next_review;
};

struct loop_call {
    struct links *links;
    void (*run)(struct links *links, struct map *configured);
    struct map *configured;
};

static void release_source(void *source)
{
    source_unref(source);
}

static void replace_sources(struct map *sources, struct map fresh)
{
    map_fini(sources, release_source);
    *sources = fresh;
}

static struct map read_configured(const struct module_wiring *daemon, const struct config *config)
{
    struct namespaces *namespaces = prefixes_configured(config);
    struct map sources = {0};

    for (const struct section *each = NULL; (each = config_next(config, "link", each));) {
        struct error error;
        json_t *record = link_definition_from_section(each, namespaces, &error);

        /* It passed the check a moment ago, so only a file that it names can have gone. */
        if (record)
            map_put_text(&sources, section_name(each),
                         source_of_link(daemon, section_name(each), record, true));
        else
            log_error("%s", error.text);
        json_decref(record);
    }
    namespaces_unref(namespaces);
    return sources;
}

static void read_added(struct links *links)
{
    json_t *records = broker_records(links->daemon->broker, RECORD_LINK);
    struct map sources = {0};
    const char *name;
    json_t *text;

    json_object_foreach (records, name, text) {
        bool known = json_equal(text, json_object_get(links->added_records, name));
        json_t *record = known ? NULL : json_loads(json_string_value(text), 0, NULL);
        struct source *source =
            known ? map_remove_text(&links->added, name) : source_of_link(links->daemon, name, record, false);

        if (source)
            map_put_text(&sources, name, source);
        else if (!known)
            log_error("the stored link \"%s\" cannot be read; remove it, and add it again", name);
        json_decref(record);
    }
    replace_sources(&links->added, sources);
    json_decref(links->added_records);
    links->added_records = records;
}

static void read_publishers(struct links *links)
{
    struct resource_list registrations = broker_list(links->daemon->broker, RESOURCE_REGISTRATION);
    struct map sources = {0};

    for (size_t i = 0; i < registrations.count; i++) {
        struct resource *registration = registrations.items[i];
        if (!registration->on_demand)
            continue;
        struct source *known = map_get_text(&links->publishers, registration->id);
        struct source *source = known && known->registration == registration
                                    ? source_ref(known)
                                    : source_of_registration(registration);
        if (source)
            map_put_text(&sources, registration->id, source);
    }
    replace_sources(&links->publishers, sources);
    resource_list_fini(&registrations);
}

/* Adds the source's feeds to `feeds`; and to `split` a whole one whose parts stand in for it. */
static void gather(const struct links *links, struct source *source, struct map *feeds, struct map *split)
{
    if (source->whole.key) {
        struct upstream_record stored = {0};
        if (source->part_count > 0)
            upstream_record_load(&stored, links->daemon->broker, source->whole.key);
        bool is_split = stored.split;
        upstream_record_fini(&stored);
        map_put_text(is_split ? split : feeds, source->whole.key, &source->whole);
        if (!is_split)
            return;
    }
    for (size_t i = 0; i < source->part_count; i++)
        map_put_text(feeds, source->parts[i].key, &source->parts[i]);
}

static bool drives(const struct links *links, const char *key)
{
    return broker_drives(links->daemon->broker, feed_key_title(key));
}

static void drive(struct links *links, const char *key, const struct feed *feed)
{
    if (!map_get_text(&links->driven, key) && drives(links, key))
        map_put_text(&links->driven, key, upstream_start(&links->upstreams, key, feed));
}

/* Gives an upstream to each feed that this node drives, and to each record that a former feed has left. */
static void reconcile(struct links *links)
{
    struct map feeds = {0};
    struct map split = {0};

    MAP_EACH (each, &links->configured)
        gather(links, each->value, &feeds, &split);
    MAP_EACH (each, &links->added)
        if (!map_get_text(&links->configured, each->key))
            gather(links, each->value, &feeds, &split);
    MAP_EACH (each, &links->publishers)
        gather(links, each->value, &feeds, &split);
    feed_table_set_feeds(links->upstreams.feed_table, &feeds);

    MAP_EACH (each, &feeds)
        drive(links, each->key, each->value);
    MAP_EACH (each, &links->driven) {
        if (drives(links, each->key) && !map_get_text(&split, each->key))
            upstream_set_feed(each->value, map_get_text(&feeds, each->key));
        else
            upstream_stop(map_remove_text(&links->driven, each->key));
    }

    json_t *records = broker_records(links->daemon->broker, RECORD_UPSTREAM);
    const char *key;
    json_t *text;
    json_object_foreach (records, key, text)
        if (!map_get_text(&feeds, key) && !map_get_text(&split, key))
            drive(links, key, NULL);
    json_decref(records);
    map_fini(&feeds, NULL);
    map_fini(&split, NULL);
}

static void on_reconciliation(struct timer *timer)
{
    reconcile(CONTAINER_OF(timer, struct links, reconciliation));
}

static void on_finished(struct upstream_wiring *wiring, const char *key)
{
    struct links *links = CONTAINER_OF(wiring, struct links, upstreams);

    upstream_stop(map_remove_text(&links->driven, key));
    timer_start(wiring->loop, &links->reconciliation, 0);
}

static void review_demand(struct timer *timer)
{
    struct links *links = CONTAINER_OF(timer, struct links, review);
    int64_t start = clock_steady(links->daemon->clock);

    MAP_EACH (each, &links->driven)
        upstream_review_demand(each->value);
    int64_t end = clock_steady(links->daemon->clock);
    links->next_review = end + REVIEW_REST * (end - start);
}

static void on_changes(struct observer *observer, unsigned changes)
{
    struct links *links = CONTAINER_OF(observer, struct links, observer);

    if (!links->running)
        return;
    if (changes & CHANGED_RECORDS)
        read_added(links);
    if (changes & CHANGED_REGISTRATIONS)
        read_publishers(links);
    if (changes & ~(unsigned)CHANGED_SUBSCRIPTIONS)
        reconcile(links);
    if ((changes & CHANGED_SUBSCRIPTIONS) && links->driven.count > 0) {
        int64_t rest = links->next_review - clock_steady(links->daemon->clock);
        timer_start(observer->loop, &links->review, rest > 0 ? rest : 0);
    }
}

/* Reads everything anew, so that a reload also finds the renewed certificates of added links. */
static void load(struct links *links, struct map *configured)
{
    if (configured)
        replace_sources(&links->configured, *configured);
    json_object_clear(links->added_records);
    links->running = true;
    on_changes(&links->observer, CHANGED_RECORDS | CHANGED_REGISTRATIONS);
}

static void release_upstream(void *upstream)
{
    upstream_stop(upstream);
}

static void halt(struct links *links, struct map *configured)
{
    (void)configured;
    links->running = false;
    timer_stop(links->upstreams.loop, &links->reconciliation);
    timer_stop(links->upstreams.loop, &links->review);
    map_fini(&links->driven, release_upstream);
}

static void run_on_loop(struct loop *loop, void *context)
{
    const struct loop_call *call = context;

    if (loop == call->links->upstreams.loop)
        call->run(call->links, call->configured);
}

static void on_own_loop(struct loop_call call)
{
    reactor_call_each(call.links->daemon->reactor, run_on_loop, &call);
}

static bool check(const struct config *config, const struct roles *roles, struct error *error)
{
    (void)roles;
    struct namespaces *namespaces = prefixes_configured(config);
    bool sound = true;

    for (const struct section *each = NULL; sound && (each = config_next(config, "link", each));) {
        json_t *record = link_definition_from_section(each, namespaces, error);

        sound =
            record && (link_definition_check_sign(record, config->settings->wss_certificate != NULL, error) ||
                       section_blame(each, "sign", error));
        json_decref(record);
    }
    namespaces_unref(namespaces);
    return sound;
}

static void *create(const struct module_wiring *daemon, struct error *error)
{
    (void)error;
    struct links *links = memory_new(sizeof *links);
    struct loop *loop = reactor_loop(daemon->reactor, reactor_loop_count(daemon->reactor) - 1);

    links->daemon = daemon;
    links->upstreams = (struct upstream_wiring){
        .daemon = daemon,
        .feed_table = feed_table_new(daemon),
        .loop = loop,
        .finished = on_finished,
        .budget = {.purpose = "calls to publishers",
                   .size = descriptor_shares(daemon->settings).publishers,
                   .metrics = daemon->metrics,
                   .used = METRIC_PUBLISHER_CALLS_OPEN,
                   .waiting = METRIC_PUBLISHER_CALLS_WAITING},
    };
    connection_budget_init(&links->upstreams.budget);
    permit_queue_init(&links->upstreams.permits, &links->upstreams.budget, loop);
    links->receiver = push_receiver_new(daemon, links->upstreams.feed_table);
    links->configured = read_configured(daemon, daemon->config);
    links->reconciliation.fire = on_reconciliation;
    links->review.fire = review_demand;
    links->observer.loop = loop;
    links->observer.changed = on_changes;
    broker_observe(daemon->broker, &links->observer);
    return links;
}

static void start(void *links)
{
    on_own_loop((struct loop_call){links, load, NULL});
}

static void reload(void *module, const struct config *config)
{
    struct links *links = module;
    struct map configured = read_configured(links->daemon, config);

    on_own_loop((struct loop_call){links, load, &configured});
}

static void stop(void *links, int64_t timeout)
{
    (void)timeout;
    on_own_loop((struct loop_call){links, halt, NULL});
}

static void destroy(void *module)
{
    struct links *links = module;

    map_fini(&links->configured, release_source);
    map_fini(&links->added, release_source);
    map_fini(&links->publishers, release_source);
    json_decref(links->added_records);
    permit_queue_fini(&links->upstreams.permits);
    connection_budget_fini(&links->upstreams.budget);
    feed_table_free(links->upstreams.feed_table);
    free(links->receiver);
    free(links);
}

const struct module link_module = {.check = check,
                                   .create = create,
                                   .start = start,
                                   .reload = reload,
                                   .stop = stop,
                                   .destroy = destroy,
                                   .routes = link_api_routes};
