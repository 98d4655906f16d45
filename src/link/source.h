/* A link or a demand-based publisher: where to subscribe, as whom, and for what.
 * Immutable, but for its memo, and counted; only `record` and the filters must stay with one thread at a
 * time. */
#pragma once

#include "link/definition.h"
#include "soap/reference.h"
#include "wsn/version.h"

#define SOURCE_PUBLISHER "publisher" /* the other kind is RECORD_LINK */

/* One subscription's worth of a source. */
struct feed {
    struct source *source;
    char *key; /* changes with whatever needs a new subscription, and ends with the source's title */
    struct topic_expression *topics; /* NULL for all */
    json_t *filter;
};

struct source {
    char *title; /* kind and name: "link east" */
    const char *kind;
    const char *name;
    json_t *record;                /* enough to call the far side: see source_restore() */
    struct resource *registration; /* NULL for a link */
    bool configured;               /* it is from the file, so the egress gate does not apply */
    bool pull;
    bool on_demand;
    bool sign;
    struct qos_policy policy;
    const char *callback; /* the base of the address that the far side pushes to */

    struct reference endpoint; /* with no credentials in its address */
    struct reference pull_point_factory;
    struct url *url;
    const struct wsn_version *version;
    enum envelope_version envelope;
    enum soap_action soap_action;
    atomic_uchar action_memo; /* see soap/action_choice.h */
    char *user;
    char *password;
    struct tls *tls;      /* NULL for the broker's own */
    struct error problem; /* a file of credentials could not be read */

    /* A link has one feed, `whole`, unless the far side cannot take a union of topics; then it has a part for
     * each member. A publisher has a part for each Topic that it registered. Parts may overlap. */
    struct feed whole;
    struct feed *parts;
    size_t part_count;

    atomic_uint references;
};

/* `record` is described in link_record.h. Blocks to read the files that it names. NULL if it is damaged. */
struct source *source_of_link(const struct module_wiring *wiring, const char *name, const json_t *record,
                              bool configured);

/* NULL unless it asks for Demand. */
struct source *source_of_registration(struct resource *registration);

/* From the `record` of a source that is no more, to end what it left at the far side. It has no feeds. */
struct source *source_restore(const char *title, const json_t *record);

struct source *source_ref(struct source *source);
void source_unref(struct source *source);

/* The title of the source that has, or had, a feed with this key. */
const char *feed_key_title(const char *key);

/* Whether a message on `topic` comes by an earlier part as well. */
bool feed_is_shadowed(const struct feed *feed, const char *topic);
