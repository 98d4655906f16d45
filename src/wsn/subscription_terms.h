/* The terms of a subscription, its filter and policy, between XML and the JSON of core/resource.h.
 * No part is ever skipped: what is not understood is refused. */
#pragma once

#include "core/qos.h"
#include "wsn/expression.h"
#include "wsn/version.h"

struct terms {
    const struct settings *settings;
    struct leniency *leniency;

    /* Optional: may refuse each topic expression that is read. */
    bool (*check_topics)(void *context, const struct topic_expression *topics, struct error *error);
    void *context;

    json_t *filter; /* an array of parts */
    struct policy policy;
    bool raw;
    enum topic_dialect dialect; /* of the last topic expression */

    const struct xml_element *offender; /* after a failure: the element to name in the fault */
};

void terms_init(struct terms *terms, const struct settings *settings, struct leniency *leniency);
void terms_fini(struct terms *terms);

/* The "kind" of part that a child of Filter, or of a draft's Subscribe, makes; NULL if it is none. */
const char *terms_kind_of(const struct xml_element *element);

/* Whether it has the name of a Filter or of a part of one, in whatever namespace. To pass over such an
 * element would widen the filter. */
bool terms_is_filter_name(const struct xml_element *element);

/* Refuses such a child of `holder`, where it would have no effect. `holder` may be NULL. */
bool terms_check_no_filter(const struct xml_element *holder, struct error *error);

/* Each adds to the terms: all children of a Filter; one such child; an element of any name that holds a
 * topic expression. They fail with the error code of that kind of part, or ERROR_FILTER. */
bool terms_read_filter(struct terms *terms, const struct xml_element *filter, struct error *error);
bool terms_read_part(struct terms *terms, const struct xml_element *element, struct error *error);
bool terms_read_topics(struct terms *terms, const struct xml_element *element, struct error *error);

/* The same for an element of any name that holds a selector in `dialect`, whatever its attribute says. */
bool terms_read_selector(struct terms *terms, const struct xml_element *element, const char *dialect,
                         struct error *error);

/* For a filter that names no topics. A draft's Notify must have a Topic, so its subscriber is given every
 * topic, which leaves out the messages that have none. */
bool terms_default_topics(struct terms *terms, const struct wsn_version *version, struct error *error);

/* All children of a SubscriptionPolicy; one such child, or a draft's UseNotify.
 * They fail as ERROR_POLICY_UNKNOWN or ERROR_POLICY_UNSUPPORTED. */
bool terms_read_policy(struct terms *terms, const struct xml_element *policy, struct error *error);
bool terms_read_quality(struct terms *terms, const struct xml_element *element, struct error *error);

/* Whether it is a child of Filter or SubscriptionPolicy whose name means nothing there. */
bool terms_is_unknown(const struct xml_element *element);

/* Each is about the parts of one kind or, for NULL, all that XML can express. */
bool terms_have(const struct terms *terms, const char *kind);
void terms_remove(struct terms *terms, const char *kind);

/* Append, self-contained: the parts of one kind (NULL: all) under their names in `version`; one topic part
 * as an element of that name; the children of SubscriptionPolicy other than UseRaw. */
void terms_write_parts(struct buffer *output, const json_t *filter, const char *kind,
                       const struct wsn_version *version);
void terms_write_topics(struct buffer *output, const json_t *part, const struct wsn_version *version,
                        enum wsn_family family, const char *name);
void terms_write_policy(struct buffer *output, const struct policy *policy);
