#include "core/catalog/broker_properties.h"

#include "core/catalog/catalog.h"
#include "core/records.h"
#include "topic/listing.h"
#include "xml/document.h"
#include "xml/escape.h"

#include <stdlib.h>
#include <string.h>

#define BASE_NAMESPACE "http://docs.oasis-open.org/wsn/b-2"
#define BROKERED_NAMESPACE "http://docs.oasis-open.org/wsn/br-2"

enum {
    RESULT_BITS = 2
};

struct topic_writer {
    const struct topic_tree *tree;
    struct buffer *document;
};

static void write_topic_expression(const char *topic, enum topic_kind kind, const struct topic_rules *rules,
                                   void *context)
{
    struct topic_writer *writer = context;
    struct topic_spelling spelling;

    (void)kind;
    (void)rules;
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

void broker_properties_render(const struct settings *settings, json_t *values, const struct topic_tree *tree,
                              struct buffer *document)
{
    const char *name = NULL;
    json_t *value = NULL;

    buffer_append_text(document,
                       "<wsnd:BrokerRP xmlns:wsnd=\"urn:wsnd:properties:1\" xmlns:wsnbr=\"" BROKERED_NAMESPACE
                       "\" xmlns:wsnt=\"" BASE_NAMESPACE "\">");
    if (tree)
        topic_tree_each(tree, NULL, write_topic_expression, &(struct topic_writer){tree, document});
    buffer_printf(document, "<wsnt:FixedTopicSet>%s</wsnt:FixedTopicSet>",
                  settings->topics_fixed ? "true" : "false");
    for (enum topic_dialect dialect = TOPIC_SIMPLE; dialect < TOPIC_DIALECT_COUNT; dialect++)
        buffer_printf(document, "<wsnt:TopicExpressionDialect>%s</wsnt:TopicExpressionDialect>",
                      topic_dialect_uri(dialect, TOPIC_GENERATION_1_3));
    if (tree)
        topic_tree_write(tree, document, topic_tree_prefixes(tree), NULL, NULL);
    buffer_printf(document, "<wsnbr:RequiresRegistration>%s</wsnbr:RequiresRegistration>",
                  settings->publishers_require_registration ? "true" : "false");
    json_object_foreach (values, name, value)
        buffer_append_text(document, json_string_value(value));
    buffer_append_text(document, "</wsnd:BrokerRP>");
}

void broker_properties_write(struct broker_properties *properties, topic_test *visible, void *context,
                             struct buffer *document)
{
    struct catalog *catalog = properties->catalog;

    catalog_read(catalog);
    json_t *values = catalog_records(catalog, RECORD_PROPERTY);
    struct topic_listing *listing =
        visible ? topic_listing_new(catalog->definitions->tree, NULL, NULL) : NULL;
    catalog_unlock(catalog);

    struct topic_tree *tree = listing ? topic_listing_build_take(listing, visible, context) : NULL;
    broker_properties_render(catalog->wiring->settings, values, tree, document);
    topic_tree_free(tree);
    json_decref(values);
}

void broker_properties_init(struct broker_properties *properties, struct catalog *catalog)
{
    *properties = (struct broker_properties){.catalog = catalog, .changes = 1};
    pthread_mutex_init(&properties->lock, NULL);
}

void broker_properties_fini(struct broker_properties *properties)
{
    xmlFreeDoc(properties->document);
    pthread_mutex_destroy(&properties->lock);
}

void broker_properties_note_change(struct broker_properties *properties)
{
    xmlFreeDoc(properties->document);
    properties->document = NULL;
    properties->made = false;
    properties->changes++;
}

bool precondition_reads_topics(const struct selector *precondition)
{
    return selector_may_read(precondition, "TopicSet") || selector_may_read(precondition, "TopicExpression");
}

static void make_document(struct broker_properties *properties)
{
    const struct catalog *catalog = properties->catalog;
    struct buffer text = {0};

    properties->size = 0;
    MAP_EACH (entry, catalog_kind(catalog, RECORD_PROPERTY))
        properties->size += strlen(((const struct kept_record *)entry->value)->value);
    if (properties->size > CATALOG_LARGEST_DOCUMENT)
        return;
    json_t *values = catalog_records(catalog, RECORD_PROPERTY);
    broker_properties_render(catalog->wiring->settings, values, NULL, &text);
    properties->document = xml_document_parse(text.data, text.size, XML_DOCUMENT_PORTABLE, NULL);
    properties->size = text.size;
    buffer_fini(&text);
    json_decref(values);
}

enum filter_result broker_properties_evaluate(struct broker_properties *properties,
                                              const struct selector *precondition,
                                              struct evaluator *evaluator, struct event *message,
                                              struct precondition_cache *cache)
{
    uint64_t cached = cache ? atomic_load(&cache->stamped_result) : 0;
    struct event event;

    if (cached >> RESULT_BITS == properties->changes)
        return (enum filter_result)(cached & ((1U << RESULT_BITS) - 1));
    if (precondition_reads_topics(precondition) ||
        message->inline_work >= properties->catalog->wiring->settings->limits_inline_filter_total_steps)
        return FILTER_OVERRAN;
    pthread_mutex_lock(&properties->lock);
    if (!properties->made)
        make_document(properties);
    properties->made = true;
    pthread_mutex_unlock(&properties->lock);
    if (!properties->document)
        return FILTER_OVERRAN;

    event_init_document(&event, properties->document, properties->size, message->now);
    enum filter_result result = selector_evaluate(precondition, evaluator, &event, BUDGET_INLINE);
    message->inline_work += event.inline_work;
    event_fini(&event);
    if (cache && !selector_uses_time(precondition))
        atomic_store(&cache->stamped_result, properties->changes << RESULT_BITS | result);
    return result;
}
