/* Holds the one subscription to a camera, for as long as this node drives it.
 *
 * Each session goes: discovery; ending the subscription that an earlier session or process left; subscribing;
 * a synchronisation point; then pulling, or waiting for pushes, with renewals beside that. Whatever ends a
 * session, the next one starts after a back-off, for ever. All of it runs on the camera's loop. */
#pragma once

#include "onvif/camera.h"

/* These two are for any thread: before it starts, and once it has stopped and is idle. */
struct camera_subscription *camera_subscription_new(const struct camera *camera);
void camera_subscription_free(struct camera_subscription *driver);

void camera_subscription_start(struct camera_subscription *driver);

/* Takes over or lets go, if it has changed which node drives the camera. */
void camera_subscription_review(struct camera_subscription *driver);

/* Cuts short the wait between two sessions. */
void camera_subscription_retry(struct camera_subscription *driver);

/* Unsubscribes. */
void camera_subscription_leave(struct camera_subscription *driver);
bool camera_subscription_has_left(const struct camera_subscription *driver);

/* Gives up whatever is still running, but for commits: it is idle once those have ended. */
void camera_subscription_stop(struct camera_subscription *driver);
bool camera_subscription_is_idle(const struct camera_subscription *driver);
