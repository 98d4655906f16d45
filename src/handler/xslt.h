/* libxslt: compiling a stylesheet, and applying it to a payload. The library's hooks are global, so only one
 * thread of a process may call this. */
#pragma once

#include "base/error.h"
#include "handler/frame.h"

#include <libxml/tree.h>

struct xslt;

/* Compiles the file, and adds the URI and the bytes of each file that it reads to the frame. An error reads
 * "file:line: cause". */
bool xslt_check(const char *path, struct buffer *frame, struct error *error);

/* From those fields. It reads no file, and lasts as long as the process. */
struct xslt *xslt_compile(struct field files, struct error *error);

/* Zero-initialise it. Each use replaces its content. */
struct xslt_output {
    struct buffer text; /* empty if the result is */
    const char *type;   /* its media type, if the stylesheet gives one */
    struct buffer channel;
};

struct xslt_input {
    xmlDoc *document; /* which is changed */
    const char *id;
    const char *channel;
    size_t result_size; /* the most */
};

/* The stylesheet can read and write no file or address. Nothing here bounds its time or memory. */
bool xslt_apply(struct xslt *xslt, const struct xslt_input *input, struct xslt_output *output,
                struct error *error);
