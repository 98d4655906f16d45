/* The calls with which a client gets to know the device. They are answered here, even while the camera is
 * away.
 */
#include "base/memory.h"
#include "base/text.h"
#include "filter/selector.h"
#include "onvif/port.h"
#include "soapH.h"

#include <time.h>

enum service_place {
    DEVICE,
    EVENTS,
    MEDIA,
    SERVICE_COUNT
};

/* Fills in the address of each service, and returns how many there are: media only if the camera has that. */
static int list_addresses(struct call *call, char *addresses[SERVICE_COUNT])
{
    static const char *const paths[] = {"device_service", "event_service", "media_service"};
    const struct port *port = port_of(call);
    char *base = wsn_base_url(&port->services, call->request);
    for (int i = 0; i < SERVICE_COUNT; i++)
        addresses[i] = text_format("%s/onvif/%s", base, paths[i]);
    free(base);
    json_t *profile = camera_record(port->camera, RECORD_CAMERA_PROFILE, NULL);
    int count = json_object_get(profile, "media") ? SERVICE_COUNT : MEDIA;
    json_decref(profile);
    return count;
}

static void free_addresses(char *addresses[SERVICE_COUNT])
{
    for (int i = 0; i < SERVICE_COUNT; i++)
        free(addresses[i]);
}

int __onvif__GetServices(struct soap *soap, struct _tds__GetServices *request,
                         struct _tds__GetServicesResponse *later)
{
    (void)request, (void)later;
    struct call *call = call_of(soap);
    char *addresses[SERVICE_COUNT];
    int count = list_addresses(call, addresses);
    struct tt__OnvifVersion version = {2, 60};
    struct tds__Service services[SERVICE_COUNT] = {{gsoap_text(ONVIF_DEVICE), addresses[DEVICE], &version},
                                                   {gsoap_text(ONVIF_EVENTS), addresses[EVENTS], &version},
                                                   {gsoap_text(ONVIF_MEDIA), addresses[MEDIA], &version}};
    const struct _tds__GetServicesResponse response = {count, services};
    CALL_REPLY(call, tds, GetServicesResponse, &response);
    free_addresses(addresses);
    return CALL_TAKEN;
}

int __onvif__GetCapabilities(struct soap *soap, struct _tds__GetCapabilities *request,
                             struct _tds__GetCapabilitiesResponse *later)
{
    (void)request, (void)later;
    struct call *call = call_of(soap);
    char *addresses[SERVICE_COUNT];
    int count = list_addresses(call, addresses);
    struct tt__DeviceCapabilities device = {addresses[DEVICE]};
    struct tt__EventCapabilities events = {addresses[EVENTS], .WSPullPointSupport = xsd__boolean__true_};
    struct tt__MediaCapabilities media = {addresses[MEDIA], &(struct tt__StreamingCapabilities){0}};
    struct tt__Capabilities capabilities = {&device, &events, count > MEDIA ? &media : NULL};
    CALL_REPLY(call, tds, GetCapabilitiesResponse, &(struct _tds__GetCapabilitiesResponse){&capabilities});
    free_addresses(addresses);
    return CALL_TAKEN;
}

/* A client that is told "Manual" may try to set the clock. */
int __onvif__GetSystemDateAndTime(struct soap *soap, struct _tds__GetSystemDateAndTime *request,
                                  struct _tds__GetSystemDateAndTimeResponse *later)
{
    (void)request, (void)later;
    struct call *call = call_of(soap);
    const time_t seconds = (time_t)(call->received / 1000);
    struct tm parts;
    gmtime_r(&seconds, &parts);
    struct tt__DateTime now = {&(struct tt__Time){parts.tm_hour, parts.tm_min, parts.tm_sec},
                               &(struct tt__Date){parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday}};
    struct tt__SystemDateTime clock = {gsoap_text("NTP"), xsd__boolean__false_,
                                       &(struct tt__TimeZone){gsoap_text("UTC0")}, &now, &now};
    CALL_REPLY(call, tds, GetSystemDateAndTimeResponse, &(struct _tds__GetSystemDateAndTimeResponse){&clock});
    return CALL_TAKEN;
}

