#include "soap/endpoint.h"

#include "base/memory.h"
#include "base/text.h"
#include "frontend/http_login.h"

#include <assert.h>
#include <string.h>

enum {
    INLINE_SCAN_SIZE = 64 * 1024, /* under a millisecond of scanning */
    ORDINARY_TREE_SIZE = 16 * 1024
};

void endpoint_add(struct endpoint *endpoint, const struct service *service)
{
    assert(endpoint->service_count < ENDPOINT_MAX_SERVICES);
    endpoint->services[endpoint->service_count++] = service;
    if (service->state_size > endpoint->state_size)
        endpoint->state_size = service->state_size;
}

void endpoint_dispatch(struct call *call)
{
    const char *name = call->envelope.operation->name;
    if (gsoap_dispatch(&call->form, call->family, name, call))
        return;
    error_set(&call->error, ERROR_UNSUPPORTED, "there is no operation %.100s in the WSDL", name);
    call_refuse(call, &call->error);
}

static void finish_login(const struct login_outcome *outcome, void *context)
{
    struct call *call = context;
    const struct service *service = call->service;
    if (outcome->identity || call->login_optional) {
        call->caller = outcome->identity ? identity_ref(outcome->identity) : NULL;
        (service->prepare ? service->prepare : endpoint_dispatch)(call);
    } else if (service->refuse_login) {
        service->refuse_login(call, outcome);
    } else {
        call_refuse_login(call, outcome);
    }
}

void endpoint_log_in(struct call *call, const struct camera_account *camera_account)
{
    struct login_request credentials = http_login_credentials(call->request);
    const struct security_check *check = call->security;
    if (check && check->header.username_token)
        credentials.security = check->header.username_token->parent;
    if (check && check->is_signed) {
        credentials.certificate_name = check->signer_name;
        credentials.certificate_subject = check->signer_subject;
    }
    credentials.camera_account = camera_account;
    auth_login(call->endpoint->wiring.auth, call->request->loop, &credentials, finish_login, call);
}

static const struct xml_element *find_not_understood(const struct call *call)
{
    enum addressing_version version;
    XML_EACH_CHILD(header, call->envelope.header)
    {
        if (envelope_must_understand(&call->envelope, header) &&
            !addressing_version_find(header->uri, &version) && !xml_is(header, WSSE_NAMESPACE, "Security") &&
            !(call->service->understands && call->service->understands(header)))
            return header;
    }
    return NULL;
}

static void refuse_header(struct call *call, const struct xml_element *header)
{
    struct buffer notice = {0};
    if (call->form.envelope == ENVELOPE_1_2) {
        buffer_printf(&notice, "<SOAP-ENV:NotUnderstood qname=\"%s%s\"", *header->uri ? "header:" : "",
                      header->name);
        if (*header->uri)
            namespaces_write_binding(&notice, "header", header->uri);
        buffer_append_text(&notice, "/>");
    }
    error_set(&call->error, ERROR_UNSUPPORTED,
              "the header %.100s in \"%.200s\" is marked mustUnderstand and is not known; "
              "leave it out, or take the mark off",
              header->name, header->uri);
    call_fault(call, &(struct fault){
                         .code = FAULT_MUST_UNDERSTAND, .reason = call->error.text, .headers = notice.data});
    buffer_fini(&notice);
}

static void refuse_reply_address(struct call *call)
{
    bool draft = call->form.addressing != ADDRESSING_2005_08;
    error_set(
        &call->error, ERROR_UNSUPPORTED,
        "%s is marked mustUnderstand, and answers go only on the request's own connection; leave it out, "
        "or give the address %s",
        call->reply_address.elsewhere->name, addressing_versions[call->form.addressing].anonymous);
    call_fault(call, &(struct fault){.reason = call->error.text,
                                     .subcode = draft ? "wsa:InvalidMessageInformationHeader"
                                                      : "wsa:InvalidAddressingHeader",
                                     .inner_subcode = draft ? NULL : "wsa:OnlyAnonymousAddressSupported",
                                     .action = draft ? NULL : "http://www.w3.org/2005/08/addressing/fault"});
}

