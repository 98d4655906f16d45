/* The changes that one request makes to resource properties. They are worked out in order on a copy, and
 * stored together, so that a refusal changes nothing. */
#pragma once

#include "wsn/server/fault.h"

/* Embed it in the struct of one kind of target. */
struct property_edit {
    struct call *call;

    /* Each fills in `fault` and `error` when it fails. */
    bool (*remove)(struct property_edit *edit, const char *uri, const char *name);
    bool (*add)(struct property_edit *edit, const struct xml_element *value);

    /* For a whole new document: removes every property that can be written; says whether `value` is of one
     * that cannot, which the new document may repeat to no effect. */
    void (*clear)(struct property_edit *edit);
    bool (*is_read_only)(struct property_edit *edit, const struct xml_element *value);

    enum wsn_fault fault;
    struct error error;
};

/* Applies the call's Insert, Update and Delete elements, or its new document. On failure, refuses the call.
 */
bool property_edit_apply(struct property_edit *edit);

/* Sets `fault` and `error`, and returns false. */
bool property_edit_fail(struct property_edit *edit, enum wsn_fault fault, const char *problem,
                        const char *uri, const char *name);

/* Each edits that kind of target, and then calls `answer` or refuses the call. */
void property_edit_broker(struct call *call, wsn_answer *answer);
void property_edit_resource(struct call *call, wsn_answer *answer);
