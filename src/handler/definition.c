#include "handler/definition.h"

#include "base/memory.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static bool read_publish_to(struct handler_definition *definition, const char *text,
                            const struct namespaces *prefixes, struct error *error)
{
    struct topic_expression *topic = topic_expression_parse_configured(text, prefixes, error);

    if (!topic)
        return false;
    definition->publish_to = text_duplicate(topic_expression_key(topic));
    topic_expression_unref(topic);
    if (!definition->publish_to)
        return error_set(error, ERROR_INVALID, "it must name one topic, such as m:Audit/Orders");
    return !topic_key_is_system(definition->publish_to) ||
           error_set(error, ERROR_INVALID, "only the broker publishes on the system topics");
}

static bool read_topics(struct handler_definition *definition, const struct section *section,
                        const struct namespaces *prefixes, struct error *error)
{
    const char *topics = section_text(section, "topics");
    const char *publish_to = section_text(section, "publish_to");

    if (!topics) {
        error_set(error, ERROR_INVALID, "it needs topics, such as m:Orders//.");
        return section_blame(section, NULL, error);
    }
    definition->topics = topic_expression_parse_configured(topics, prefixes, error);
    if (!definition->topics)
        return section_blame(section, "topics", error);
    if (publish_to)
        return read_publish_to(definition, publish_to, prefixes, error) ||
               section_blame(section, "publish_to", error);
    if (!strstr(topic_expression_canonical(definition->topics), TOPIC_SYSTEM_KEY("")))
        return true;
    error_set(error, ERROR_INVALID, "no handler can stand in front of a system topic; give it a publish_to");
    return section_blame(section, "topics", error);
}

static bool read_stylesheet(struct handler_definition *definition, const struct section *section,
                            const struct settings *settings, struct error *error)
{
    static const char *const service_keys[] = {"url", "token_file",  "user", "password_file",
                                               "ca",  "certificate", "key"};
    const struct stylesheet_budget budget = {.time = section_number(section, "max_time"),
                                             .memory = section_number(section, "max_memory"),
                                             .result_size = settings->limits_max_body_size};

    for (size_t i = 0; i < COUNT_OF(service_keys); i++) {
        if (section_text(section, service_keys[i])) {
            error_set(error, ERROR_INVALID, "this is for an HTTP service, and the handler has a stylesheet");
            return section_blame(section, service_keys[i], error);
        }
    }
    definition->stylesheet = stylesheet_load(section_text(section, "xslt"), &budget, error);
    return definition->stylesheet || section_blame(section, "xslt", error);
}

static bool read_service(struct handler_definition *definition, const struct section *section,
                         struct error *error)
{
    if (!section_text(section, "url")) {
        error_set(error, ERROR_INVALID, "it needs xslt, a stylesheet's file, or url, an HTTP service");
        return section_blame(section, NULL, error);
    }
    definition->format = (enum webhook_format)section_number(section, "format");
    definition->webhook = webhook_from_section(section, error);
    return definition->webhook != NULL;
}

struct handler_definition *handler_definition_read(const struct config *config, const struct section *section,
                                                   struct error *error)
{
    struct handler_definition *definition = memory_new(sizeof *definition);
    struct namespaces *prefixes = prefixes_configured(config);

    atomic_init(&definition->references, 1);
    definition->format = WEBHOOK_XML;
    definition->name = text_format("handler %s", section_name(section));
    bool good = read_topics(definition, section, prefixes, error) &&
                (section_text(section, "xslt") ? read_stylesheet(definition, section, config->settings, error)
                                               : read_service(definition, section, error));
    namespaces_unref(prefixes);
    if (good)
        return definition;
    handler_definition_unref(definition);
    return NULL;
}

struct handler_definition *handler_definition_ref(struct handler_definition *definition)
{
    atomic_fetch_add(&definition->references, 1);
    return definition;
}

void handler_definition_unref(struct handler_definition *definition)
{
    if (!definition || atomic_fetch_sub(&definition->references, 1) != 1)
        return;
    stylesheet_free(definition->stylesheet);
    webhook_unref(definition->webhook);
    topic_expression_unref(definition->topics);
    free(definition->publish_to);
    free(definition->name);
    free(definition);
}

/* A handler, in a depth-first search along publish_to. */
struct node {
    const struct section *section;
    struct handler_definition *definition;
    struct node *previous; /* on the path */
    struct node *next;
    size_t tried; /* how many of the nodes have been looked at as the next */
    bool is_on_path;
};

static bool feeds(const struct node *from, const struct node *to)
{
    return from->definition->publish_to &&
           topic_expression_matches(to->definition->topics, from->definition->publish_to);
}

/* The path leads from `first` to `last`, which feeds it. */
static bool refuse_cycle(const struct node *first, const struct node *last, struct error *error)
{
    struct buffer names = {0};

    for (const struct node *node = first; node; node = node == last ? NULL : node->next)
        buffer_printf(&names, "%s -> ", section_name(node->section));
    error_set(error, ERROR_INVALID, "its results would go round in a cycle: %s%s", names.data,
              section_name(first->section));
    buffer_fini(&names);
    return section_blame(last->section, "publish_to", error);
}

static bool check_paths_from(struct node *at, struct node *nodes, size_t count, struct error *error)
{
    while (at) {
        at->is_on_path = at->tried < count;
        if (!at->is_on_path) {
            at = at->previous;
            continue;
        }
        struct node *next = &nodes[at->tried++];
        if (!feeds(at, next))
            continue;
        if (next->is_on_path)
            return refuse_cycle(next, at, error);
        at->next = next;
        next->previous = at;
        at = next;
    }
    return true;
}

bool handler_definitions_check(const struct config *config, struct error *error)
{
    struct node *nodes = memory_array(config->section_count, sizeof *nodes);
    size_t count = 0;
    bool good = true;

    for (const struct section *section = NULL; good && (section = config_next(config, "handler", section));) {
        nodes[count] =
            (struct node){.section = section, .definition = handler_definition_read(config, section, error)};
        good = nodes[count++].definition != NULL;
    }
    for (size_t i = 0; good && i < count; i++) {
        nodes[i].previous = NULL;
        good = check_paths_from(&nodes[i], nodes, count, error);
    }
    for (size_t i = 0; i < count; i++)
        handler_definition_unref(nodes[i].definition);
    free(nodes);
    return good;
}
