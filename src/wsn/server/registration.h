/* What RegisterPublisher stores in a registration's record, beside its topics under "filter".
 * The publisher sends Notify to the registration's own address. */
#pragma once

#include "wsn/consumer_form.h"

struct registration_form {
    const struct wsn_version *version;
    enum envelope_version envelope;
    struct reference publisher; /* its address is NULL if none was given */
    bool demand;                /* then it has a publisher, which passed the egress gate, and topics */
    bool sign;                  /* the publisher signed, so calls to it are signed */
    char *base_url;             /* its own address is this, WSN_REGISTRATIONS_PATH, and its id */
};

/* `record` is from resource_record(). */
void registration_form_read(struct registration_form *form, const json_t *record);
void registration_form_fini(struct registration_form *form);
