/* The calls that go on to the camera under our login: a fixed list of reading calls, and the whole of the
 * services that `forward` names. Each is written anew from its parsed form, and from ONVIF's elements only,
 * so no header, comment or foreign element of a client's reaches the camera. */
#include "auth/secret.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "onvif/camera_client.h"
#include "onvif/camera_login.h"
#include "onvif/port/kept_answers.h"
#include "onvif/port/port.h"
#include "onvif/uri.h"
#include "soapH.h"
#include "xml/capture.h"
#include "xml/document.h"
#include "xml/escape.h"

#include <string.h>

enum {
    MAX_NAME_SIZE = 64,
    MAX_ARGUMENTS_SIZE = 64 * 1024,
    TIMEOUT_WHILE_DOWN = 2000 /* for a call that has a kept answer */
};

static const char *const device_reads[] = {
    "GetDNS", "GetNTP", "GetNetworkDefaultGateway", "GetNetworkProtocols", "GetRelayOutputs", NULL};

static const char *const media_reads[] = {"GetServiceCapabilities",
                                          "GetProfiles",
                                          "GetProfile",
                                          "GetStreamUri",
                                          "GetSnapshotUri",
                                          "GetVideoSources",
                                          "GetVideoSourceModes",
                                          "GetVideoSourceConfigurations",
                                          "GetVideoSourceConfiguration",
                                          "GetVideoSourceConfigurationOptions",
                                          "GetVideoEncoderConfigurations",
                                          "GetVideoEncoderConfiguration",
                                          "GetVideoEncoderConfigurationOptions",
                                          "GetGuaranteedNumberOfVideoEncoderInstances",
                                          "GetVideoAnalyticsConfigurations",
                                          "GetVideoAnalyticsConfiguration",
                                          "GetAudioSources",
                                          "GetAudioSourceConfigurations",
                                          "GetAudioSourceConfiguration",
                                          "GetAudioSourceConfigurationOptions",
                                          "GetAudioEncoderConfigurations",
                                          "GetAudioEncoderConfiguration",
                                          "GetAudioEncoderConfigurationOptions",
                                          "GetAudioOutputs",
                                          "GetAudioOutputConfigurations",
                                          "GetAudioOutputConfiguration",
                                          "GetAudioOutputConfigurationOptions",
                                          "GetAudioDecoderConfigurations",
                                          "GetAudioDecoderConfiguration",
                                          "GetAudioDecoderConfigurationOptions",
                                          "GetMetadataConfigurations",
                                          "GetMetadataConfiguration",
                                          "GetMetadataConfigurationOptions",
                                          "GetCompatibleVideoSourceConfigurations",
                                          "GetCompatibleVideoEncoderConfigurations",
                                          "GetCompatibleVideoAnalyticsConfigurations",
                                          "GetCompatibleAudioSourceConfigurations",
                                          "GetCompatibleAudioEncoderConfigurations",
                                          "GetCompatibleAudioOutputConfigurations",
                                          "GetCompatibleAudioDecoderConfigurations",
                                          "GetCompatibleMetadataConfigurations",
                                          "GetOSDs",
                                          "GetOSD",
                                          "GetOSDOptions",
                                          NULL};

/* All the arguments of those. The second list is of ONVIF's common schema. */
static const char *const read_arguments[] = {"ProfileToken", "ConfigurationToken", "VideoSourceToken",
                                             "OSDToken",     "StreamSetup",        NULL};
static const char *const stream_arguments[] = {"Stream", "Transport", "Protocol", NULL};

struct forward {
    struct camera_call to_camera;
    struct reference to;
    struct call *call;
    enum onvif_service service;
    struct buffer arguments;
    char *question; /* NULL unless its answer is kept */
    char *response; /* the name of that answer's element */
};

static bool is_among(const char *name, const char *const *names)
{
    while (*names && !text_equal(name, *names))
        names++;
    return *names != NULL;
}

enum onvif_service port_forwarded_service(const struct xml_element *operation)
{
    const char *name = operation->name;
    enum onvif_service service = 0;
    while (service < SERVICE_COUNT && !text_equal(operation->uri, onvif_services[service].uri))
        service++;
    size_t letters = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");
    bool is_forwarded = (service == SERVICE_DEVICE && is_among(name, device_reads)) ||
                        (service == SERVICE_MEDIA && is_among(name, media_reads)) ||
                        (port_is_controlled(service) && !name[letters] && letters <= MAX_NAME_SIZE);
    return is_forwarded ? service : SERVICE_COUNT;
}

