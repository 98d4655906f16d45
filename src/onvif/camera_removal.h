/* Clears away what cameras that no longer run have left in the store: their records, and the subscriptions
 * that were made on their ports. The topics and their prefixes stay, since other cameras share them. */
#pragma once

#include "core/manage.h"
#include "onvif/camera.h"

/* Embed it in your own struct, zeroed. It belongs to the loop of its completion. */
struct camera_removal {
    struct completion completion;
    const struct module_wiring *wiring;
    json_t *names;  /* an object with a member for each; one goes when its camera is done */
    bool cancelled; /* set it at shutdown; the completion may then never come */

    /* Its own. */
    struct job job;
    struct resource_list subscriptions;
    struct completion commit;
};

void camera_removal_start(struct camera_removal *removal);

/* An object with a member for each camera that has records. The caller releases it. */
json_t *camera_removal_candidates(struct broker *broker);