/* Clients tell devices apart by the serial number, so it is the same on every node and at every start. */
int __onvif__GetDeviceInformation(struct soap *soap, struct _tds__GetDeviceInformation *request,
                                  struct _tds__GetDeviceInformationResponse *later)
{
    (void)request, (void)later;
    struct call *call = call_of(soap);
    const struct camera *camera = port_of(call)->camera;
    char *serial =
        text_format("%s-%s", strrchr(broker_identity(camera->wiring->broker), '/') + 1, camera->name);
    const struct _tds__GetDeviceInformationResponse response = {
        .Manufacturer = gsoap_text("wsnd"),
        .Model = camera->name,
        .FirmwareVersion = gsoap_text(PACKAGE_VERSION),
        .SerialNumber = serial,
        .HardwareId = gsoap_text("wsnd"),
    };
    CALL_REPLY(call, tds, GetDeviceInformationResponse, &response);
    free(serial);
    return CALL_TAKEN;
}

/* None is listed: this machine's hardware address would make all of its cameras one device. */
int __onvif__GetNetworkInterfaces(struct soap *soap, struct _tds__GetNetworkInterfaces *request,
                                  struct _tds__GetNetworkInterfacesResponse *later)
{
    (void)request, (void)later;
    struct call *call = call_of(soap);
    CALL_REPLY_EMPTY(call, tds, GetNetworkInterfacesResponse);
    return CALL_TAKEN;
}

int __onvif__GetEventCapabilities(struct soap *soap, struct _tev__GetServiceCapabilities *request,
                                  struct _tev__GetServiceCapabilitiesResponse *later)
{
    (void)request, (void)later;
    struct call *call = call_of(soap);
    enum xsd__boolean yes = xsd__boolean__true_;
    enum xsd__boolean no = xsd__boolean__false_;
    struct tev__Capabilities capabilities = {&no, &yes, &no};
    CALL_REPLY(call, tev, GetServiceCapabilitiesResponse,
               &(struct _tev__GetServiceCapabilitiesResponse){&capabilities});
    return CALL_TAKEN;
}

/* The topics are the camera's, and the dialects the broker's. */
int __onvif__GetEventProperties(struct soap *soap, struct _tev__GetEventProperties *request,
                                struct _tev__GetEventPropertiesResponse *later)
{
    (void)request, (void)later;
    struct call *call = call_of(soap);
    json_t *profile = camera_record(port_of(call)->camera, RECORD_CAMERA_PROFILE, NULL);
    const char *topics = json_string_value(json_object_get(profile, "topics"));
    char *topic_dialects[] = {gsoap_text(TOPIC_DIALECT_CONCRETE_URI),
                              gsoap_text(TOPIC_DIALECT_CONCRETE_SET_URI)};
    char *filter_dialect = gsoap_text(SELECTOR_DIALECT_ITEM_FILTER);
    const struct _tev__GetEventPropertiesResponse response = {
        .TopicNamespaceLocation = gsoap_text(ONVIF_ROOT "onvif/ver10/topics/topicns.xml"),
        .__any = gsoap_text(topics ? topics : "<wstop:TopicSet/>"),
        .__sizeTopicExpressionDialect = COUNT_OF(topic_dialects),
        .wsnt__TopicExpressionDialect = topic_dialects,
        .__sizeMessageContentFilterDialect = 1,
        .MessageContentFilterDialect = &filter_dialect,
        .MessageContentSchemaLocation = gsoap_text(ONVIF_ROOT "onvif/ver10/schema/onvif.xsd"),
    };
    CALL_REPLY(call, tev, GetEventPropertiesResponse, &response);
    json_decref(profile);
    return CALL_TAKEN;
}
