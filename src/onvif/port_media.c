/* The read-only media calls, which go on to the camera under our login. Each is written anew from its
 * arguments, so nothing else that a client sends can reach the camera. */
#include "base/memory.h"
#include "base/text.h"
#include "onvif/camera_client.h"
#include "onvif/camera_login.h"
#include "onvif/port.h"
#include "onvif/uri.h"
#include "soapH.h"
#include "xml/capture.h"
#include "xml/document.h"

struct forward {
    struct camera_call to_camera;
    struct reference media;
    struct call *call;
};

static struct forward *forward_of(struct camera_call *call)
{
    return CONTAINER_OF(call, struct forward, to_camera);
}

static void forward_free(struct forward *forward)
{
    reference_fini(&forward->media);
    free(forward);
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

static void relay(struct call *call, const struct xml_element *response)
{
    struct buffer content = {0};
    struct error error;
    xml_capture(&content, response);
    xmlDoc *document = xml_document_parse(content.data, content.size, XML_DOCUMENT_LOCAL, &error);
    char *password = camera_login_password(port_of(call)->camera->signer);
    if (document &&
        (strip_logins(xmlDocGetRootElement(document), password) ||
         error_set(&error, ERROR_SYSTEM, "the camera's address holds its password, and is withheld"))) {
        struct buffer text = {0};
        buffer_truncate(&content, 0);
        xml_node_write(&content, xmlDocGetRootElement(document));
        struct soap *writer = call_begin_reply(call, &text, NULL);
        soap_send_raw(writer, content.data, content.size);
        call_end_reply(call, writer, &text);
    } else {
        call_refuse(call, &error);
    }
    free(password);
    xmlFreeDoc(document);
    buffer_fini(&content);
}

/* The camera's refusal of our login must not read as a refusal of the client's. */
static void on_reply(struct camera_call *to_camera, struct client_reply *reply)
{
    struct forward *forward = forward_of(to_camera);
    if (reply->outcome == CLIENT_SUCCESS) {
        relay(forward->call, reply->envelope.operation);
    } else if (reply->outcome == CLIENT_FAULT && camera_client_refused(reply)) {
        char *subcode = xml_is_ncname(reply->fault.code) ? text_format("ter:%s", reply->fault.code) : NULL;
        call_fault(forward->call,
                   &(struct fault){.code = reply->fault.by_sender ? FAULT_SENDER : FAULT_RECEIVER,
                                   .subcode = subcode,
                                   .reason = reply->error.text});
        free(subcode);
    } else {
        call_fault(forward->call,
                   &(struct fault){.code = FAULT_RECEIVER,
                                   .reason = "the camera does not answer wsnd; wsnctl camera list says why"});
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

static int forward(struct call *call,
                   struct client_call *(*send)(struct camera_call *, const struct client_request *))
{
    const struct camera *camera = port_of(call)->camera;
    json_t *profile = camera_record(camera, RECORD_CAMERA_PROFILE, NULL);
    const char *address = json_string_value(json_object_get(profile, "media"));
    if (address) {
        struct forward *forward = memory_new(sizeof *forward);
        forward->call = call;
        forward->media.address = text_duplicate(address);
        forward->to_camera =
            (struct camera_call){.camera = camera,
                                 .loop = call->request->loop,
                                 .to = &forward->media,
                                 .offset = json_integer_value(json_object_get(profile, "offset")),
                                 .send = send,
                                 .done = on_reply};
        camera_call_start(&forward->to_camera);
        http_request_on_interrupt(call->request, interrupt, forward);
    } else {
        port_refuse_action(call, "the camera has not been reached yet, or has no media service");
    }
    json_decref(profile);
    return CALL_TAKEN;
}

/* The text of a descendant of the client's operation; `path` ends with NULL. */
static char *argument(struct camera_call *call, const char *const *path)
{
    const struct xml_element *element = forward_of(call)->call->envelope.operation;
    for (; *path; path++)
        element = xml_child(element, NULL, *path);
    return gsoap_text(element ? element->text : "");
}

#define ARGUMENT(...) argument(call, (const char *const[]){__VA_ARGS__, NULL})

/* Defines an operation's function. The last arguments are the members of its request. */
#define FORWARDED(name, stub, ...)                                                                           \
    static struct client_call *send_##stub(struct camera_call *call, const struct client_request *request)   \
    {                                                                                                        \
        (void)call;                                                                                          \
        CAMERA_CLIENT_SEND(request, ONVIF_MEDIA, trt, name, stub, __VA_ARGS__);                              \
    }                                                                                                        \
    int __onvif__##stub(struct soap *soap, struct _trt__##name *request,                                     \
                        struct _trt__##name##Response *later)                                                \
    {                                                                                                        \
        (void)request, (void)later;                                                                          \
        return forward(call_of(soap), send_##stub);                                                          \
    }

FORWARDED(GetServiceCapabilities, GetMediaCapabilities, )
FORWARDED(GetProfiles, GetProfiles, )
FORWARDED(GetProfile, GetProfile, ARGUMENT("ProfileToken"))
FORWARDED(GetVideoSources, GetVideoSources, )
FORWARDED(GetVideoSourceConfigurations, GetVideoSourceConfigurations, )
FORWARDED(GetVideoEncoderConfigurations, GetVideoEncoderConfigurations, )
FORWARDED(GetSnapshotUri, GetSnapshotUri, ARGUMENT("ProfileToken"))
FORWARDED(GetStreamUri, GetStreamUri,
          &(struct tt__StreamSetup){
              ARGUMENT("StreamSetup", "Stream"),
              &(struct tt__Transport){ARGUMENT("StreamSetup", "Transport", "Protocol")}},
          ARGUMENT("ProfileToken"))
