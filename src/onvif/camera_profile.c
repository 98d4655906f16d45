#include "onvif/camera_profile.h"

#include "base/memory.h"
#include "base/text.h"
#include "onvif/camera_prefixes.h"
#include "onvif/names.h"
#include "soapH.h"
#include "topic/key.h"
#include "xml/capture.h"
#include "xml/values.h"

#include <string.h>
#include <time.h>

enum {
    MAX_TOPIC_SET_SIZE = 1024 * 1024,
    MAX_CAPABILITIES_SIZE = 16 * 1024,
    MAX_DEVICE_TEXT_SIZE = 256,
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

/* What the camera would not tell this time stays as it was. */
static void save_profile(struct camera_profile *discovery)
{
    static const char *const lasting[] = {"topics", "device"};
    const struct camera *camera = discovery->call.camera;
    json_t *profile = discovery->found;
    json_t *known = camera_record(camera, RECORD_CAMERA_PROFILE, NULL);
    for (size_t i = 0; i < COUNT_OF(lasting); i++)
        if (!json_object_get(profile, lasting[i]))
            json_object_set(profile, lasting[i], json_object_get(known, lasting[i]));
    json_object_set_new(profile, "offset", json_integer(discovery->offset));
    if (!json_equal(profile, known))
        camera_save_take(camera, RECORD_CAMERA_PROFILE, json_incref(profile), NULL);
    json_decref(known);
    json_decref(profile);
    discovery->found = NULL;
    discovery->done(discovery, NULL);
}

static void keep_xml(json_t *object, const char *key, const struct xml_element *element, size_t most)
{
    struct buffer text = {0};
    if (!element || element->outer.size > most)
        return;
    xml_capture_used(&text, element);
    json_object_set_new(object, key, json_string(text.data));
    buffer_fini(&text);
}

static struct client_call *send_device(struct camera_call *call, const struct client_request *request)
{
    (void)call;
    CAMERA_CLIENT_SEND(request, ONVIF_DEVICE, tds, GetDeviceInformation, GetDeviceInformation, );
}

static void on_device(struct camera_call *call, struct client_reply *reply)
{
    static const char *const members[][2] = {{"manufacturer", "Manufacturer"},
                                             {"model", "Model"},
                                             {"firmware", "FirmwareVersion"},
                                             {"serial_number", "SerialNumber"},
                                             {"hardware", "HardwareId"}};
    struct camera_profile *discovery = discovery_of(call);
    if (reply->outcome == CLIENT_SUCCESS) {
        json_t *device = json_object();
        for (size_t i = 0; i < COUNT_OF(members); i++) {
            const char *text = xml_child_text(reply->envelope.operation, NULL, members[i][1]);
            if (text && strlen(text) <= MAX_DEVICE_TEXT_SIZE)
                json_object_set_new(device, members[i][0], json_string(text));
        }
        json_object_set_new(discovery->found, "device", device);
    }
    save_profile(discovery);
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
    keep_xml(discovery->found, "topics", topics, MAX_TOPIC_SET_SIZE);
    learn_prefixes(call->camera, topics);
    if (reply->error.code == ERROR_UNAUTHENTICATED) /* no refused login is spent on the make */
        save_profile(discovery);
    else
        ask(discovery, &discovery->device, send_device, on_device);
}

/* The first address that the camera gives for a service holds. */
static void keep_address(struct camera_profile *discovery, enum onvif_service service,
                         const struct xml_element *entry)
{
    const char *name = onvif_services[service].name;
    const char *text = xml_child_text(entry, NULL, "XAddr");
    if (!text || !*text)
        return;
    if (service == SERVICE_EVENTS && !discovery->events.address)
        discovery->events.address = text_duplicate(text);
    if (service == SERVICE_EVENTS || json_object_get(discovery->found, name))
        return;
    json_object_set_new(discovery->found, name, json_string(text));
    keep_xml(json_object_get(discovery->found, "capabilities"), name,
             xml_first_child(xml_child(entry, NULL, "Capabilities")), MAX_CAPABILITIES_SIZE);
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
    for (enum onvif_service each = SERVICE_EVENTS; each < SERVICE_COUNT; each++)
        keep_address(discovery, each, xml_child(capabilities, NULL, onvif_services[each].category));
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
    CAMERA_CLIENT_SEND(request, ONVIF_DEVICE, tds, GetServices, GetServices, xsd__boolean__true_);
}

static void on_services(struct camera_call *call, struct client_reply *reply)
{
    struct camera_profile *discovery = discovery_of(call);
    XML_EACH_CHILD(service, reply->envelope.operation)
    {
        for (enum onvif_service each = SERVICE_EVENTS; each < SERVICE_COUNT; each++)
            if (text_equal(xml_child_text(service, NULL, "Namespace"), onvif_services[each].uri))
                keep_address(discovery, each, service);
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
    discovery->found = json_pack("{ss s{}}", "url", camera->address, "capabilities");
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
    json_decref(discovery->found);
    discovery->found = NULL;
}
