#include "soap/call.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "frontend/http_login.h"
#include "soap/endpoint.h"
#include "soapH.h"

struct signed_answer {
    struct security_signing signing;
    struct http_request *request;
    int status;
    const char *content_type;
    struct iovec text;
};

struct call *call_of(const struct soap *soap)
{
    return soap->user;
}

/* What cannot be signed goes out as it is: the call has had its effect, and a pull's messages are in it. */
static void send_signed(struct security_signing *signing)
{
    static struct log_gate gate;
    struct signed_answer *answer = CONTAINER_OF(signing, struct signed_answer, signing);
    size_t rest = signing->error.code == ERROR_NONE ? signing->rest : 0;
    if (!rest) {
        buffer_truncate(&signing->start, 0);
        if (log_gate_pass(&gate, 60000))
            log_warning("a reply goes out unsigned: %s", signing->error.text);
    }
    buffer_append(&signing->start, (char *)answer->text.iov_base + rest, answer->text.iov_len - rest);
    http_reply(answer->request, answer->status, answer->content_type, signing->start.data,
               signing->start.size);
    buffer_fini(&signing->start);
    free(answer->text.iov_base);
    free(answer);
}

/* The text counts among the buffered bytes while it waits, if there is room; it is sent in any case. */
static void sign_answer(const struct call *call, int status, const char *content_type, struct buffer *text)
{
    struct signed_answer *answer = memory_new(sizeof *answer);
    size_t size = text->size;
    struct error unheeded;
    *answer = (struct signed_answer){
        {.parts = &answer->text, .part_count = 1, .content = SIGNED_REPLY, .done = send_signed},
        call->request,
        status,
        content_type,
        {buffer_take(text), size}};
    http_request_charge(call->request, size, &unheeded);
    security_sign(call->endpoint->wiring.security, call->request->peer, call->request->loop,
                  &answer->signing);
}

static void finish(struct call *call, int status, struct buffer *text)
{
    struct http_request *request = call->request;
    const char *content_type = !text         ? NULL
                               : call->plain ? "text/plain; charset=utf-8"
                                             : envelope_versions[call->form.envelope].content_type;
    bool signs = text && call->signs;
    if (signs)
        sign_answer(call, status, content_type, text);
    if (call->security)
        security_check_fini(call->security);
    free(call->security);
    identity_unref(call->caller);
    reply_address_fini(&call->reply_address);
    envelope_fini(&call->envelope);
    free(call);
    if (!signs)
        http_reply(request, status, content_type, text ? text->data : "", text ? text->size : 0);
}

/* A client that sends a Timestamp expects one. Signing adds its own. */
static bool needs_timestamp(const struct call *call)
{
    const struct security_check *check = call->security;
    return check && check->header.timestamp && check->refusal.error.code == ERROR_NONE && !call->signs;
}

/* Only reference parameters are echoed, and no header of ours must be understood: anything else breaks some
 * client. */
static struct soap *begin(struct call *call, struct buffer *text, const char *action, const char *own,
                          const char *echoed)
{
    char *stamp =
        needs_timestamp(call) ? security_header_of_time(clock_wall(call->endpoint->wiring.clock)) : NULL;
    char *others = stamp || own || echoed
                       ? text_format("%s%s%s", stamp ? stamp : "", own ? own : "", echoed ? echoed : "")
                       : NULL;
    const struct gsoap_headers headers = {
        .action = action,
        .relates_to = call->envelope.message_id,
        .to = call->form.addressing == ADDRESSING_2005_08
                  ? NULL
                  : addressing_versions[call->form.addressing].anonymous,
        .others = others,
    };
    struct soap *writer = gsoap_begin_body(text, &call->form, &headers);
    free(others);
    free(stamp);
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
    struct fault fault = fault_of_error(&outcome->error);
    if (outcome->error.code == ERROR_UNAUTHENTICATED && call->security && call->security->is_signed)
        security_name_fault(&fault, &call->form, SECURITY_FAILED_AUTHENTICATION);
    call_fault(call, &fault);
}

void call_refuse(struct call *call, const struct error *error)
{
    call_refuse_login(call, &(struct login_outcome){.error = *error});
}
