#include "link/source.h"

#include "base/json.h"
#include "base/map.h"
#include "base/memory.h"
#include "base/text.h"
#include "filter/selector.h"
#include "soap/http_binding.h"
#include "wsn/server/registration.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Apache CXF has an address for each port type, and wsnd answers at both. */
static char *pull_point_factory(const json_t *record, const char *endpoint)
{
    static const char broker[] = "/NotificationBroker";

    if (json_member_text(record, "pull_point_url"))
        return text_duplicate(json_member_text(record, "pull_point_url"));
    if (!text_ends(endpoint, broker))
        return text_duplicate(endpoint);
    return text_format("%.*s/CreatePullPoint", (int)(strlen(endpoint) - strlen(broker)), endpoint);
}

static void read_access(struct source *source)
{
    const json_t *record = source->record;
    const struct wsn_version *version = wsn_version_named(json_member_text(record, "version"));
    struct qos_policy own = {0};

    if (json_member_text(record, "soap_action"))
        qos_policy_set(&own, "SoapAction", json_member_text(record, "soap_action"), NULL);
    source->soap_action = (enum soap_action)own.soap_action;
    source->version = version ? version : WSN_1_3;
    envelope_version_find(json_member_text(record, "soap"), &source->envelope);
    if (json_object_get(record, "reference"))
        reference_from_json(&source->endpoint, json_object_get(record, "reference"), NULL);
    free(source->endpoint.address);
    source->endpoint.address = http_binding_to(json_member_text(record, "url"), source->url);
    source->pull_point_factory.address = pull_point_factory(record, source->endpoint.address);

    source->user = text_duplicate(json_member_text(record, "user") ? json_member_text(record, "user")
                                                                   : source->url->user);
    link_definition_password(record, &source->password, &source->problem);
    link_definition_tls(record, &source->tls, &source->problem);
    if (!source->password)
        source->password = text_duplicate(source->url->password ? source->url->password : "");
}

struct source *source_restore(const char *title, const json_t *record)
{
    struct url *url =
        json_member_text(record, "url") ? url_parse(json_member_text(record, "url"), NULL) : NULL;
    if (!url)
        return NULL;

    struct source *source = memory_new(sizeof *source);
    atomic_init(&source->references, 1);
    source->title = text_duplicate(title);
    source->kind = text_starts(title, RECORD_LINK " ") ? RECORD_LINK : SOURCE_PUBLISHER;
    source->name = source->title + strlen(source->kind) + 1;
    source->record = json_deep_copy(record);
    source->url = url;
    source->configured = json_is_true(json_object_get(record, "configured"));
    source->pull = text_equal(json_member_text(record, "mode"), "pull");
    source->on_demand = json_is_true(json_object_get(record, "on_demand"));
    source->sign = json_is_true(json_object_get(record, "sign"));
    source->callback = json_member_text(source->record, "callback_url");
    link_definition_policy(record, &source->policy, NULL);
    read_access(source);
    return source;
}

/* A password or a certificate may change under a subscription; its owner and its terms may not. */
static void feed_init_take(struct feed *feed, struct source *source, struct topic_expression *topics,
                           json_t *filter)
{
    char *terms = json_dumps(filter, JSON_COMPACT | JSON_SORT_KEYS);
    const char *policy = json_member_text(source->record, "policy");
    char *all = text_format("%s\n%s\n%s\n%s\n%s\n%d %d%s", source->endpoint.address,
                            source->pull ? "" : source->callback, source->user ? source->user : "",
                            terms ? terms : "", policy ? policy : "", source->on_demand, source->envelope,
                            source->sign ? " signed" : "");

    *feed =
        (struct feed){source, text_format("%016" PRIx64 " %s", stable_hash(all, strlen(all)), source->title),
                      topics, filter};
    free(all);
    free(terms);
}

const char *feed_key_title(const char *key)
{
    const char *space = strchr(key, ' ');
    return space ? space + 1 : key;
}

static void add_filter_part(json_t *filter, const char *kind, const char *dialect, const char *text,
                            const struct namespaces *namespaces)
{
    if (!text)
        return;
    struct namespaces *used = namespaces_used_by(namespaces, text);
    json_array_append_new(filter, json_pack("{ss ss ss so}", "kind", kind, "dialect", dialect, "text", text,
                                            "namespaces", namespaces_to_json(used)));
    namespaces_unref(used);
}

/* Topics go in the plainest dialect, and with the operator's prefixes: some brokers know no other dialect,
 * and compare topics as text. */
static json_t *link_filter(const json_t *record, const struct topic_expression *topics)
{
    struct namespaces *namespaces = namespaces_from_json(json_object_get(record, "namespaces"), NULL);
    json_t *filter = json_array();

    if (topics) {
        struct topic_spelling spelling;
        enum topic_dialect dialect = topic_expression_spell(topics, namespaces, &spelling);
        add_filter_part(filter, "topic", topic_dialect_uri(dialect, TOPIC_GENERATION_1_3), spelling.text,
                        spelling.namespaces);
        topic_spelling_fini(&spelling);
    }
    add_filter_part(filter, "selector", SELECTOR_DIALECT_XPATH, json_member_text(record, "selector"),
                    namespaces);
    add_filter_part(filter, "selector", SELECTOR_DIALECT_CONSTRAINT, json_member_text(record, "where"),
                    namespaces);
    namespaces_unref(namespaces);
    return filter;
}

