#include "soap/call.h"

#include "base/text.h"
#include "frontend/http_login.h"
#include "soap/endpoint.h"
#include "soapH.h"

struct call *call_of(const struct soap *soap)
{
    return soap->user;
}

static void finish(struct call *call, int status, const struct buffer *text)
{
    struct http_request *request = call->request;
    const char *content_type = !text         ? NULL
                               : call->plain ? "text/plain; charset=utf-8"
                                             : envelope_versions[call->form.envelope].content_type;
    identity_unref(call->caller);
    reply_address_fini(&call->reply_address);
    envelope_fini(&call->envelope);
    free(call);
    http_reply(request, status, content_type, text ? text->data : "", text ? text->size : 0);
}

/* Only reference parameters are echoed, and no header of ours must be understood: anything else breaks some
 * client. */
static struct soap *begin(struct call *call, struct buffer *text, const char *action, const char *own,
                          const char *echoed)
{
    char *both = own && echoed ? text_format("%s%s", own, echoed) : NULL;
    const struct gsoap_headers headers = {
        .action = action,
        .relates_to = call->envelope.message_id,
        .to = call->form.addressing == ADDRESSING_2005_08
                  ? NULL
                  : addressing_versions[call->form.addressing].anonymous,
        .others = both  ? both
                  : own ? own
                        : echoed,
    };
    struct soap *writer = gsoap_begin_body(text, &call->form, &headers);
    free(both);
    return writer;
}

struct soap *call_begin_reply(struct call *call, struct buffer *text, const char *headers)
{
    return begin(call, text, call->reply_action, headers, call->reply_address.reply_headers);
}

void call_end_reply(struct call *call, struct soap *writer, struct buffer *text)
{
    gsoap_end_body(writer);
    finish(call, 200, text);
    buffer_fini(text);
}

void call_accept(struct call *call)
{
    finish(call, 202, NULL);
}

void call_fault(struct call *call, const struct fault *fault)
{
    const char *action =
        fault->action ? fault->action : addressing_versions[call->form.addressing].fault_action;
    struct buffer text = {0};
    if (call->plain) {
        buffer_printf(&text, "%s\n", fault->reason);
        http_reply_header(call->request, "X-Content-Type-Options", "nosniff");
    } else {
        struct soap *writer = begin(call, &text, action, fault->headers, call->reply_address.fault_headers);
        fault_write(writer, fault, call->form.envelope);
        gsoap_end_body(writer);
    }

    /* The statuses of SOAP 1.2 are those of plain HTTP. */
    int status = fault_status(fault, call->plain ? ENVELOPE_1_2 : call->form.envelope);
    if (status == 429 || status == 503)
        http_reply_header(call->request, "Retry-After", "1");
    metrics_add(call->endpoint->wiring.metrics, METRIC_SOAP_FAULTS, 1);
    finish(call, status, &text);
    buffer_fini(&text);
}

void call_refuse_login(struct call *call, const struct login_outcome *outcome)
{
    if (outcome->error.code == ERROR_UNAUTHENTICATED)
        http_login_invite(call->endpoint->wiring.auth, call->request, outcome);
    const struct fault fault = fault_of_error(&outcome->error);
    call_fault(call, &fault);
}

void call_refuse(struct call *call, const struct error *error)
{
    call_refuse_login(call, &(struct login_outcome){.error = *error});
}
