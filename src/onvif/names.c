#include "onvif/names.h"

#include "base/memory.h"
#include "base/text.h"
#include "topic/key.h"

#include <stdio.h>
#include <string.h>

static const struct namespace_binding own_prefixes[ONVIF_PREFIX_COUNT - WSN_FAMILY_COUNT] = {
    {"tt", ONVIF_SCHEMA},
    {"tds", ONVIF_DEVICE},
    {"tev", ONVIF_EVENTS},
    {"trt", ONVIF_MEDIA},
    {"ter", ONVIF_ROOT "ver10/error"},
    {"wstop", TOPIC_SET_NAMESPACE},
};

const struct onvif_service_names onvif_services[SERVICE_COUNT] = {
    [SERVICE_DEVICE] = {"device", ONVIF_DEVICE, "tds", "Device", "/onvif/device_service"},
    [SERVICE_EVENTS] = {"events", ONVIF_EVENTS, "tev", "Events", "/onvif/event_service"},
    [SERVICE_MEDIA] = {"media", ONVIF_MEDIA, "trt", "Media", "/onvif/media_service"},
    [SERVICE_PTZ] = {"ptz", ONVIF_ROOT "ver20/ptz/wsdl", "tptz", "PTZ", "/onvif/ptz_service"},
    [SERVICE_IMAGING] = {"imaging", ONVIF_ROOT "ver20/imaging/wsdl", "timg", "Imaging",
                         "/onvif/imaging_service"},
};

static const struct onvif_operation operations[] = {
    {ONVIF_DEVICE, {.name = "GetSystemDateAndTime"}},
    {ONVIF_DEVICE, {.name = "GetServices"}},
    {ONVIF_DEVICE, {.name = "GetCapabilities"}},
    {ONVIF_DEVICE, {.name = "GetDeviceInformation"}},
    {ONVIF_DEVICE, {.name = "GetNetworkInterfaces"}},
    {ONVIF_DEVICE, {.name = "GetServiceCapabilities"}},
    {ONVIF_DEVICE, {.name = "GetScopes"}},
    {ONVIF_DEVICE, {.name = "GetHostname"}},
    {ONVIF_DEVICE, {.name = "GetDiscoveryMode"}},
    {ONVIF_EVENTS, {.name = "GetServiceCapabilities", .port_type = "EventPortType"}},
    {ONVIF_EVENTS, {.name = "GetEventProperties", .port_type = "EventPortType"}},
    {ONVIF_EVENTS, {.name = "CreatePullPointSubscription", .port_type = "EventPortType"}},
    {ONVIF_EVENTS, {.name = "PullMessages", .port_type = "PullPointSubscription"}},
    {ONVIF_EVENTS, {.name = "SetSynchronizationPoint", .port_type = "PullPointSubscription"}},
};

void onvif_prefixes(struct namespace_binding prefixes[ONVIF_PREFIX_COUNT])
{
    memcpy(prefixes, WSN_1_3->prefixes, sizeof WSN_1_3->prefixes);
    memcpy(prefixes + WSN_FAMILY_COUNT, own_prefixes, sizeof own_prefixes);
}

struct namespaces *onvif_assumed_namespaces(void)
{
    const char *addressing = addressing_versions[ADDRESSING_2005_08].uri;
    struct namespace_binding bindings[ONVIF_PREFIX_COUNT + 3] = {
        [ONVIF_PREFIX_COUNT] = {"wsa", addressing}, {"wsa5", addressing}, {"tns1", TOPIC_ONVIF_NAMESPACE}};
    onvif_prefixes(bindings);
    return namespaces_new(bindings, COUNT_OF(bindings));
}

const struct onvif_operation *onvif_operation_named(const char *uri, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(operations); i++)
        if (text_equal(operations[i].standard.name, name) && text_equal(operations[i].uri, uri))
            return &operations[i];
    return NULL;
}

char *onvif_action(char action[WSN_ACTION_SIZE], const struct onvif_operation *operation, bool reply)
{
    const char *port_type = operation->standard.port_type;
    const char *request_suffix = port_type ? "Request" : "";
    (void)snprintf(action, WSN_ACTION_SIZE, "%s/%s%s%s%s", operation->uri, port_type ? port_type : "",
                   port_type ? "/" : "", operation->standard.name, reply ? "Response" : request_suffix);
    return action;
}
