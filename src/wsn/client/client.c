#include "wsn/client/client.h"

#include "base/memory.h"
#include "base/text.h"
#include "soap/gsoap.h"
#include "soap/http_binding.h"
#include "soap/security/security.h"
#include "soapH.h"
#include "wsn/message_reader.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_UNWRAPPED_SIZE = 64 * 1024 * 1024,
    INLINE_SCAN_SIZE = 256 * 1024
};

/* A reply that is being scanned on the pool. */
struct large_reply {
    struct job job;
    struct client_call *call;
    bool cancelled;
    struct http_response response; /* with copies of its headers and body */
    struct client_reply reply;
};

struct client_call {
    struct client_request request; /* what it borrows is gone once the call is sent */
    struct url *url;
    struct error unsent; /* why it could not be sent */
    char *response;
    bool usually_unnamed;
    struct action_choice choice;
    struct buffer headers;
    char *action;
    char *to;
    char *message_id;
    struct soap *writer;
    struct buffer text;
    struct http_exchange *exchange;
    struct timer failure;
    struct large_reply *scanning;
    struct iovec whole;
    struct security_signing signing;
    bool is_signing;
};

static void call_free(struct client_call *call)
{
    url_free(call->url);
    action_choice_fini(&call->choice);
    buffer_fini(&call->headers);
    free(call->response);
    free(call->action);
    free(call->to);
    free(call->message_id);
    buffer_fini(&call->signing.start);
    buffer_fini(&call->text);
    free(call);
}

static void gather_headers(struct buffer *headers, const struct client_request *request)
{
    /* Only the final version of WS-Addressing replies on the same connection without being told to. */
    if (!request->one_way && request->to->version != ADDRESSING_2005_08)
        buffer_printf(headers, "<wsa:ReplyTo><wsa:Address>%s</wsa:Address></wsa:ReplyTo>",
                      addressing_versions[request->to->version].anonymous);
    if (request->to->headers)
        buffer_append_text(headers, request->to->headers);
    if (request->headers)
        buffer_append_text(headers, request->headers);
}

struct client_call *client_begin(const struct client_request *request, const char *action,
                                 const struct namespace_binding *prefixes, size_t prefix_count)
{
    struct client_call *call = memory_new(sizeof *call);
    call->request = *request;
    call->url = url_parse(request->to->address, &call->unsent);
    call->to = call->url ? http_binding_to(request->to->address, call->url) : NULL;
    call->action = text_duplicate(action);
    char fresh_id[HTTP_BINDING_ID_SIZE];
    http_binding_new_id(fresh_id);
    call->message_id = text_duplicate(request->message_id ? request->message_id : fresh_id);
    gather_headers(&call->headers, request);

    const struct gsoap_form form = {request->envelope, request->to->version, prefixes, prefix_count};
    const struct gsoap_headers headers = {
        .action = call->action,
        .message_id = call->message_id,
        .to = request->to_header ? request->to_header : call->to,
        .others = call->headers.data,
    };
    call->writer = gsoap_begin_write(&call->text, &form, &headers);
    return call;
}

struct soap *client_writer(const struct client_call *call)
{
    return call->writer;
}

void client_write_literal(struct client_call *call, const char *tag, const char *content)
{
    struct soap *soap = call->writer;
    soap_envelope_begin_out(soap);
    soap_putheader(soap);
    soap_body_begin_out(soap);
    soap_element_begin_out(soap, tag, 0, NULL);
    soap_send(soap, content);
    soap_element_end_out(soap, tag);
    soap_body_end_out(soap);
    soap_envelope_end_out(soap);
}

void client_expect(struct client_call *call, const char *response)
{
    call->response = text_duplicate(response);
}

enum error_code client_code_of_status(int status, enum error_code otherwise)
{
    switch (status) {
    case 401:
        return ERROR_UNAUTHENTICATED;
    case 403:
        return ERROR_FORBIDDEN;
    case 404:
    case 410:
        return ERROR_NOT_FOUND;
    case 429:
        return ERROR_QUOTA;
    default:
        return otherwise;
    }
}

static void describe_fault(struct client_reply *reply)
{
    const struct envelope_fault *fault = &reply->fault;
    const char *reason = fault->reason;
    const char *description = xml_child_text(fault->detail, NULL, "Description");
    if (description && text_equal(reason, ""))
        reason = description;
    reply->outcome = CLIENT_FAULT;
    reply->fault_name = fault->detail ? fault->detail->name : fault->code;

    enum error_code code = text_equal(reply->fault_name, "ResourceUnknownFault")
                               ? ERROR_NOT_FOUND
                               : client_code_of_status(reply->http->status,
                                                       fault->by_sender ? ERROR_INVALID : ERROR_UNAVAILABLE);
    bool is_general = !*reply->fault_name || text_equal(reply->fault_name, "Client") ||
                      text_equal(reply->fault_name, "Sender") || text_equal(reply->fault_name, "Server") ||
                      text_equal(reply->fault_name, "Receiver");
    if (text_equal(reason, ""))
        reason = "a fault with no reason";
    if (is_general || text_starts(reason, reply->fault_name))
        error_set(&reply->error, code, "%s", reason);
    else
        error_set(&reply->error, code, "%s: %s", reply->fault_name, reason);
}

