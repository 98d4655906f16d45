#include "wsn/server/lease.h"

#include "base/clock.h"
#include "wsn/server/options.h"

int64_t lease_limit(const struct settings *settings, enum resource_kind kind, int64_t now)
{
    bool limited = kind == RESOURCE_SUBSCRIPTION && settings->subscriptions_max_lease > 0;
    return limited ? now + settings->subscriptions_max_lease : TIME_NEVER;
}

int64_t lease_default(const struct settings *settings, enum resource_kind kind, int64_t now)
{
    int64_t limit = lease_limit(settings, kind, now);
    int64_t lease = kind == RESOURCE_SUBSCRIPTION ? settings->subscriptions_default_lease : 0;
    return lease > 0 && lease < limit - now ? now + lease : limit;
}

bool lease_grant(const struct wsn_services *services, enum resource_kind kind, int64_t now, const char *text,
                 int64_t *expires, struct error *error)
{
    const struct settings *settings = services->settings;
    struct error cause;
    *expires = TIME_NEVER;
    if (text && !xsd_parse_time_or_duration(text, now, expires, &cause))
        return error_set(error, ERROR_TERMINATION_TIME, "termination time: %s", cause.text);

    char time[XSD_TIME_SIZE];
    if (*expires <= now)
        return error_set(error, ERROR_TERMINATION_TIME,
                         "the termination time %.60s is not in the future; the broker's clock says %s",
                         text ? text : "", xsd_format_time(time, now));
    int64_t limit = lease_limit(settings, kind, now);
    if (*expires > limit && !services->for_onvif)
        return error_set(error, ERROR_TERMINATION_TIME,
                         "the longest lease is %s (subscriptions.max_lease); ask for less, and renew",
                         xsd_format_duration(time, settings->subscriptions_max_lease));
    if (*expires > limit)
        *expires = limit;
    return true;
}

json_t *lease_to_json(int64_t expires)
{
    return expires == TIME_NEVER ? json_null() : json_integer(expires);
}

char *lease_format(char text[XSD_TIME_SIZE], int64_t expires)
{
    return expires == TIME_NEVER ? NULL : xsd_format_time(text, expires);
}

bool lease_read(struct value *asked, const struct xml_element *operation, const char *name,
                struct error *error)
{
    return value_read(asked, operation, &(struct value_rule){name, VALUE_TIME, ERROR_TERMINATION_TIME, NULL},
                      error);
}
