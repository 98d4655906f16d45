/* Holds the one subscription to a camera, for as long as this node drives it.
 *
 * Each session goes: discovery; ending the subscription that an earlier session or process left; subscribing;
 * a synchronisation point; then pulling, or waiting for pushes, with renewals beside that. Whatever ends a
 * session, the next one starts after a back-off, for ever. All of it runs on the camera's loop. */
#pragma once

#include "onvif/camera.h"

#include <semaphore.h>

/* These two are for the main thread, while the loops stand still. */
struct driver *driver_new(const struct camera *camera);
void driver_free(struct driver *driver);

void driver_start(struct driver *driver);

/* Unsubscribes, and then posts `left`. */
void driver_leave(struct driver *driver, sem_t *left);

/* Gives up whatever is still running. */
void driver_stop(struct driver *driver);
