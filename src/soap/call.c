#include "soap/call.h"

#include "frontend/http_login.h"
#include "soap/endpoint.h"
#include "soapH.h"

struct call *call_of(const struct soap *soap)
{
    return soap->user;
}

const char *call_value(const struct call *call, const char *name)
{
    const struct xml_element *child = xml_child(call->envelope.operation, NULL, name);
    while (child && !*child->text)
        child = xml_next(child, NULL, name);
    return child ? child->text : NULL;
}

static void finish(struct call *call, int status, const struct buffer *text)
{
    struct http_request *request = call->request;
    const char *content_type = !text         ? NULL
                               : call->plain ? "text/plain; charset=utf-8"
                                             : envelope_versions[call->form.envelope].content_type;
    identity_unref(call->caller);
    envelope_fini(&call->envelope);
    free(call);
    http_reply(request, status, content_type, text ? text->data : "", text ? text->size : 0);
}

/* No header of the request is echoed, and none of ours must be understood: either breaks some client. */
static struct soap *begin(struct call *call, struct buffer *text, const char *action, const char *others)
{
    const struct gsoap_headers headers = {
        .action = action,
        .relates_to = call->envelope.message_id,
        .to = call->form.addressing == ADDRESSING_2005_08
                  ? NULL
                  : addressing_versions[call->form.addressing].anonymous,
        .others = others,
    };
    return gsoap_begin_body(text, &call->form, &headers);
}

struct soap *call_begin_reply(struct call *call, struct buffer *text, const char *headers)
{
    return begin(call, text, call->reply_action, headers);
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
        struct soap *writer = begin(call, &text, action, fault->headers);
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

void call_refuse(struct call *call, const struct error *error)
{
    if (error->code == ERROR_UNAUTHENTICATED)
        http_login_challenge(call->endpoint->wiring.auth, call->request, CHALLENGE_BASIC, false);
    const struct fault fault = fault_of_error(error);
    call_fault(call, &fault);
}
