#include "handler/module.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "frontend/declared.h"
#include "handler/definition.h"
#include "handler/sink.h"

#include <stdlib.h>

/* Whatever [qos] and the topics say for subscriptions, a handler by default keeps all and keeps the order. */
static bool complete_policy(json_t *record, const struct section *section, const struct settings *settings,
                            struct error *error)
{
    json_t *policy =
        json_pack("{ss ss ss ss ss}", "EventReliability", "Persistent", "ConnectionReliability", "Persistent",
                  "OrderPolicy", "FifoOrder", "OnResume", "All", "PacingInterval", "PT0S");

    json_object_set_new(policy, "MaximumBatchSize", json_sprintf("%d", (int)settings->qos_batch_size_cap));
    json_object_update(policy, json_object_get(record, "policy"));
    json_object_set_new(record, "policy", policy);
    if (!json_object_get(policy, "StartFrom"))
        return true;
    error_set(error, ERROR_POLICY_UNSUPPORTED, "a handler cannot start in the past");
    return section_blame(section, "policy", error);
}

static bool declare_one(const struct config *config, const struct section *section, int rank,
                        struct declarations *declarations, struct error *error)
{
    const char *url = section_text(section, "url");
    char *address = url ? text_duplicate(url) : text_format("xslt:%s", section_name(section));
    json_t *record = declarations_add(
        declarations,
        &(struct declaration){
            .kind = "handler", .section = section, .sink = HANDLER_SINK, .consumer = address, .single = url},
        error);

    free(address);
    if (!record)
        return false;
    json_object_set_new(record, "handler",
                        json_pack("{si sb}", "rank", rank, "in_front", !section_text(section, "publish_to")));
    return complete_policy(record, section, config->settings, error);
}

static bool declare(const struct config *config, struct declarations *declarations, struct error *error)
{
    int rank = 0;

    for (const struct section *section = NULL; (section = config_next(config, "handler", section));)
        if (!declare_one(config, section, ++rank, declarations, error))
            return false;
    return true;
}

static bool check(const struct config *config, const struct roles *roles, struct error *error)
{
    (void)roles;
    return handler_definitions_check(config, error);
}

/* A file may have changed since the check. */
static struct map read_definitions(const struct config *config)
{
    struct map definitions = {0};
    struct error error;

    for (const struct section *section = NULL; (section = config_next(config, "handler", section));) {
        struct handler_definition *definition = handler_definition_read(config, section, &error);

        if (definition)
            map_put_text(&definitions, definition->name, definition);
        else
            log_error("%s; its messages wait until a reload", error.text);
    }
    return definitions;
}

static void *create(const struct module_wiring *wiring, struct error *error)
{
    (void)error;
    return handler_sink_new(wiring);
}

static void reload(void *sink, const struct config *config)
{
    handler_sink_define_take(sink, read_definitions(config));
}

static void start(void *sink)
{
    reload(sink, handler_sink_wiring(sink)->config);
}

static void stop(void *sink, int64_t timeout)
{
    handler_sink_stop(sink, timeout);
}

static void destroy(void *sink)
{
    handler_sink_free(sink);
}

const struct module handler_module = {.check = check,
                                      .declare = declare,
                                      .create = create,
                                      .start = start,
                                      .reload = reload,
                                      .stop = stop,
                                      .destroy = destroy};
