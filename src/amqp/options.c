#include "amqp/options.h"

#include "base/memory.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

/* A bare name is refused, since brokers differ on whether it is a topic or a queue. */
static bool read_address(struct amqp_options *options, const struct section *section, struct error *error)
{
    const char *address = section_text(section, "address");

    options->is_topic = address && text_starts(address, "topic://");
    if (!address || !(options->is_topic || text_starts(address, "queue://")) || text_ends(address, "://")) {
        error_set(error, ERROR_INVALID, "name the JMS destination as topic://NAME or queue://NAME");
        return section_blame(section, "address", error);
    }
    options->address = text_duplicate(address);
    options->name = strstr(options->address, "://") + strlen("://");
    return true;
}

static bool refuse(const struct section *section, const char *key, const char *problem, struct error *error)
{
    error_set(error, ERROR_INVALID, "%s", problem);
    return section_blame(section, key, error);
}

static bool check_directions(const struct bridge_definition *definition, const struct section *section,
                             struct error *error)
{
    static const char *const receiving_keys[] = {"into", "accept", "jms_selector"};
    const struct amqp_options *options = definition->options;

    if (!options->receives) {
        for (size_t i = 0; i < COUNT_OF(receiving_keys); i++)
            if (section_text(section, receiving_keys[i]))
                return refuse(section, receiving_keys[i], "it has no effect without receive = yes", error);
        return definition->send || refuse(section, NULL, "give it send, receive = yes, or both", error);
    }
    if (definition->send && !options->is_topic)
        return refuse(section, "receive",
                      "the bridge would take its own messages off the queue; use a section and a queue for "
                      "each direction",
                      error);
    if (!definition->send && !options->into && !options->accept)
        return refuse(section, "receive", "say with into or accept on which topics to publish", error);
    return true;
}

bool amqp_options_read(struct bridge_definition *definition, const struct section *section,
                       const struct namespaces *prefixes, struct error *error)
{
    struct amqp_options *options = definition->options = memory_new(sizeof *options);
    const char *accept = section_text(section, "accept");

    options->receives = section_flag(section, "receive");
    options->jms_selector = text_duplicate(section_text(section, "jms_selector"));
    options->client_id = text_duplicate(section_text(section, "client_id"));
    if (!read_address(options, section, error) ||
        !bridge_definition_topic(section, "into", prefixes, &options->into, error))
        return false;
    if (accept && !(options->accept = topic_expression_parse_configured(accept, prefixes, error)))
        return section_blame(section, "accept", error);
    json_object_set_new(definition->details, "address", json_string(options->address));
    if (options->client_id)
        json_object_set_new(definition->details, "client_id", json_string(options->client_id));
    return check_directions(definition, section, error);
}

void amqp_options_free(void *state)
{
    struct amqp_options *options = state;

    if (!options)
        return;
    free(options->address);
    free(options->into);
    topic_expression_unref(options->accept);
    free(options->jms_selector);
    free(options->client_id);
    free(options);
}
