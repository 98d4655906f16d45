/* Keeps the cameras that run in step with those that are defined: by the file, and by the records of added
 * ones. A camera in the file hides an added one of the same name. One whose definition stays the same is
 * never touched; one that changes is retired and started anew, with its records and its clients'
 * subscriptions.
 *
 * It lives on loop 0. Unless it says otherwise, a call is for the main thread. */
#pragma once

#include "onvif/camera.h"

struct camera_set;

/* Binds the ports of the cameras in the file, and fails if one cannot be had. */
struct camera_set *camera_set_new(const struct module_wiring *wiring, struct error *error);
void camera_set_start(struct camera_set *set);
void camera_set_reload(struct camera_set *set, const struct config *config);

/* Blocks for up to `timeout` while the cameras are unsubscribed from. */
void camera_set_stop(struct camera_set *set, int64_t timeout);
void camera_set_free(struct camera_set *set);

/* The rest is for any thread. */

bool camera_set_is_configured(struct camera_set *set, const char *name);

/* Stores the definition of a new camera, or with NULL removes one. Every node follows. */
void camera_set_store(struct camera_set *set, const char *name, const json_t *record,
                      struct completion *completion);
