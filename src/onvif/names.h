/* ONVIF's namespaces, and the actions of its operations. */
#pragma once

#include "wsn/version.h"

#define ONVIF_ROOT "http://www.onvif.org/"
#define ONVIF_SCHEMA ONVIF_ROOT "ver10/schema"
#define ONVIF_DEVICE ONVIF_ROOT "ver10/device/wsdl"
#define ONVIF_EVENTS ONVIF_ROOT "ver10/events/wsdl"
#define ONVIF_MEDIA ONVIF_ROOT "ver10/media/wsdl"

enum {
    ONVIF_PREFIX_COUNT = WSN_FAMILY_COUNT + 6
};

/* For a gsoap_form: those of WS-Notification 1.3, in their order, and then ONVIF's. */
void onvif_prefixes(struct namespace_binding prefixes[ONVIF_PREFIX_COUNT]);

/* A new set of the prefixes that cameras use without declaring them. */
struct namespaces *onvif_assumed_namespaces(void);

enum onvif_service {
    SERVICE_DEVICE,
    SERVICE_EVENTS,
    SERVICE_MEDIA,
    SERVICE_PTZ,
    SERVICE_IMAGING,
    SERVICE_COUNT
};

struct onvif_service_names {
    const char *name; /* in `forward`, and in a camera's profile */
    const char *uri;
    const char *prefix;
    const char *category; /* its element in the answer to GetCapabilities */
    const char *path;     /* on a camera's port */
};

extern const struct onvif_service_names onvif_services[SERVICE_COUNT];

/* An operation of wsdl/onvif.wsdl. */
struct onvif_operation {
    const char *uri;
    struct wsn_operation standard; /* its name; a port type only in the event service */
};

const struct onvif_operation *onvif_operation_named(const char *uri, const char *name); /* or NULL */
char *onvif_action(char action[WSN_ACTION_SIZE], const struct onvif_operation *operation, bool reply);
