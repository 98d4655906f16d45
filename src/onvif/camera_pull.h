/* The loop of PullMessages on one subscription, within the limits that the camera turns out to have.
 * On the camera's loop. */
#pragma once

#include "onvif/camera_client.h"

/* Embed it in your own struct, zeroed but for the callbacks. It can be run again and again. */
struct camera_pull {
    void (*answered)(struct camera_pull *pull); /* a pull has succeeded */

    /* It has stopped. `is_dead` if the camera was reached and let us in, and yet no pull ever succeeded. */
    void (*failed)(struct camera_pull *pull, const struct error *error, bool is_dead);

    /* Its own. */
    struct camera_call call;
    struct timer pause;
    unsigned run;
    unsigned strikes;
    bool has_succeeded;
    bool is_modest; /* it is trying small limits, since the camera refused ours and named none */
    int64_t asked_at;
    int64_t longest_wait; /* the camera's limits; 0 until it has shown any */
    int64_t most_messages;
};

/* `subscription` must outlive the run. `offset` is that of the camera's clock. */
void camera_pull_start(struct camera_pull *pull, const struct camera *camera,
                       const struct reference *subscription, int64_t offset);
void camera_pull_cancel(struct camera_pull *pull); /* harmless if it is not running */