static bool read_envelope(struct client_reply *reply, const struct client_call *call, struct error *error)
{
    const struct http_response *response = reply->http;
    if (response->truncated)
        return error_set(error, ERROR_TOO_LARGE, "it is too large");
    struct xml_scan_options options = call->request.scan;
    options.content_type = http_header_find(response->headers, response->header_count, "Content-Type");
    if (!options.is_opaque)
        options.is_opaque = message_reader_is_payload;
    if (security_read_envelope(call->request.security, &reply->envelope, response->body, response->body_size,
                               &options, MAX_UNWRAPPED_SIZE, error))
        return true;
    envelope_fini(&reply->envelope);
    return false;
}

static bool check_security(struct client_reply *reply, const struct client_call *call)
{
    struct security *security = call->request.security;
    if (!security || !security_applies(security, &reply->envelope) ||
        security_check_reply(security, &reply->envelope, call->message_id, &reply->error))
        return true;
    reply->error.code = ERROR_UNAVAILABLE;
    envelope_fini(&reply->envelope);
    return error_prefix(&reply->error, "the reply of %s is refused: ", call->url->authority);
}

static void judge_answer(struct client_reply *reply, const struct client_call *call)
{
    int status = reply->http->status;
    struct error unreadable = {.text = "it is empty"};
    bool is_soap = reply->http->body_size > 0 && read_envelope(reply, call, &unreadable);
    reply->outcome = CLIENT_BAD_REPLY;
    reply->too_large = !is_soap && status / 100 == 2 && unreadable.code == ERROR_TOO_LARGE;
    if (is_soap && !check_security(reply, call))
        reply->outcome = CLIENT_FAILED;
    else if (is_soap && envelope_read_fault(&reply->envelope, &reply->fault))
        describe_fault(reply);
    else if (status / 100 != 2)
        error_set(&reply->error, client_code_of_status(status, ERROR_UNAVAILABLE), "%s answered HTTP %d %s",
                  call->url->authority, status, http_reason(status));
    else if (!is_soap && !call->request.one_way)
        error_set(&reply->error, ERROR_UNAVAILABLE, "the reply of %s is not SOAP: %s", call->url->authority,
                  unreadable.text);
    else if (call->response && !xml_is(reply->envelope.operation, NULL, call->response))
        error_set(&reply->error, ERROR_UNAVAILABLE, "the reply of %s is no %s", call->url->authority,
                  call->response);
    else
        reply->outcome = CLIENT_SUCCESS;
}

static void conclude(struct client_call *call, struct client_reply *reply)
{
    call->request.done(reply, call->request.context);
    envelope_fini(&reply->envelope);
    call_free(call);
}

void client_blank_soap_action(struct client_call *call)
{
    call->usually_unnamed = call->request.envelope == ENVELOPE_1_1;
}

static void transmit(struct client_call *call);

static void scan_large_reply(struct job *job)
{
    struct large_reply *large = CONTAINER_OF(job, struct large_reply, job);
    judge_answer(&large->reply, large->call);
}

static void on_large_reply_scanned(struct job *job)
{
    struct large_reply *large = CONTAINER_OF(job, struct large_reply, job);
    if (large->cancelled) {
        envelope_fini(&large->reply.envelope);
        call_free(large->call);
    } else {
        conclude(large->call, &large->reply);
    }
    for (size_t i = 0; i < large->response.header_count; i++) {
        free((char *)large->response.headers[i].name);
        free((char *)large->response.headers[i].value);
    }
    free((void *)large->response.headers);
    free((char *)large->response.body);
    free(large);
}

static void scan_on_pool(struct client_call *call, const struct http_response *response)
{
    struct large_reply *large = memory_new(sizeof *large);
    struct http_header *headers = memory_array(response->header_count, sizeof *headers);
    for (size_t i = 0; i < response->header_count; i++)
        headers[i] = (struct http_header){text_duplicate(response->headers[i].name),
                                          text_duplicate(response->headers[i].value)};
    *large = (struct large_reply){.job = {.work = scan_large_reply, .done = on_large_reply_scanned},
                                  .call = call,
                                  .response = *response,
                                  .reply = {.http = &large->response, .fault_name = ""}};
    large->response.headers = headers;
    large->response.body = memory_copy(response->body, response->body_size);
    call->scanning = large;
    pool_submit(call->request.pool, call->request.loop, &large->job);
}