/* The prefix under which an argument is sent; NULL to leave it out. Those of a reading call are known by
 * name, in whatever namespace the client put them. */
static const char *prefix_of(const struct xml_element *argument, enum onvif_service service)
{
    bool is_controlled = port_is_controlled(service);
    if (is_controlled ? text_equal(argument->uri, ONVIF_SCHEMA) : is_among(argument->name, stream_arguments))
        return "tt";
    if (is_controlled ? text_equal(argument->uri, onvif_services[service].uri) || !*argument->uri
                      : is_among(argument->name, read_arguments))
        return onvif_services[service].prefix;
    return NULL;
}

/* The depth is bounded by the scan. */
static void write_arguments(struct buffer *output, const struct xml_element *parent,
                            enum onvif_service service) /* NOLINT(misc-no-recursion) */
{
    XML_EACH_CHILD(argument, parent)
    {
        const char *prefix = prefix_of(argument, service);
        if (!prefix)
            continue;
        buffer_printf(output, "<%s:%s", prefix, argument->name);
        for (size_t i = 0; port_is_controlled(service) && i < argument->attribute_count; i++) {
            if (*argument->attributes[i].uri)
                continue;
            buffer_printf(output, " %s=\"", argument->attributes[i].name);
            xml_escape_attribute(output, argument->attributes[i].value);
            buffer_append_byte(output, '"');
        }
        buffer_append_byte(output, '>');
        xml_escape_text(output, argument->text);
        write_arguments(output, argument, service);
        buffer_printf(output, "</%s:%s>", prefix, argument->name);
    }
}

static struct forward *forward_of(struct camera_call *call)
{
    return CONTAINER_OF(call, struct forward, to_camera);
}

static void forward_free(struct forward *forward)
{
    reference_fini(&forward->to);
    buffer_fini(&forward->arguments);
    free(forward->question);
    free(forward->response);
    free(forward);
}

static struct client_call *send_call(struct camera_call *to_camera, const struct client_request *request)
{
    const struct forward *forward = forward_of(to_camera);
    const struct onvif_service_names *service = &onvif_services[forward->service];
    const char *name = forward->call->envelope.operation->name;
    struct namespace_binding prefixes[ONVIF_PREFIX_COUNT + 1] = {
        [ONVIF_PREFIX_COUNT] = {service->prefix, service->uri}};
    char action[WSN_ACTION_SIZE];
    onvif_prefixes(prefixes);
    onvif_action(action, &(struct onvif_operation){service->uri, {.name = name}}, false);

    char *tag = text_format("%s:%s", service->prefix, name);
    struct client_call *sent =
        client_begin(request, action, prefixes, ONVIF_PREFIX_COUNT + port_is_controlled(forward->service));
    client_expect(sent, forward->response);
    client_write_literal(sent, tag, buffer_text(&forward->arguments));
    free(tag);
    return client_send(sent);
}

/* The depth is bounded by the scan. */
static bool strip_logins(xmlNode *element, const char *password) /* NOLINT(misc-no-recursion) */
{
    for (xmlNode *child = xmlFirstElementChild(element); child; child = xmlNextElementSibling(child))
        if (!strip_logins(child, password))
            return false;
    if (!xml_node_is(element, NULL, "Uri"))
        return true;
    char *given = xml_node_text(element);
    char *clean = uri_without_login(given, password);
    bool stripped = clean != NULL;
    xmlNodeSetContent(element, NULL);
    xmlNodeAddContent(element, (const xmlChar *)clean);
    free(clean);
    free(given);
    return stripped;
}

static void answer(struct call *call, const char *xml)
{
    struct buffer text = {0};
    struct soap *writer = call_begin_reply(call, &text, NULL);
    soap_send(writer, xml);
    call_end_reply(call, writer, &text);
}

