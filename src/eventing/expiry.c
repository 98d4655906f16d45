#include "eventing/expiry.h"

#include "soapH.h"
#include "wsn/server/lease.h"
#include "xml/values.h"

static bool may_shorten(struct call *call, bool *allowed, struct error *error)
{
    const char *mark = xml_attribute(xml_child(call->envelope.operation, NULL, "Expires"), "", "BestEffort");
    struct error cause;
    *allowed = eventing_target(call)->version->draft;
    return *allowed || !mark || xsd_parse_boolean(mark, allowed, &cause) ||
           error_set(error, ERROR_TERMINATION_TIME, "BestEffort: %s", cause.text);
}

bool expiry_grant(struct call *call, int64_t *expires, struct error *error)
{
    struct eventing_target *eventing = eventing_target(call);
    const struct settings *settings = eventing->target.services->settings;
    const char *text = call_value(call, "Expires");
    if (!text) {
        *expires = lease_default(settings, RESOURCE_SUBSCRIPTION, call->received);
        return true;
    }

    struct error cause;
    bool best_effort;
    if (!may_shorten(call, &best_effort, error))
        return false;
    if (!xsd_parse_time_or_duration(text, call->received, expires, &cause))
        return error_set(error, ERROR_TERMINATION_TIME, "Expires: %s", cause.text);
    eventing->expiry_as_time = !xsd_is_duration(text);

    /* Less than a millisecond is not zero, and must not become "for ever". */
    if (!eventing->version->draft && xsd_is_duration(text) && !strpbrk(text, "123456789")) {
        text = NULL;
        *expires = TIME_NEVER;
    }
    int64_t limit = lease_limit(settings, RESOURCE_SUBSCRIPTION, call->received);
    if (best_effort && *expires > limit) {
        *expires = limit;
        return true;
    }
    return lease_grant(eventing->target.services, RESOURCE_SUBSCRIPTION, call->received, text, expires,
                       error);
}

void expiry_describe(struct expiry_reply *reply, struct call *call, int64_t expires)
{
    const struct eventing_target *eventing = eventing_target(call);
    if (expires == TIME_NEVER)
        xsd_format_duration(reply->text, 0);
    else if (eventing->expiry_as_time)
        xsd_format_time(reply->text, expires);
    else
        xsd_format_duration(reply->text, expires > call->received ? expires - call->received : 1);

    bool draft = eventing->version->draft;
    reply->granted = draft ? NULL : reply->text;
    reply->expires = draft && expires != TIME_NEVER ? reply->text : NULL;
}