static bool is_slow_to_read(const struct client_call *call, const struct http_response *response)
{
    return response->body_size > INLINE_SCAN_SIZE ||
           (call->request.security && (call->request.sign || memmem(response->body, response->body_size,
                                                                    DSIG_NAMESPACE, strlen(DSIG_NAMESPACE))));
}

static void on_response(const struct http_response *response, void *context)
{
    struct client_call *call = context;
    if (!(response = action_choice_judge(&call->choice, response))) {
        transmit(call);
        return;
    }
    if (call->request.pool && response->outcome == HTTP_ANSWERED && is_slow_to_read(call, response)) {
        scan_on_pool(call, response);
        return;
    }
    struct client_reply reply = {.http = response, .fault_name = ""};
    if (response->outcome == HTTP_ANSWERED) {
        judge_answer(&reply, call);
    } else {
        reply.outcome = response->outcome == HTTP_FAILED ? CLIENT_FAILED : CLIENT_UNREACHABLE;
        error_set(&reply.error, response->outcome == HTTP_DENIED ? ERROR_FORBIDDEN : ERROR_UNAVAILABLE, "%s",
                  response->problem);
    }
    conclude(call, &reply);
}

static void on_unsent(struct timer *timer)
{
    struct client_call *call = CONTAINER_OF(timer, struct client_call, failure);
    struct client_reply reply = {.outcome = CLIENT_UNREACHABLE, .error = call->unsent, .fault_name = ""};
    const struct http_response response = {
        .outcome = HTTP_UNREACHABLE, .problem = reply.error.text, .body = ""};
    reply.http = &response;
    conclude(call, &reply);
}

static void post(struct client_call *call, const struct iovec *parts, size_t count)
{
    const struct client_request *request = &call->request;
    struct http_binding_label label;
    http_binding_label_init(&label, request->envelope, call->choice.named ? call->action : NULL);

    struct http_header *headers = memory_array(request->http_header_count + 1, sizeof *headers);
    for (size_t i = 0; i < request->http_header_count; i++)
        headers[i] = request->http_headers[i];
    headers[request->http_header_count] = label.header;
    const struct http_call http = {
        .url = call->url,
        .content_type = label.content_type,
        .headers = headers,
        .header_count = request->http_header_count + label.header_count,
        .body = parts,
        .body_count = count,
        .user = request->user,
        .password = request->password,
        .tls = request->tls,
        .trusted = request->trusted,
        .once = request->once,
        .sloppy = request->sloppy,
        .timeout = request->timeout,
        .max_reply_size = request->max_reply_size,
        .done = on_response,
        .context = call,
    };
    call->exchange = http_client_send(request->http, request->loop, &http);
    free(headers);
    http_binding_label_fini(&label);
}

static void on_signed(struct security_signing *signing)
{
    struct client_call *call = CONTAINER_OF(signing, struct client_call, signing);
    call->is_signing = false;
    call->unsent = signing->error;
    if (signing->cancelled)
        call_free(call);
    else if (signing->error.code != ERROR_NONE)
        on_unsent(&call->failure);
    else
        post(call,
             (struct iovec[]){{signing->start.data, signing->start.size},
                              {call->text.data + signing->rest, call->text.size - signing->rest}},
             2);
}

static void transmit(struct client_call *call)
{
    call->whole = (struct iovec){call->text.data, call->text.size};
    if (!call->request.sign) {
        post(call, &call->whole, 1);
        return;
    }
    call->is_signing = true;
    call->signing.parts = &call->whole;
    call->signing.part_count = 1;
    call->signing.done = on_signed;
    security_sign(call->request.security, call->url->origin, call->request.loop, &call->signing);
}

struct client_call *client_send(struct client_call *call)
{
    const struct client_request *request = &call->request;
    gsoap_end_write(call->writer);
    action_choice_init(&call->choice, request->soap_action, request->action_memo, !call->usually_unnamed,
                       request->one_way);
    if (call->url) {
        transmit(call);
    } else {
        call->failure.fire = on_unsent;
        timer_start(request->loop, &call->failure, 0);
    }
    return call;
}

void client_cancel(struct client_call *call)
{
    if (!call)
        return;
    if (call->scanning) {
        call->scanning->cancelled = true;
        return;
    }
    if (call->is_signing) {
        call->signing.cancelled = true;
        return;
    }
    timer_stop(call->request.loop, &call->failure);
    http_exchange_cancel(call->exchange);
    call_free(call);
}

struct client_reply *client_reply_keep(struct client_reply *reply)
{
    if (reply->envelope.tree)
        xml_tree_keep_source(reply->envelope.tree);
    struct client_reply *kept = memory_copy(reply, sizeof *reply);
    kept->http = NULL;
    reply->envelope = (struct envelope){0};
    return kept;
}

void client_reply_free(struct client_reply *reply)
{
    if (reply)
        envelope_fini(&reply->envelope);
    free(reply);
}
