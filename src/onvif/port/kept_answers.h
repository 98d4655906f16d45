/* The last answers of a camera to reading calls, for clients that start while it is away. They are records,
 * so they outlast a restart and every node has them. Any thread. */
#pragma once

#include "onvif/camera.h"

/* `question` is the call as it was sent to the camera. The answer is XML, for free(); or NULL. */
char *kept_answers_find(const struct camera *camera, const char *question);

/* Writes only what is new. Questions without arguments are few, and all are kept; of those with arguments
 * the oldest give way. */
void kept_answers_keep(const struct camera *camera, const char *question, bool has_arguments,
                       const char *answer);
