/* The lease of one subscription at a camera: the form in which it is asked for, and its renewals.
 * On the camera's loop. */
#pragma once

#include "onvif/camera_client.h"
#include "xml/times.h"

/* Embed it in your own struct, zeroed but for the first five. It can be run again and again. */
struct camera_lease {
    const struct camera *camera;
    const struct reference *subscription;
    const int64_t *offset; /* of the camera's clock */
    void (*renewed)(struct camera_lease *lease);
    void (*failed)(struct camera_lease *lease, const struct error *error); /* it has stopped */

    bool tried_both; /* the other form is being tried; clear it before asking for a subscription */

    /* Its own. */
    struct camera_call call;
    struct timer timer;
    int64_t interval;
    bool is_vital;
    bool has_renewed;
    bool absolute; /* it is asked for as a time, not as a duration */
};

/* What to ask for. Returns `text`. */
char *camera_lease_text(const struct camera_lease *lease, char text[XSD_TIME_SIZE]);

/* After a refusal. Returns false, with the first form again, if both have been tried. */
bool camera_lease_try_other_form(struct camera_lease *lease, const struct client_reply *reply);

/* With the reply that made the subscription. Unless it `is_vital`, a camera need not have Renew. */
void camera_lease_start(struct camera_lease *lease, const struct client_reply *reply, bool is_vital);
void camera_lease_cancel(struct camera_lease *lease); /* harmless if it is not running */
