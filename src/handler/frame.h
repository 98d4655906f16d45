/* What the daemon and a stylesheet's process say to each other, over a socket.
 *
 * A frame is its size and then fields; a field is its size, its bytes and a NUL. Both ends are one program.
 *   the first frame   a struct stylesheet_budget; then the URI and the bytes of each file, the main one first
 *   each later one    for each message: its id, its channel, "view" if its body is not XML, and its payload
 *   the answer to it  for each of the first messages: a frame_verdict, a channel, a media type, and text */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>

/* The one byte of its field. The process ends after either of the last two. */
enum frame_verdict {
    VERDICT_RESULT = 'r',
    VERDICT_UNCHANGED = 'u',
    VERDICT_FAILURE = 'f', /* the text says why, as for those below */
    VERDICT_OVERRUN = 'o',
    VERDICT_CRASH = 'c'
};

struct field {
    const char *data;
    size_t size;
};

void frame_add(struct buffer *frame, const void *data, size_t size);
void frame_add_text(struct buffer *frame, const char *text); /* NULL is as "" */

/* Takes the next field off `rest`, which starts as a whole frame. False at its end, or if it is cut short. */
bool frame_next(struct field *rest, struct field *field);

/* Sends the fields of both as one frame; `more` may be NULL. Blocks. Safe in a signal handler. */
bool frame_send(int socket, const struct buffer *fields, const struct buffer *more);

/* Replaces the buffer's content. Blocks. Whenever the socket's SO_RCVTIMEO passes, it asks `goes_on`, which
 * may be NULL. */
bool frame_receive(int socket, struct buffer *fields, size_t most, bool (*goes_on)(void *context),
                   void *context);