static void refuse_version(struct call *call)
{
    struct buffer upgrade = {0};
    buffer_printf(&upgrade, "<next:Upgrade xmlns:next=\"%s\">", envelope_versions[ENVELOPE_1_2].uri);
    for (size_t i = ENVELOPE_VERSION_COUNT; i-- > 0;)
        buffer_printf(&upgrade, "<next:SupportedEnvelope qname=\"soap:Envelope\" xmlns:soap=\"%s\"/>",
                      envelope_versions[i].uri);
    buffer_append_text(&upgrade, "</next:Upgrade>");
    call_fault(
        call,
        &(struct fault){.code = FAULT_VERSION_MISMATCH, .reason = call->error.text, .headers = upgrade.data});
    buffer_fini(&upgrade);
}

static bool refuse_operation(const struct call *call, struct error *error)
{
    const struct xml_element *operation = call->envelope.operation;
    struct buffer advice = {0};
    for (size_t i = 0; i < call->endpoint->service_count; i++) {
        const struct service *service = call->endpoint->services[i];
        const char *uri = service->namespace_of ? service->namespace_of(operation) : NULL;
        if (uri && !text_equal(uri, operation->uri))
            buffer_printf(&advice, "%s%s", advice.size ? " or " : "; write it in ", uri);
    }
    error_set(error, ERROR_UNSUPPORTED,
              "there is no operation %.100s in the namespace \"%.200s\" at this address%s", operation->name,
              operation->uri, buffer_text(&advice));
    buffer_fini(&advice);
    return false;
}

static bool find_service(struct call *call, struct error *error)
{
    const struct xml_element *operation = call->envelope.operation;
    if (!operation)
        return error_set(error, ERROR_INVALID, "the Body is empty; it needs an operation's element");
    if (operation->next)
        return error_set(error, ERROR_INVALID,
                         "the Body holds more than one element; send one operation at a time");
    for (size_t i = 0; i < call->endpoint->service_count; i++) {
        call->service = call->endpoint->services[i];
        if (call->service->accept(call->service, call))
            return true;
    }
    return refuse_operation(call, error);
}

static bool is_opaque(const struct xml_element *element, void *context)
{
    const struct endpoint *endpoint = ((const struct call *)context)->endpoint;
    for (size_t i = 0; i < endpoint->service_count; i++)
        if (endpoint->services[i]->is_opaque && endpoint->services[i]->is_opaque(element, NULL))
            return true;
    return false;
}

static void scan(struct job *job)
{
    struct call *call = CONTAINER_OF(job, struct call, job);
    const struct settings *settings = call->endpoint->wiring.settings;
    struct xml_scan_options options = xml_scan_limits(settings);
    options.content_type = http_request_header(call->request, "Content-Type");
    options.is_opaque = is_opaque;
    options.context = call;
    if (security_read_envelope(call->endpoint->wiring.security, &call->envelope, call->request->body,
                               call->request->body_size, &options, (size_t)settings->limits_max_body_size,
                               &call->error))
        call->error.code = ERROR_NONE;
}

/* Until the body has been read, the headers are all there is to go by. */
static bool claims_soap(const struct http_request *request)
{
    const char *content_type = http_request_header(request, "Content-Type");
    return http_request_header(request, "SOAPAction") ||
           (content_type && strcasestr(content_type, "soap+xml"));
}

static void take_plain_xml(struct call *call)
{
    const struct xml_element *root = xml_tree_root(call->envelope.tree);
    call->plain = !envelope_is_root(root);
    if (call->plain) {
        call->envelope.operation = root;
        call->envelope.foreign = false;
        call->error.code = ERROR_NONE;
    }
}

/* A tree can take thirty times its text, and lives as long as its request waits. */
static bool charge_tree(struct call *call)
{
    size_t size = xml_tree_size(call->envelope.tree);
    return size <= ORDINARY_TREE_SIZE || http_request_charge(call->request, size, &call->error);
}

static void serve(struct call *call)
{
    if (!find_service(call, &call->error)) {
        call_refuse(call, &call->error);
        return;
    }
    const struct xml_element *header = find_not_understood(call);
    if (header)
        refuse_header(call, header);
    else if (call->reply_address.elsewhere && *call->reply_action) /* a one-way operation has no reply */
        refuse_reply_address(call);
    else if (call->service->log_in)
        call->service->log_in(call);
    else
        endpoint_log_in(call, NULL);
}

