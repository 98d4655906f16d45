/* How a WS-Eventing subscriber spoke, and so how its sink is addressed: the "form" of its subscription. */
#pragma once

#include "core/resource.h"
#include "eventing/version.h"
#include "soap/reference.h"

#define EVENTING_SINK_NAME "eventing"

struct eventing_form {
    const struct eventing_version *version;
    enum envelope_version envelope;
    struct reference notify_to;
    struct reference end_to; /* its address is NULL if none was given */
    bool wrapped;
    bool sign;      /* the subscriber signed */
    char *base_url; /* the manager's address is this, WSN_SUBSCRIPTIONS_PATH, and the id */
};

json_t *eventing_form_to_json(const struct eventing_form *form);

/* False, with `form` zeroed, for a subscription that was not made through WS-Eventing. */
bool eventing_form_read(struct eventing_form *form, const struct resource *subscription, struct error *error);
void eventing_form_fini(struct eventing_form *form);