static void relay(const struct forward *forward, const struct xml_element *response)
{
    const struct camera *camera = forward->to_camera.camera;
    struct buffer content = {0};
    struct error error;
    xml_capture_used(&content, response);
    xmlDoc *document = xml_document_parse(content.data, content.size, XML_DOCUMENT_LOCAL, &error);
    char *password = camera_login_password(camera->signer);
    if (document &&
        (strip_logins(xmlDocGetRootElement(document), password) ||
         error_set(&error, ERROR_SYSTEM, "the camera's address holds its password, and is withheld"))) {
        buffer_truncate(&content, 0);
        xml_node_write(&content, xmlDocGetRootElement(document));
        if (forward->question)
            kept_answers_keep(camera, forward->question, forward->arguments.size > 0, content.data);
        answer(forward->call, content.data);
    } else {
        call_refuse(forward->call, &error);
    }
    secret_free(password);
    xmlFreeDoc(document);
    buffer_fini(&content);
}

static char *kept_answer(const struct forward *forward)
{
    return forward->question ? kept_answers_find(forward->to_camera.camera, forward->question) : NULL;
}

/* The camera's refusal of our login must not read as a refusal of the client's. */
static void answer_without_camera(const struct forward *forward)
{
    char *kept = kept_answer(forward);
    if (kept)
        answer(forward->call, kept);
    else
        call_fault(
            forward->call,
            &(struct fault){
                .code = FAULT_RECEIVER,
                .reason =
                    "the camera does not answer wsnd, or refuses its login; wsnctl camera list says more"});
    free(kept);
}

static void on_reply(struct camera_call *to_camera, struct client_reply *reply)
{
    struct forward *forward = forward_of(to_camera);
    if (reply->outcome == CLIENT_SUCCESS) {
        relay(forward, reply->envelope.operation);
    } else if (reply->outcome == CLIENT_FAULT && camera_client_refused(reply)) {
        char *subcode = xml_is_ncname(reply->fault.code) ? text_format("ter:%s", reply->fault.code) : NULL;
        call_fault(forward->call,
                   &(struct fault){.code = reply->fault.by_sender ? FAULT_SENDER : FAULT_RECEIVER,
                                   .subcode = subcode,
                                   .reason = reply->error.text});
        free(subcode);
    } else {
        answer_without_camera(forward);
    }
    forward_free(forward);
}

static void interrupt(struct http_request *request, void *context)
{
    (void)request;
    struct forward *forward = context;
    camera_call_cancel(&forward->to_camera);
    call_fault(forward->call, &(struct fault){.code = FAULT_RECEIVER, .reason = "the call was interrupted"});
    forward_free(forward);
}

static void start(struct call *call, enum onvif_service service, const char *address, int64_t offset)
{
    const struct camera *camera = port_of(call)->camera;
    const struct xml_element *operation = call->envelope.operation;
    struct forward *forward = memory_new(sizeof *forward);
    *forward = (struct forward){
        .to_camera = {.camera = camera,
                      .loop = call->request->loop,
                      .to = &forward->to,
                      .offset = offset,
                      .once = port_is_controlled(service),
                      .send = send_call,
                      .done = on_reply},
        .to.address = text_duplicate(address),
        .call = call,
        .service = service,
        .response = text_format("%sResponse", operation->name),
    };
    write_arguments(&forward->arguments, operation, service);
    if (!port_is_controlled(service))
        forward->question = text_format("%s %s", operation->name, buffer_text(&forward->arguments));

    char *kept = camera_is_down(camera) ? kept_answer(forward) : NULL;
    forward->to_camera.timeout = kept ? TIMEOUT_WHILE_DOWN : 0;
    free(kept);
    camera_call_start(&forward->to_camera);
    http_request_on_interrupt(call->request, interrupt, forward);
}

void port_forward(struct call *call, enum onvif_service service)
{
    const struct camera *camera = port_of(call)->camera;
    json_t *profile = camera_record(camera, RECORD_CAMERA_PROFILE, NULL);
    const char *address =
        service == SERVICE_DEVICE ? camera->address : json_member_text(profile, onvif_services[service].name);
    const char *url =
        json_member_text(profile, "url"); /* another would mean the addresses of another camera */
    if (!address || !json_object_size(profile) || (url && !text_equal(url, camera->address)))
        port_refuse_action(call, "the camera has not been reached yet, or has no such service");
    else if (call->envelope.operation->inner.size > MAX_ARGUMENTS_SIZE)
        call_fault(call, &(struct fault){
                             .code = FAULT_SENDER,
                             .reason = "a call that goes on to the camera may have 64 KiB of arguments"});
    else
        start(call, service, address, json_integer_value(json_object_get(profile, "offset")));
    json_decref(profile);
}
