#include "eventing/expiry.h"

#include "soapH.h"
#include "wsn/server/lease.h"
#include "wsn/value.h"
#include "xml/values.h"

static bool may_shorten(struct call *call, const struct xml_element *expires, bool *allowed,
                        struct error *error)
{
    const char *mark = xml_attribute(expires, "", "BestEffort");
    struct error cause;
    *allowed = eventing_target(call)->version->draft;
    return *allowed || !mark || xsd_parse_boolean(mark, allowed, &cause) ||
           error_set(error, ERROR_TERMINATION_TIME, "BestEffort: %s", cause.text);
}

bool expiry_grant(struct call *call, int64_t *expires, struct error *error)
{
    struct eventing_target *eventing = eventing_target(call);
    const struct settings *settings = eventing->target.services->settings;
    struct value asked;
    if (!lease_read(&asked, call->envelope.operation, "Expires", error))
        return false;
    const char *text = asked.text;
    if (!text) {
        *expires = lease_default(settings, RESOURCE_SUBSCRIPTION, call->received);
        return true;
    }

    struct error cause;
    bool best_effort;
    if (!may_shorten(call, asked.element, &best_effort, error))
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
