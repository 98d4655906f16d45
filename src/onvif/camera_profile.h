/* What comes before subscribing: the camera's clock, the addresses of its services, its topics and its
 * make. On the camera's loop.
 *
 * What other nodes need of that is saved as its profile: "url" (the camera's own, then), "offset", "topics"
 * (XML), "device" (an object), the address of each service from media on under the service's name, and under
 * "capabilities" the XML of each. */
#pragma once

#include "onvif/camera_client.h"

/* Embed it in your own struct, zeroed but for `done`. It can be run again and again. */
struct camera_profile {
    void (*done)(struct camera_profile *discovery, const struct error *error); /* NULL after a success */

    /* Results. */
    struct reference events;
    int64_t offset;
    bool clock_known;

    /* Its own. */
    struct camera_call call;
    struct reference device;
    json_t *found; /* the profile so far */
};

void camera_profile_start(struct camera_profile *discovery, const struct camera *camera);
void camera_profile_cancel(struct camera_profile *discovery);
void camera_profile_fini(struct camera_profile *discovery);
