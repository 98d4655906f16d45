/* A connection's bytes, in pieces whose size the first byte gives: framing, fragments, headers, and an Any as
 * the body. Nothing here opens a socket. */
#include "giop/any.h"
#include "giop/message.h"

#include <assert.h>

enum {
    LIMIT = 1024
};

static void read_message(const struct giop_message *message)
{
    struct cdr_reader reader = giop_message_reader(message);
    struct cdr_writer copy = {.format = message->format};
    struct giop_request_header header;
    enum giop_status status = GIOP_STATUS_RETURNED;

    if (message->type == GIOP_REPLY)
        giop_read_reply(&reader, &header.id, &status);
    else
        giop_read_request(&reader, message->type, &header);
    any_copy(&copy, &reader, true);
    cdr_read_rest(&reader);
    assert(reader.at <= message->body.size);
    buffer_fini(&copy.bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct giop_framer framer;

    giop_framer_init(&framer, LIMIT);
    for (size_t at = 1; at < size && !framer.problem;) {
        const char *piece = (const char *)data + at;
        size_t left = size - at <= data[0] ? size - at : data[0] + 1U;

        for (at += left; left && !framer.problem;) {
            struct giop_message *message = giop_framer_read(&framer, &piece, &left);

            if (message)
                read_message(message);
            giop_message_free(message);
            assert(framer.held <= 2 * (size_t)LIMIT);
        }
    }
    giop_framer_fini(&framer);
    return 0;
}
