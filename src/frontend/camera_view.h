/* The cameras as other modules see them: what the onvif module has stored, and shows, on any node.
 * Any thread. The caller releases each result. */
#pragma once

#include "core/broker.h"

/* The definition of an added camera, under its name: the keys of a section as strings, with "password" in
 * place of "password_file". Never show it. The statuses of all cameras are of this kind too. */
#define RECORD_CAMERA "camera"

/* JSON under a camera's name. The last, with the name after it, is a kind with many records. */
#define RECORD_CAMERA_PROFILE "camera_profile" /* see onvif/camera_profile.h */
#define RECORD_CAMERA_STATE "camera_state"     /* "epoch", "heard", "order" */
#define RECORD_CAMERA_PROPERTIES "camera_property:"

/* {"name": whether it is up}. A camera that is removed leaves this once its records are gone. */
json_t *camera_view_list(struct broker *broker);

/* {"manufacturer", "model", "firmware", "serial_number", "hardware"}, as far as it has said; or NULL. */
json_t *camera_view_device(struct broker *broker, const char *camera);

/* An array of its stored properties, each for camera_property_initialized(). */
json_t *camera_view_properties(struct broker *broker, const char *camera);

/* An array of the names of the Source and Key items of `topic`, a key, in the order of its description. Empty
 * if the camera does not describe it. It parses the camera's whole topic set. */
json_t *camera_view_item_order(struct broker *broker, const char *camera, const char *topic);
