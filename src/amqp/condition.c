#include "amqp/condition.h"

#include "base/text.h"

const char *amqp_condition_describe(pn_condition_t *condition, const char *words, struct error *error)
{
    const char *name = pn_condition_get_name(condition);
    const char *description = pn_condition_get_description(condition);

    if (name && description && *description)
        error_set(error, ERROR_UNAVAILABLE, "%s: %.300s (%.60s)", words, description, name);
    else if (name)
        error_set(error, ERROR_UNAVAILABLE, "%s: %.60s", words, name);
    else
        error_set(error, ERROR_UNAVAILABLE, "%s", words);
    return error->text;
}

static bool is_among(pn_condition_t *condition, const char *const *names)
{
    for (; *names; names++)
        if (text_equal(pn_condition_get_name(condition), *names))
            return true;
    return false;
}

bool amqp_condition_blames_message(pn_condition_t *condition)
{
    static const char *const names[] = {"amqp:decode-error", "amqp:invalid-field", "amqp:not-implemented",
                                        "amqp:link:message-size-exceeded", NULL};

    return is_among(condition, names);
}

static bool blames_broker(pn_condition_t *condition)
{
    static const char *const names[] = {"amqp:resource-limit-exceeded",
                                        "amqp:resource-locked",
                                        "amqp:resource-deleted",
                                        "amqp:unauthorized-access",
                                        "amqp:not-found",
                                        "amqp:connection:forced",
                                        NULL};

    return is_among(condition, names);
}

void amqp_condition_fail(struct bridge *bridge, pn_condition_t *condition, const char *words)
{
    struct error error;
    const char *cause = amqp_condition_describe(condition, words, &error);

    if (blames_broker(condition))
        bridge_fail(bridge, "%s", cause);
    else
        bridge_dropped(bridge, "%s", cause);
}
