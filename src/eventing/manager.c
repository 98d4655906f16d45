/* The subscription manager's operations. They work on any subscription, whichever standard made it. */
#include "eventing/expiry.h"
#include "eventing/fault.h"
#include "soapH.h"
#include "wsn/server/lease.h"

static void answer_renew(struct call *call, const struct resource *subscription)
{
    struct expiry_reply expiry;
    expiry_describe(&expiry, call, subscription->expires);
    const struct _wse__RenewResponse response = {.GrantedExpires = expiry.granted, .Expires = expiry.expires};
    CALL_REPLY(call, wse, RenewResponse, &response);
}

int __wse__RenewOp(struct soap *soap, struct _wse__Renew *request, struct _wse__RenewResponse *later)
{
    (void)request, (void)later;
    struct call *call = call_of(soap);

    /* An unknown subscription, or somebody else's, is the better answer than a bad time. */
    struct resource *subscription = wsn_expect_resource(call, RESOURCE_SUBSCRIPTION);
    if (!subscription)
        return CALL_TAKEN;
    resource_unref(subscription);

    struct error error;
    int64_t expires;
    if (wsn_check_children(call->envelope.operation, "Expires", &error) &&
        expiry_grant(call, &expires, &error))
        wsn_update_take(call, RESOURCE_SUBSCRIPTION, json_pack("{so}", "expires", lease_to_json(expires)),
                        answer_renew);
    else
        eventing_refuse(call, &error);
    return CALL_TAKEN;
}

int __wse__GetStatusOp(struct soap *soap, struct _wse__GetStatus *request,
                       struct _wse__GetStatusResponse *later)
{
    (void)request, (void)later;
    struct call *call = call_of(soap);
    struct resource *subscription = wsn_expect_resource(call, RESOURCE_SUBSCRIPTION);
    if (!subscription)
        return CALL_TAKEN;

    struct expiry_reply expiry;
    expiry_describe(&expiry, call, subscription->expires);
    resource_unref(subscription);
    const struct _wse__GetStatusResponse response = {.GrantedExpires = expiry.granted,
                                                     .Expires = expiry.expires};
    CALL_REPLY(call, wse, GetStatusResponse, &response);
    return CALL_TAKEN;
}

static void answer_unsubscribe(struct call *call, const struct resource *subscription)
{
    (void)subscription;
    if (eventing_target(call)->version->draft) {
        struct buffer text = {0};
        call_end_reply(call, call_begin_reply(call, &text, NULL), &text);
    } else {
        CALL_REPLY_EMPTY(call, wse, UnsubscribeResponse);
    }
}

int __wse__UnsubscribeOp(struct soap *soap, struct _wse__Unsubscribe *request,
                         struct _wse__UnsubscribeResponse *later)
{
    (void)request, (void)later;
    wsn_destroy(call_of(soap), RESOURCE_SUBSCRIPTION, answer_unsubscribe);
    return CALL_TAKEN;
}
