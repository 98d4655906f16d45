#include "onvif/camera_profile.h"

#include "base/memory.h"
#include "base/text.h"
#include "onvif/camera_prefixes.h"
#include "onvif/names.h"
#include "soapH.h"
#include "topic/key.h"
#include "xml/capture.h"
#include "xml/values.h"

#include <time.h>

enum {
    MAX_TOPIC_SET_SIZE = 1024 * 1024,
    CLOCK_PRECISION = 2000 /* a camera tells whole seconds */
};

static struct camera_profile *discovery_of(struct camera_call *call)
{
    return CONTAINER_OF(call, struct camera_profile, call);
}

static void ask(struct camera_profile *discovery, const struct reference *to,
                struct client_call *(*send)(struct camera_call *, const struct client_request *),
                void (*done)(struct camera_call *, struct client_reply *))
{
    discovery->call.to = to;
    discovery->call.offset = discovery->offset;
    discovery->call.send = send;
    discovery->call.done = done;
    camera_call_start(&discovery->call);
}

static struct client_call *send_topics(struct camera_call *call, const struct client_request *request)
{
    (void)call;
    CAMERA_CLIENT_SEND(request, ONVIF_EVENTS, tev, GetEventProperties, GetEventProperties, );
}

/* Of the topics, and not of the descriptions inside them. The depth is bounded by the scan. */
static void learn_prefixes(const struct camera *camera,
                           const struct xml_element *parent) /* NOLINT(misc-no-recursion) */
{
    XML_EACH_CHILD(topic, parent)
    {
        if (text_equal(topic->uri, ONVIF_SCHEMA) || strcasestr(topic->name, "Message") ||
            text_equal(topic->uri, TOPIC_SET_NAMESPACE))
            continue;
        camera_prefixes_learn_one(camera->wiring, topic->prefix, topic->uri);
        learn_prefixes(camera, topic);
    }
}

static void on_topics(struct camera_call *call, struct client_reply *reply)
{
    struct camera_profile *discovery = discovery_of(call);
    if (reply->outcome == CLIENT_UNREACHABLE) {
        discovery->done(discovery, &reply->error);
        return;
    }
    const struct xml_element *topics = xml_child(reply->envelope.operation, NULL, "TopicSet");
    struct buffer text = {0};
    if (topics && topics->outer.size <= MAX_TOPIC_SET_SIZE)
        xml_capture(&text, topics);
    learn_prefixes(call->camera, topics);
    json_t *known = camera_record(call->camera, RECORD_CAMERA_PROFILE, NULL);
    const char *latest =
        reply->outcome == CLIENT_SUCCESS ? text.data : json_string_value(json_object_get(known, "topics"));
    json_t *profile = json_pack("{ss* ss* sI}", "media", discovery->media, "topics", latest, "offset",
                                (json_int_t)discovery->offset);
    if (!json_equal(profile, known))
        camera_save_take(call->camera, RECORD_CAMERA_PROFILE, json_incref(profile), NULL);
    json_decref(known);
    json_decref(profile);
    buffer_fini(&text);
    discovery->done(discovery, NULL);
}

static void keep_address(char **address, const struct xml_element *service)
{
    const char *text = xml_child_text(service, NULL, "XAddr");
    if (!*address && text && *text)
        *address = text_duplicate(text);
}

static struct client_call *send_capabilities(struct camera_call *call, const struct client_request *request)
{
    (void)call;
    char *all = gsoap_text("All");
    CAMERA_CLIENT_SEND(request, ONVIF_DEVICE, tds, GetCapabilities, GetCapabilities, 1, &all);
}

/* WSPullPointSupport is not looked at: some cameras deny what they can do. */
static void on_capabilities(struct camera_call *call, struct client_reply *reply)
{
    struct camera_profile *discovery = discovery_of(call);
    const struct xml_element *capabilities = xml_child(reply->envelope.operation, NULL, "Capabilities");
    keep_address(&discovery->events.address, xml_child(capabilities, NULL, "Events"));
    keep_address(&discovery->media, xml_child(capabilities, NULL, "Media"));
    if (discovery->events.address) {
        ask(discovery, &discovery->events, send_topics, on_topics);
        return;
    }
    if (reply->outcome == CLIENT_SUCCESS)
        error_set(&reply->error, ERROR_UNSUPPORTED, "the camera has no event service");
    else if (camera_client_refused(reply))
        error_prefix(&reply->error, "url is not an ONVIF device service, or ONVIF is switched off: ");
    discovery->done(discovery, &reply->error);
}