/* They come back as headers of the answer, under the broker's own signature. */
static bool has_echoed_parameters(const struct call *call, const struct xml_element *header)
{
    const char *echoed = text_equal(header->name, "ReplyTo")   ? call->reply_address.reply_headers
                         : text_equal(header->name, "FaultTo") ? call->reply_address.fault_headers
                                                               : NULL;
    return echoed && *echoed;
}

static bool must_be_signed(const struct xml_element *header, const void *check)
{
    const struct call *call = ((const struct security_check *)check)->context;
    const struct endpoint *endpoint = call->endpoint;
    for (size_t i = 0; i < endpoint->service_count; i++)
        if (endpoint->services[i]->understands && endpoint->services[i]->understands(header))
            return true;
    return has_echoed_parameters(call, header);
}

static void finish_security(struct security_check *check)
{
    struct call *call = check->context;
    if (check->refusal.error.code != ERROR_NONE) {
        struct fault fault = fault_of_error(&check->refusal.error);
        security_name_fault(&fault, &call->form, check->refusal.fault);
        call_fault(call, &fault);
        return;
    }
    call->signs = check->is_signed && security_can_sign(call->endpoint->wiring.security);
    serve(call);
}

static void check_security(struct call *call)
{
    call->security = memory_new(sizeof *call->security);
    call->security->request = call->request;
    call->security->envelope = &call->envelope;
    call->security->must_be_signed = must_be_signed;
    call->security->done = finish_security;
    call->security->context = call;
    security_check_request(call->endpoint->wiring.security, call->security);
}

static void finish_scan(struct job *job)
{
    struct call *call = CONTAINER_OF(job, struct call, job);
    if (call->endpoint->takes_plain_xml && call->envelope.tree)
        take_plain_xml(call);
    call->form.envelope = call->envelope.version;
    call->form.addressing = call->envelope.addressing;
    if (call->envelope.foreign) {
        refuse_version(call);
        return;
    }
    if (call->error.code != ERROR_NONE || !charge_tree(call) ||
        !reply_address_read(&call->reply_address, &call->envelope, &call->error))
        call_refuse(call, &call->error);
    else if (!call->plain && security_applies(call->endpoint->wiring.security, &call->envelope))
        check_security(call);
    else
        serve(call);
}

static struct call *call_new(const struct endpoint *endpoint, struct http_request *request)
{
    struct call *call = memory_new(sizeof *call + endpoint->state_size);
    call->endpoint = endpoint;
    call->request = request;
    call->received = clock_wall(endpoint->wiring.clock);
    call->plain = endpoint->takes_plain_xml && !claims_soap(request);
    call->job.work = scan;
    call->job.done = finish_scan;
    return call;
}

void endpoint_refuse(struct http_request *request, int status, const struct error *error, void *endpoint)
{
    struct call *call = call_new(endpoint, request);
    call->form.envelope = envelope_guess_version("", 0, http_request_header(request, "Content-Type"));
    call_fault(call, &(struct fault){.code = status < 500 ? FAULT_SENDER : FAULT_RECEIVER,
                                     .reason = error->text,
                                     .status = status});
}

void endpoint_handle(struct http_request *request, void *endpoint)
{
    const struct endpoint_wiring *wiring = &((const struct endpoint *)endpoint)->wiring;
    struct error error;
    if (!text_equal(request->method, "POST")) {
        http_reply_header(request, "Allow", "POST");
        http_reply_text(request, 405, "POST a SOAP envelope%s to this address",
                        ((const struct endpoint *)endpoint)->takes_plain_xml ? " or an XML document" : "");
        return;
    }
    if (!http_login_check_origin(wiring->auth, wiring->settings, request, &error)) {
        endpoint_refuse(request, 403, &error, endpoint);
        return;
    }
    struct call *call = call_new(endpoint, request);
    if (http_login_is_probe(wiring->auth, request)) {
        call->form.envelope = envelope_guess_version("", 0, http_request_header(request, "Content-Type"));
        error_set(&error, ERROR_UNAUTHENTICATED, "the request has no login, and its body is empty");
        call_refuse(call, &error);
    } else if (request->body_size > INLINE_SCAN_SIZE) {
        pool_submit(wiring->pool, request->loop, &call->job);
    } else {
        scan(&call->job);
        finish_scan(&call->job);
    }
}
