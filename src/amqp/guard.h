/* Checks what a peer sends before Proton reads it.
 *
 * Proton's decoder recurses once for each level of nesting, and believes the count of a list or an array. So
 * a few bytes could overflow the stack or fill the memory. What has passed this guard is well-formed AMQP 1.0
 * within the limits below. Failures are ERROR_TOO_LARGE or ERROR_MALFORMED. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <stdint.h>

enum {
    AMQP_MAX_FRAME_SIZE = 32 * 1024,
    AMQP_MAX_DEPTH = 32,
    AMQP_MAX_VALUES = 16 * 1024 /* in one message, or in the performative of one frame */
};

/* One connection's input. Zero-initialise it. */
struct amqp_guard {
    struct buffer frame;
    bool is_whole;
    unsigned protocol_headers;
    unsigned login_frames;
    bool continues; /* the last transfer left its message unfinished */
    uint64_t link;  /* the channel and the handle of that transfer */
};

void amqp_guard_fini(struct amqp_guard *guard);

/* Takes the next frame or protocol header off the front of `*data`. If that is not whole yet, it keeps what
 * there is, and sets `*frame_size` to 0. `*frame` is valid until the next call. A transfer's payload is not
 * checked, since it may be only a part of a message. */
bool amqp_guard_next_frame(struct amqp_guard *guard, const char **data, size_t *size, const char **frame,
                           size_t *frame_size, struct error *error);

bool amqp_guard_check_message(const char *data, size_t size, struct error *error);