/* A listener on every address has no URL that another machine could use, so the host's name stands in. */
static char *callback_base(const struct module_wiring *wiring, const json_t *record)
{
    const char *given = json_member_text(record, "callback_url");
    if (given || (given = wiring->settings->server_public_url))
        return memory_copy(given, strlen(given) - text_ends(given, "/"));

    const char *bound = http_listener_url(wiring->listener);
    char host[ADDRESS_HOST_SIZE] = "";
    if ((!strstr(bound, "//0.0.0.0:") && !strstr(bound, "//[::]:")) ||
        gethostname(host, sizeof host - 1) != 0)
        return text_duplicate(bound);
    return text_format("%s://%s:%d", wiring->tls ? "https" : "http", host,
                       http_listener_port(wiring->listener));
}

struct source *source_of_link(const struct module_wiring *wiring, const char *name, const json_t *record,
                              bool configured)
{
    struct topic_expression *topics = NULL;
    if (!link_definition_topics(record, &topics, NULL))
        return NULL;

    json_t *complete = json_deep_copy(record);
    char *callback = callback_base(wiring, record);
    char *title = text_format(RECORD_LINK " %s", name);
    json_object_set_new(complete, "callback_url", json_string_nocheck(callback));
    json_object_set_new(complete, "configured", json_boolean(configured));
    struct source *source = source_restore(title, complete);
    json_decref(complete);
    free(callback);
    free(title);
    if (!source) {
        topic_expression_unref(topics);
        return NULL;
    }

    feed_init_take(&source->whole, source, topics, link_filter(record, topics));
    size_t count = topics ? topic_expression_path_count(topics) : 0;
    source->parts = memory_array(count, sizeof *source->parts);
    for (size_t i = 0; count > 1 && i < count; i++) {
        struct topic_expression *path = topic_expression_path(topics, i);
        feed_init_take(&source->parts[source->part_count++], source, path, link_filter(record, path));
    }
    return source;
}

/* A publisher is asked for its topics in its own words. */
static void add_registered_part(struct source *source, const json_t *part)
{
    struct namespaces *namespaces = namespaces_from_json(json_object_get(part, "namespaces"), NULL);
    struct topic_expression *topics = topic_expression_parse(
        &(struct topic_source){
            .dialect = json_member_text(part, "dialect"), json_member_text(part, "text"), namespaces},
        NULL, NULL);

    namespaces_unref(namespaces);
    bool wanted = topics != NULL;
    for (size_t i = 0; wanted && i < source->part_count; i++)
        wanted = !text_equal(topic_expression_canonical(topics),
                             topic_expression_canonical(source->parts[i].topics));
    if (wanted)
        feed_init_take(&source->parts[source->part_count++], source, topics,
                       json_pack("[o]", json_deep_copy(part)));
    else
        topic_expression_unref(topics);
}

static struct source *restore_publisher(const char *id, const struct registration_form *form,
                                        const json_t *policy)
{
    char *title = text_format(SOURCE_PUBLISHER " %s", id);
    json_t *record = json_pack("{ss so ss ss ss ss sb ss* sb}", "url", form->publisher.address, "reference",
                               reference_to_json(&form->publisher), "version", form->version->name, "soap",
                               envelope_versions[form->envelope].name, "callback_url", form->base_url, "mode",
                               "push", "on_demand", true, "soap_action",
                               json_member_text(policy, "SoapAction"), "sign", form->sign);
    struct source *source = source_restore(title, record);

    json_decref(record);
    free(title);
    return source;
}

struct source *source_of_registration(struct resource *registration)
{
    json_t *record = resource_record(registration);
    const json_t *filter = json_object_get(record, "filter");
    struct registration_form form;

    registration_form_read(&form, record);
    struct source *source =
        form.demand ? restore_publisher(registration->id, &form, json_object_get(record, "policy")) : NULL;
    if (source) {
        source->registration = resource_ref(registration);
        source->parts = memory_array(json_array_size(filter), sizeof *source->parts);
        for (size_t i = 0; i < json_array_size(filter); i++)
            add_registered_part(source, json_array_get(filter, i));
    }
    registration_form_fini(&form);
    json_decref(record);
    return source;
}

bool feed_is_shadowed(const struct feed *feed, const char *topic)
{
    if (feed == &feed->source->whole || !topic || !topic_expression_matches(feed->topics, topic))
        return false;
    for (const struct feed *earlier = feed->source->parts; earlier < feed; earlier++)
        if (topic_expression_matches(earlier->topics, topic))
            return true;
    return false;
}

struct source *source_ref(struct source *source)
{
    atomic_fetch_add(&source->references, 1);
    return source;
}

static void feed_fini(struct feed *feed)
{
    free(feed->key);
    topic_expression_unref(feed->topics);
    json_decref(feed->filter);
}

void source_unref(struct source *source)
{
    if (!source || atomic_fetch_sub(&source->references, 1) > 1)
        return;
    feed_fini(&source->whole);
    for (size_t i = 0; i < source->part_count; i++)
        feed_fini(&source->parts[i]);
    free(source->parts);
    reference_fini(&source->endpoint);
    reference_fini(&source->pull_point_factory);
    resource_unref(source->registration);
    json_decref(source->record);
    url_free(source->url);
    tls_free(source->tls);
    free(source->user);
    free(source->password);
    free(source->title);
    free(source);
}
