/* The calls with which a client gets to know the device. They are answered here, even while the camera is
 * away.
 */
#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "filter/selector.h"
#include "onvif/port/port.h"
#include "soapH.h"

#include <strings.h>
#include <time.h>

#define DEVICE_CAPABILITIES                                                                                  \
    "<tds:Capabilities><tds:Network/><tds:Security UsernameToken=\"true\" "                                  \
    "HttpDigest=\"true\"/><tds:System/></tds:Capabilities>"
#define EVENT_CAPABILITIES                                                                                   \
    "<tev:Capabilities WSSubscriptionPolicySupport=\"false\" WSPullPointSupport=\"true\" "                   \
    "WSPausableSubscriptionManagerInterfaceSupport=\"false\"/>"
#define SCOPE_ROOT "onvif://www.onvif.org/"

/* The services as one caller finds them. */
struct offer {
    json_t *profile;
    char *addresses[SERVICE_COUNT]; /* NULL for one that the camera lacks, or that is not for this caller */
};

static struct offer offer_of(struct call *call)
{
    const struct port *port = port_of(call);
    const struct camera *camera = port->camera;
    struct offer offer = {.profile = camera_record(camera, RECORD_CAMERA_PROFILE, NULL)};
    unsigned controlled = identity_may_control(call->caller, camera->name) ? camera->forward : 0;
    char *base = wsn_base_url(&port->services, call->request);
    for (enum onvif_service each = 0; each < SERVICE_COUNT; each++)
        if ((each < SERVICE_MEDIA || json_object_get(offer.profile, onvif_services[each].name)) &&
            (!port_is_controlled(each) || (controlled & 1U << each)))
            offer.addresses[each] = text_format("%s%s", base, onvif_services[each].path);
    free(base);
    return offer;
}

static void offer_fini(struct offer *offer)
{
    for (enum onvif_service each = 0; each < SERVICE_COUNT; each++)
        free(offer->addresses[each]);
    json_decref(offer->profile);
}

/* NULL if the camera did not tell them. */
static const char *capabilities_of(const struct offer *offer, enum onvif_service service)
{
    if (service < SERVICE_MEDIA)
        return service == SERVICE_DEVICE ? DEVICE_CAPABILITIES : EVENT_CAPABILITIES;
    return json_member_text(json_object_get(offer->profile, "capabilities"), onvif_services[service].name);
}

int __onvif__GetServices(struct soap *soap, struct _tds__GetServices *request,
                         struct _tds__GetServicesResponse *later)
{
    (void)request, (void)later;
    struct call *call = call_of(soap);
    const char *wish = xml_child_text(call->envelope.operation, NULL, "IncludeCapability");
    bool includes = wish && (strcasecmp(wish, "true") == 0 || text_equal(wish, "1"));
    struct offer offer = offer_of(call);
    struct tt__OnvifVersion version = {2, 60};
    struct tds__AnyCapabilities capabilities[SERVICE_COUNT];
    struct tds__Service services[SERVICE_COUNT];
    struct _tds__GetServicesResponse response = {0, services};
    for (enum onvif_service each = 0; each < SERVICE_COUNT; each++) {
        const char *xml = includes ? capabilities_of(&offer, each) : NULL;
        capabilities[each] = (struct tds__AnyCapabilities){gsoap_text(xml)};
        if (offer.addresses[each])
            services[response.__sizeService++] =
                (struct tds__Service){gsoap_text(onvif_services[each].uri), offer.addresses[each],
                                      xml ? &capabilities[each] : NULL, &version};
    }
    CALL_REPLY(call, tds, GetServicesResponse, &response);
    offer_fini(&offer);
    return CALL_TAKEN;
}

int __onvif__GetCapabilities(struct soap *soap, struct _tds__GetCapabilities *request,
                             struct _tds__GetCapabilitiesResponse *later)
{
    (void)request, (void)later;
    struct call *call = call_of(soap);
    struct offer offer = offer_of(call);
    struct tt__DeviceCapabilities device = {offer.addresses[SERVICE_DEVICE]};
    struct tt__EventCapabilities events = {offer.addresses[SERVICE_EVENTS],
                                           .WSPullPointSupport = xsd__boolean__true_};
    struct tt__ImagingCapabilities imaging = {offer.addresses[SERVICE_IMAGING]};
    struct tt__MediaCapabilities media = {offer.addresses[SERVICE_MEDIA],
                                          &(struct tt__StreamingCapabilities){0}};
    struct tt__PTZCapabilities ptz = {offer.addresses[SERVICE_PTZ]};
    struct tt__Capabilities capabilities = {&device, &events, imaging.XAddr ? &imaging : NULL,
                                            media.XAddr ? &media : NULL, ptz.XAddr ? &ptz : NULL};
    CALL_REPLY(call, tds, GetCapabilitiesResponse, &(struct _tds__GetCapabilitiesResponse){&capabilities});
    offer_fini(&offer);
    return CALL_TAKEN;
}

int __onvif__GetDeviceCapabilities(struct soap *soap, struct _tds__GetServiceCapabilities *request,
                                   struct _tds__GetServiceCapabilitiesResponse *later)
{
    (void)request, (void)later;
    struct call *call = call_of(soap);
    const struct _tds__GetServiceCapabilitiesResponse response = {gsoap_text(DEVICE_CAPABILITIES)};
    CALL_REPLY(call, tds, GetServiceCapabilitiesResponse, &response);
    return CALL_TAKEN;
}

/* No profile is named, since wsnd conforms to none. */
int __onvif__GetScopes(struct soap *soap, struct _tds__GetScopes *request,
                       struct _tds__GetScopesResponse *later)
{
    (void)request, (void)later;
    struct call *call = call_of(soap);
    struct offer offer = offer_of(call);
    struct buffer name = {0};
    buffer_append_text(&name, SCOPE_ROOT "name/");
    url_encode(&name, port_of(call)->camera->name, "");
    char *fixed = gsoap_text("Fixed");
    struct tt__Scope scopes[4] = {{fixed, name.data}, {fixed, gsoap_text(SCOPE_ROOT "hardware/wsnd")}};
    struct _tds__GetScopesResponse response = {2, scopes};
    if (offer.addresses[SERVICE_MEDIA])
        scopes[response.__sizeScopes++] =
            (struct tt__Scope){fixed, gsoap_text(SCOPE_ROOT "type/video_encoder")};
    if (offer.addresses[SERVICE_PTZ])
        scopes[response.__sizeScopes++] = (struct tt__Scope){fixed, gsoap_text(SCOPE_ROOT "type/ptz")};
    CALL_REPLY(call, tds, GetScopesResponse, &response);
    buffer_fini(&name);
    offer_fini(&offer);
    return CALL_TAKEN;
}

int __onvif__GetHostname(struct soap *soap, struct _tds__GetHostname *request,
                         struct _tds__GetHostnameResponse *later)
{
    (void)request, (void)later;
    struct call *call = call_of(soap);
    struct tt__HostnameInformation host = {xsd__boolean__false_, port_of(call)->camera->name};
    CALL_REPLY(call, tds, GetHostnameResponse, &(struct _tds__GetHostnameResponse){&host});
    return CALL_TAKEN;
}

int __onvif__GetDiscoveryMode(struct soap *soap, struct _tds__GetDiscoveryMode *request,
                              struct _tds__GetDiscoveryModeResponse *later)
{
    (void)request, (void)later;
    struct call *call = call_of(soap);
    const struct _tds__GetDiscoveryModeResponse response = {gsoap_text("NonDiscoverable")};
    CALL_REPLY(call, tds, GetDiscoveryModeResponse, &response);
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
