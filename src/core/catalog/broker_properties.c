#include "core/catalog/broker_properties.h"

#include "core/catalog/catalog.h"
#include "core/records.h"
#include "xml/document.h"
#include "xml/escape.h"

#include <stdlib.h>

#define BASE_NAMESPACE "http://docs.oasis-open.org/wsn/b-2"
#define BROKERED_NAMESPACE "http://docs.oasis-open.org/wsn/br-2"

struct snapshot {
    xmlDoc *document; /* NULL if a stored property is not XML */
    size_t size;
    uint64_t stamp;
    atomic_uint references;
};

struct topic_writer {
    bool (*visible)(void *context, const char *topic);
    void *context;
    const struct topic_tree *tree;
    struct buffer *document;
};

static bool is_visible(const char *topic, void *context)
{
    const struct topic_writer *writer = context;

    return writer->visible(writer->context, topic);
}

static bool any_topic(void *context, const char *topic)
{
    (void)context;
    (void)topic;
    return true;
}

static void write_topic_expression(const char *topic, enum topic_kind kind, const struct topic_rules *rules,
                                   void *context)
{
    struct topic_writer *writer = context;
    struct topic_spelling spelling;

    (void)kind;
    (void)rules;
    if (!is_visible(topic, writer))
        return;
    topic_key_spell(topic, topic_tree_prefixes(writer->tree), &spelling);
    const char *prefix = namespaces_lookup(spelling.namespaces, "wsnt") ? "wsnt-2" : "wsnt";
    buffer_printf(writer->document, "<%s:TopicExpression Dialect=\"" TOPIC_DIALECT_CONCRETE_URI "\"", prefix);
    namespaces_write(spelling.namespaces, writer->document);
    if (prefix[4])
        namespaces_write_binding(writer->document, prefix, BASE_NAMESPACE);
    buffer_append_byte(writer->document, '>');
    xml_escape_text(writer->document, spelling.text);
    buffer_printf(writer->document, "</%s:TopicExpression>", prefix);
    topic_spelling_fini(&spelling);
}

static void write_document(struct catalog *catalog, struct topic_writer *writer)
{
    struct buffer *document = writer->document;
    json_t *values = catalog_records(catalog, RECORD_PROPERTY);
    const char *name = NULL;
    json_t *value = NULL;

    writer->tree = catalog->definitions->tree;
    buffer_append_text(document,
                       "<wsnd:BrokerRP xmlns:wsnd=\"urn:wsnd:properties:1\" xmlns:wsnbr=\"" BROKERED_NAMESPACE
                       "\" xmlns:wsnt=\"" BASE_NAMESPACE "\">");
    if (writer->visible)
        topic_tree_each(writer->tree, NULL, write_topic_expression, writer);
    buffer_printf(document, "<wsnt:FixedTopicSet>%s</wsnt:FixedTopicSet>",
                  topic_tree_is_fixed(writer->tree) ? "true" : "false");
    for (enum topic_dialect dialect = TOPIC_SIMPLE; dialect < TOPIC_DIALECT_COUNT; dialect++)
        buffer_printf(document, "<wsnt:TopicExpressionDialect>%s</wsnt:TopicExpressionDialect>",
                      topic_dialect_uri(dialect, TOPIC_GENERATION_1_3));
    if (writer->visible)
        topic_tree_write(writer->tree, document, topic_tree_prefixes(writer->tree), is_visible, writer);
    buffer_printf(document, "<wsnbr:RequiresRegistration>%s</wsnbr:RequiresRegistration>",
                  catalog->wiring->settings->publishers_require_registration ? "true" : "false");
    json_object_foreach (values, name, value)
        buffer_append_text(document, json_string_value(value));
    buffer_append_text(document, "</wsnd:BrokerRP>");
    json_decref(values);
}

void broker_properties_write(struct broker_properties *properties,
                             bool (*visible)(void *context, const char *topic), void *context,
                             struct buffer *document)
{
    struct topic_writer writer = {.visible = visible, .context = context, .document = document};

    catalog_read(properties->catalog);
    write_document(properties->catalog, &writer);
    catalog_unlock(properties->catalog);
}

