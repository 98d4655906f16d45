/* A camera's peer status, with what is particular to cameras: the mode, the port and the clock.
 * On the camera's loop. */
#pragma once

#include "onvif/camera.h"

struct status *status_new(const struct camera *camera);
void status_free(struct status *status);

void status_connecting(struct status *status);
void status_withdraw(struct status *status);

/* `offset` is that of the camera's clock. Repeats are neither logged nor announced. */
void status_up(struct status *status, bool pushed, int64_t offset);
void status_down(struct status *status, const char *cause, int64_t offset);

/* Why the mode is not the configured one, or NULL; and whether a camera that is to push has yet to do so. */
void status_explain_mode(struct status *status, const char *reason);
void status_await_push(struct status *status, bool is_awaited);

/* Something went wrong, and events still flow. */
void status_warn(struct status *status, const char *problem);
void status_count(struct status *status, size_t events, size_t repeats);

/* Events were left out. The state is "degraded" in place of "up" for an hour, or until status_forgive(). */
void status_lose(struct status *status, size_t events, const struct error *cause);
void status_forgive(struct status *status);

/* On the node that drives the camera: takes over a loss that another node has noted. */
void status_collect_loss(struct status *status);
