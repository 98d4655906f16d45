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

/* Something went wrong, and events still flow. */
void status_warn(struct status *status, const char *problem);
void status_count(struct status *status, size_t events);
