/* GIOP messages: cutting a connection's bytes into them, joining fragments, and their headers. No input or
 * output. */
#pragma once

#include "base/list.h"
#include "giop/cdr.h"

enum {
    GIOP_HEADER_SIZE = 12,
    GIOP_CONTEXT_CODE_SETS = 1,
    GIOP_CONTEXT_EXCEPTION_DETAIL = 14,
    GIOP_CONTEXT_PATHS = 0x57534E01, /* wsnd's own, which other ORBs ignore: one string */
    GIOP_CODE_SET_LATIN1 = 0x00010001,
    GIOP_CODE_SET_ASCII = 0x00010020,
    GIOP_CODE_SET_UCS2 = 0x00010100,
    GIOP_CODE_SET_UTF16 = 0x00010109,
    GIOP_CODE_SET_UTF8 = 0x05010001
};

enum giop_type {
    GIOP_REQUEST,
    GIOP_REPLY,
    GIOP_CANCEL_REQUEST,
    GIOP_LOCATE_REQUEST,
    GIOP_LOCATE_REPLY,
    GIOP_CLOSE_CONNECTION,
    GIOP_MESSAGE_ERROR,
    GIOP_FRAGMENT
};

enum giop_status {
    GIOP_STATUS_RETURNED,
    GIOP_STATUS_USER_EXCEPTION,
    GIOP_STATUS_SYSTEM_EXCEPTION,
    GIOP_STATUS_FORWARD,
    GIOP_STATUS_FORWARD_FOR_GOOD
};

struct giop_message {
    enum giop_type type;
    struct cdr_format format; /* `utf8` is for the connection to set */
    struct buffer body;       /* what follows the header, in all fragments */
    bool oversized;           /* over the limit: this is only its start */

    size_t *fragments; /* as in `struct cdr_reader` */
    size_t fragment_count;
    size_t fragment_capacity;
    struct list link;
};

void giop_message_free(struct giop_message *message);
struct cdr_reader giop_message_reader(const struct giop_message *message);

/* The incoming side of one connection. It holds no more than has arrived. */
struct giop_framer {
    size_t limit;        /* for all unfinished messages together */
    size_t held;         /* their bytes */
    const char *problem; /* set once the connection is of no more use */

    char header[GIOP_HEADER_SIZE + 4]; /* with the request id of a fragment */
    size_t header_size;
    struct giop_message *current; /* whose bytes are arriving */
    size_t missing;
    bool continues;         /* a fragment will follow */
    struct list unfinished; /* those that wait for a fragment */
    size_t unfinished_count;
};

void giop_framer_init(struct giop_framer *framer, size_t limit);
void giop_framer_fini(struct giop_framer *framer);
bool giop_framer_is_idle(const struct giop_framer *framer);

/* Takes bytes up to the end of a message, which it returns for the caller to free; or all of them, and
 * returns NULL. Of an oversized message it returns the start, and sets `problem`. A CancelRequest also drops
 * the fragments of its request. */
struct giop_message *giop_framer_read(struct giop_framer *framer, const char **data, size_t *size);

struct giop_request_header {
    uint32_t id;
    bool oneway;
    const char *key;
    size_t key_size;
    const char *operation;
    const char *paths; /* NULL without that context */
    bool has_code_sets;
    uint32_t char_set;
    uint32_t wchar_set;
};

/* Of a Request or a LocateRequest. It borrows from the reader, and leaves that at the arguments. */
bool giop_read_request(struct cdr_reader *reader, enum giop_type type, struct giop_request_header *header);
bool giop_read_reply(struct cdr_reader *reader, uint32_t *id, enum giop_status *status);

/* Each of these starts a message in an empty writer. Add the body, then finish it. */
void giop_begin(struct cdr_writer *writer, enum giop_type type);

/* Arguments will have `phase`. In GIOP 1.2 that is always 0, and the caller pads to it if there are any. */
void giop_begin_request(struct cdr_writer *writer, const struct giop_request_header *header, uint8_t phase);

/* The body will have phase 0. `detail` may be NULL, and is left out before GIOP 1.2. */
void giop_begin_reply(struct cdr_writer *writer, uint32_t id, enum giop_status status, const char *detail);

/* `more` is the size of a body that is sent from elsewhere. */
void giop_finish(struct cdr_writer *writer, size_t more);