static void snapshot_unref(struct snapshot *snapshot)
{
    if (!snapshot || atomic_fetch_sub(&snapshot->references, 1) != 1)
        return;
    xmlFreeDoc(snapshot->document);
    free(snapshot);
}

void broker_properties_init(struct broker_properties *properties, struct catalog *catalog)
{
    *properties = (struct broker_properties){.catalog = catalog, .values_changed = 1, .changes = 1};
    pthread_mutex_init(&properties->lock, NULL);
}

void broker_properties_fini(struct broker_properties *properties)
{
    for (size_t i = 0; i < COUNT_OF(properties->snapshots); i++)
        snapshot_unref(properties->snapshots[i]);
    pthread_mutex_destroy(&properties->lock);
}

void broker_properties_note_values(struct broker_properties *properties)
{
    properties->values_changed = ++properties->changes;
}

void broker_properties_note_topics(struct broker_properties *properties)
{
    properties->topics_changed = ++properties->changes;
}

static bool reads_topics(const struct selector *precondition)
{
    return selector_may_read(precondition, "TopicSet") || selector_may_read(precondition, "TopicExpression");
}

static uint64_t stamp_of(const struct broker_properties *properties, bool with_topics)
{
    return with_topics ? properties->changes : properties->values_changed;
}

/* Under the catalog's read lock. */
static struct snapshot *take_snapshot(struct broker_properties *properties, bool with_topics)
{
    pthread_mutex_lock(&properties->lock);
    struct snapshot *snapshot = properties->snapshots[with_topics];
    if (!snapshot || snapshot->stamp != stamp_of(properties, with_topics)) {
        struct buffer text = {0};
        struct topic_writer writer = {.visible = with_topics ? any_topic : NULL, .document = &text};

        write_document(properties->catalog, &writer);
        snapshot_unref(snapshot);
        snapshot = properties->snapshots[with_topics] = memory_new(sizeof *snapshot);
        snapshot->document = xml_document_parse(text.data, text.size, XML_DOCUMENT_PORTABLE, NULL);
        snapshot->size = text.size;
        snapshot->stamp = stamp_of(properties, with_topics);
        atomic_init(&snapshot->references, 1);
        buffer_fini(&text);
    }
    atomic_fetch_add(&snapshot->references, 1);
    pthread_mutex_unlock(&properties->lock);
    return snapshot;
}

static enum filter_result evaluate_take(const struct broker_properties *properties, struct snapshot *snapshot,
                                        const struct selector *precondition, struct evaluator *evaluator,
                                        enum budget budget)
{
    enum filter_result result = FILTER_FALSE;
    struct event event;

    if (snapshot->document) {
        event_init_document(&event, snapshot->document, snapshot->size,
                            clock_wall(properties->catalog->wiring->clock));
        result = selector_evaluate(precondition, evaluator, &event, budget);
        event_fini(&event);
    }
    snapshot_unref(snapshot);
    return result;
}

enum filter_result broker_properties_judge(struct broker_properties *properties,
                                           const struct selector *precondition, struct evaluator *evaluator,
                                           struct precondition_cache *cache)
{
    enum {
        RESULT_BITS = 2
    };
    bool with_topics = reads_topics(precondition);
    uint64_t stamp = stamp_of(properties, with_topics);
    uint64_t cached = cache ? atomic_load(&cache->stamped_result) : 0;

    if (cached >> RESULT_BITS == stamp)
        return (enum filter_result)(cached & ((1U << RESULT_BITS) - 1));
    enum filter_result result = evaluate_take(properties, take_snapshot(properties, with_topics),
                                              precondition, evaluator, BUDGET_INLINE);
    if (cache && !selector_uses_time(precondition))
        atomic_store(&cache->stamped_result, stamp << RESULT_BITS | result);
    return result;
}

enum filter_result broker_properties_judge_slowly(struct broker_properties *properties,
                                                  const struct selector *precondition,
                                                  struct evaluator *evaluator)
{
    catalog_read(properties->catalog);
    struct snapshot *snapshot = take_snapshot(properties, reads_topics(precondition));
    catalog_unlock(properties->catalog);
    return evaluate_take(properties, snapshot, precondition, evaluator, BUDGET_POOL);
}
