/* What comes before subscribing: the camera's clock, the addresses of its services, and its topics.
 * What other nodes need of that is saved as its profile. On the camera's loop. */
#pragma once

#include "onvif/camera_client.h"

/* Embed it in your own struct, zeroed but for `done`. It can be run again and again. */
struct discovery {
    void (*done)(struct discovery *discovery, const struct error *error); /* NULL after a success */

    /* Results. */
    struct reference events;
    int64_t offset;
    bool clock_known;

    /* Its own. */
    struct device_call call;
    struct reference device;
    char *media;
};

void discovery_start(struct discovery *discovery, const struct camera *camera);
void discovery_cancel(struct discovery *discovery);
void discovery_fini(struct discovery *discovery);