static struct client_call *send_services(struct camera_call *call, const struct client_request *request)
{
    (void)call;
    CAMERA_CLIENT_SEND(request, ONVIF_DEVICE, tds, GetServices, GetServices, xsd__boolean__false_);
}

static void on_services(struct camera_call *call, struct client_reply *reply)
{
    struct camera_profile *discovery = discovery_of(call);
    XML_EACH_CHILD(service, reply->envelope.operation)
    {
        if (text_equal(xml_child_text(service, NULL, "Namespace"), ONVIF_EVENTS))
            keep_address(&discovery->events.address, service);
        if (text_equal(xml_child_text(service, NULL, "Namespace"), ONVIF_MEDIA))
            keep_address(&discovery->media, service);
    }
    if (discovery->events.address)
        ask(discovery, &discovery->events, send_topics, on_topics);
    else if (reply->outcome == CLIENT_UNREACHABLE || reply->error.code == ERROR_UNAUTHENTICATED)
        discovery->done(discovery, &reply->error);
    else
        ask(discovery, &discovery->device, send_capabilities, on_capabilities);
}

static bool read_field(const struct xml_element *parent, const char *name, int highest, int *field)
{
    const char *text = xml_child_text(parent, NULL, name);
    int64_t value = 0;
    bool sound = text && xsd_parse_integer(text, 0, highest, &value, NULL);
    *field = (int)value;
    return sound;
}

static bool read_clock(const struct client_reply *reply, struct tm *parts)
{
    const struct xml_element *clock = xml_child(reply->envelope.operation, NULL, "SystemDateAndTime");
    const struct xml_element *date = xml_child(xml_child(clock, NULL, "UTCDateTime"), NULL, "Date");
    const struct xml_element *time = xml_child(xml_child(clock, NULL, "UTCDateTime"), NULL, "Time");
    bool sound =
        read_field(date, "Year", 9999, &parts->tm_year) && read_field(date, "Month", 12, &parts->tm_mon) &&
        read_field(date, "Day", 31, &parts->tm_mday) && read_field(time, "Hour", 24, &parts->tm_hour) &&
        read_field(time, "Minute", 59, &parts->tm_min) && read_field(time, "Second", 60, &parts->tm_sec);
    parts->tm_year -= 1900;
    parts->tm_mon -= 1;
    return sound;
}

/* A camera that wants a login even for its time would refuse that login, were its clock far off. */
static bool read_date_header(const struct http_response *response, struct tm *parts)
{
    const char *date = http_header_find(response->headers, response->header_count, "Date");
    return date && strptime(date, "%a, %d %b %Y %H:%M:%S GMT", parts);
}

static struct client_call *send_clock(struct camera_call *call, const struct client_request *request)
{
    (void)call;
    CAMERA_CLIENT_SEND(request, ONVIF_DEVICE, tds, GetSystemDateAndTime, GetSystemDateAndTime, );
}

/* The clock is optional: whatever the camera makes of the question, the next one is asked. */
static void on_clock(struct camera_call *call, struct client_reply *reply)
{
    struct camera_profile *discovery = discovery_of(call);
    if (reply->outcome == CLIENT_UNREACHABLE) {
        discovery->done(discovery, &reply->error);
        return;
    }
    struct tm parts = {0};
    discovery->clock_known = read_clock(reply, &parts);
    if (discovery->clock_known || read_date_header(reply->http, &parts)) {
        int64_t offset = (int64_t)timegm(&parts) * 1000 - clock_wall(call->camera->wiring->clock);
        discovery->offset = llabs(offset) < CLOCK_PRECISION ? 0 : offset;
    }
    bool again =
        !discovery->clock_known && call->anonymous && call->camera->user && reply->outcome != CLIENT_FAILED;
    call->anonymous = false;
    if (again)
        ask(discovery, &discovery->device, send_clock, on_clock);
    else
        ask(discovery, &discovery->device, send_services, on_services);
}

void camera_profile_start(struct camera_profile *discovery, const struct camera *camera)
{
    camera_profile_fini(discovery);
    discovery->offset = 0;
    discovery->device.address = text_duplicate(camera->address);
    discovery->call = (struct camera_call){.camera = camera, .loop = camera->loop, .anonymous = true};
    ask(discovery, &discovery->device, send_clock, on_clock);
}

void camera_profile_cancel(struct camera_profile *discovery)
{
    camera_call_cancel(&discovery->call);
}

void camera_profile_fini(struct camera_profile *discovery)
{
    reference_fini(&discovery->device);
    reference_fini(&discovery->events);
    free(discovery->media);
    discovery->media = NULL;
}
