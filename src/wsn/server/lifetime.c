/* The operations that end a resource, or change when it ends. */
#include "soapH.h"
#include "wsn/server/fault.h"
#include "wsn/server/lease.h"
#include "wsn/value.h"
#include "xml/times.h"

static void answer_renew(struct call *call, const struct resource *subscription)
{
    char now[XSD_TIME_SIZE];
    char expires[XSD_TIME_SIZE];
    const struct _wsnt__RenewResponse response = {
        .TerminationTime = lease_format(expires, subscription->expires),
        .CurrentTime = xsd_format_time(now, call->received),
    };
    CALL_REPLY(call, wsnt, RenewResponse, &response);
}

static json_t *expiry_patch(int64_t expires)
{
    return json_pack("{so}", "expires", lease_to_json(expires));
}

/* An unknown resource, or somebody else's, is the better answer than a bad time. */
static bool check_target(struct call *call, enum resource_kind kind)
{
    struct resource *resource = wsn_expect_resource(call, kind);
    bool found = resource != NULL;
    resource_unref(resource);
    return found;
}

static bool grant_renewal(struct call *call, int64_t *expires, struct error *error)
{
    struct value asked;
    if (!lease_read(&asked, call->envelope.operation, "TerminationTime", error))
        return false;
    if (!asked.text && !asked.is_nil)
        return error_set(
            error, ERROR_TERMINATION_TIME,
            "Renew needs a TerminationTime: a dateTime, a duration such as PT1H, or xsi:nil=\"true\"");
    return lease_grant(wsn_target(call)->services, RESOURCE_SUBSCRIPTION, call->received, asked.text, expires,
                       error);
}

int __wsnd__Renew(struct soap *soap, struct _wsnt__Renew *request, struct _wsnt__RenewResponse *later)
{
    (void)request, (void)later;
    struct call *call = call_of(soap);
    if (!check_target(call, RESOURCE_SUBSCRIPTION))
        return CALL_TAKEN;

    struct error error;
    int64_t expires = TIME_NEVER;
    if (grant_renewal(call, &expires, &error))
        wsn_update_take(call, RESOURCE_SUBSCRIPTION, expiry_patch(expires), answer_renew);
    else
        wsn_refuse(call, &error, NULL);
    return CALL_TAKEN;
}

static void answer_set_time(struct call *call, const struct resource *resource)
{
    char now[XSD_TIME_SIZE];
    char expires[XSD_TIME_SIZE];
    const struct _wsrl__SetTerminationTimeResponse response = {
        .NewTerminationTime = lease_format(expires, resource ? resource->expires : call->received),
        .CurrentTime = xsd_format_time(now, call->received),
    };
    CALL_REPLY(call, wsrl, SetTerminationTimeResponse, &response);
}

static bool read_requested_time(struct call *call, const char **text, int64_t *time, struct error *error)
{
    struct value instant;
    struct value duration;
    if (!lease_read(&instant, call->envelope.operation, "RequestedTerminationTime", error) ||
        !lease_read(&duration, call->envelope.operation, "RequestedLifetimeDuration", error))
        return false;
    int given = (instant.text != NULL) + (duration.text != NULL);
    *text = instant.text ? instant.text : duration.text;
    *time = TIME_NEVER;
    if (given == 1)
        return xsd_parse_time_or_duration(*text, call->received, time, error);
    return (given == 0 && instant.is_nil) ||
           error_set(error, ERROR_INVALID,
                     "give one of RequestedTerminationTime and RequestedLifetimeDuration");
}

static bool expect_lifetime(struct call *call)
{
    if (wsn_target(call)->kind != WSN_BROKER)
        return true;
    struct error error;
    error_set(&error, ERROR_UNSUPPORTED,
              "the broker itself does not end; send %s to the Address of a subscription, pull point or "
              "registration",
              wsn_target(call)->operation->name);
    wsn_refuse(call, &error, NULL);
    return false;
}

int __wsnd__SetTerminationTime(struct soap *soap, struct _wsrl__SetTerminationTime *request,
                               struct _wsrl__SetTerminationTimeResponse *later)
{
    (void)request, (void)later;
    struct call *call = call_of(soap);
    const struct wsn_target *target = wsn_target(call);
    if (!expect_lifetime(call) || !check_target(call, target->kind))
        return CALL_TAKEN;

    struct error error;
    const char *text = NULL;
    int64_t time = TIME_NEVER;
    if (!read_requested_time(call, &text, &time, &error))
        wsn_refuse(call, &error, NULL);
    else if (time <= call->received)
        wsn_destroy(call, target->kind, answer_set_time);
    else if (lease_grant(target->services, target->kind, call->received, text, &time, &error))
        wsn_update_take(call, target->kind, expiry_patch(time), answer_set_time);
    else
        wsn_refuse_as(call, WSN_FAULT_TIME_CHANGE_REJECTED, &error);
    return CALL_TAKEN;
}

static void answer_destroy(struct call *call, const struct resource *resource)
{
    (void)resource;
    CALL_REPLY_EMPTY(call, wsrl, DestroyResponse);
}

int __wsnd__Destroy(struct soap *soap, struct _wsrl__Destroy *request, struct _wsrl__DestroyResponse *later)
{
    (void)request, (void)later;
    struct call *call = call_of(soap);
    if (expect_lifetime(call))
        wsn_destroy(call, wsn_target(call)->kind, answer_destroy);
    return CALL_TAKEN;
}

static void answer_unsubscribe(struct call *call, const struct resource *resource)
{
    (void)resource;
    CALL_REPLY_EMPTY(call, wsnt, UnsubscribeResponse);
}

int __wsnd__Unsubscribe(struct soap *soap, struct _wsnt__Unsubscribe *request,
                        struct _wsnt__UnsubscribeResponse *later)
{
    (void)request, (void)later;
    wsn_destroy(call_of(soap), RESOURCE_SUBSCRIPTION, answer_unsubscribe);
    return CALL_TAKEN;
}

static void answer_destroy_pull_point(struct call *call, const struct resource *resource)
{
    (void)resource;
    CALL_REPLY_EMPTY(call, wsnt, DestroyPullPointResponse);
}

int __wsnd__DestroyPullPoint(struct soap *soap, struct _wsnt__DestroyPullPoint *request,
                             struct _wsnt__DestroyPullPointResponse *later)
{
    (void)request, (void)later;
    wsn_destroy(call_of(soap), RESOURCE_PULL_POINT, answer_destroy_pull_point);
    return CALL_TAKEN;
}

static void answer_destroy_registration(struct call *call, const struct resource *resource)
{
    (void)resource;
    CALL_REPLY_EMPTY(call, wsbr, DestroyRegistrationResponse);
}

int __wsnd__DestroyRegistration(struct soap *soap, struct _wsbr__DestroyRegistration *request,
                                struct _wsbr__DestroyRegistrationResponse *later)
{
    (void)request, (void)later;
    wsn_destroy(call_of(soap), RESOURCE_REGISTRATION, answer_destroy_registration);
    return CALL_TAKEN;
}
