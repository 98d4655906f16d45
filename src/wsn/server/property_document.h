/* The resource property documents of the broker and its resources, in each generation. Any thread. */
#pragma once

#include "wsn/server/request.h"

/* Appends the document of `resource`, or for NULL the broker's, as the caller of `call` may see it.
 * The topics are most of the broker's, and are left out unless `with_topics`. */
void property_document_write(struct buffer *output, struct call *call, const struct resource *resource,
                             bool with_topics);

struct property {
    enum resource_kind kind;
    enum wsn_family family;
    const char *name;
    bool in_standard;
    bool in_drafts;
    bool writable;
};

/* The property that the standards declare for the target under that name, present or not; else NULL. */
const struct property *property_declared(const struct wsn_target *target, const char *uri, const char *name);
