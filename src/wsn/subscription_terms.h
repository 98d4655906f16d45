/* The terms of a subscription, its filter and policy, between XML and the JSON of core/resource.h.
 * No part is ever skipped: what is not understood is refused. */
#pragma once

#include "core/qos.h"
#include "wsn/consumer_form.h"
#include "wsn/expression.h"
#include "wsn/version.h"

struct subscription_terms {
    const struct settings *settings;
    struct prefixes *prefixes;
    struct leniency *leniency;

    /* Takes what ONVIF's clients write too: ChangedOnly, and under Simple or Concrete any ConcreteSet. */
    bool for_onvif;

    /* Where qos:Format goes. If NULL, as everywhere but in Subscribe, that policy is refused. */
    enum consumer_format *format;

    /* Optional: may refuse each topic expression that is read. */
    bool (*check_topics)(void *context, const struct topic_expression *topics, struct error *error);
    void *context;

    json_t *filter; /* an array of parts */
    struct qos_policy policy;
    bool raw;
    enum topic_dialect dialect; /* of the last topic expression */

    const struct xml_element *offender; /* after a failure: the element to name in the fault */
};

void subscription_terms_init(struct subscription_terms *terms, const struct settings *settings,
                             struct prefixes *prefixes, struct leniency *leniency);
void subscription_terms_fini(struct subscription_terms *terms);

/* The "kind" of part that a child of Filter, or of a draft's Subscribe, makes; NULL if it is none. */
const char *subscription_terms_kind_of(const struct xml_element *element);

/* Whether it has the name of a Filter or of a part of one, in whatever namespace. To pass over such an
 * element would widen the filter. */
bool subscription_terms_is_filter_name(const struct xml_element *element);

/* Refuses such a child of `holder`, where it would have no effect. `holder` may be NULL. */
bool subscription_terms_check_no_filter(const struct xml_element *holder, struct error *error);

/* Each adds to the terms: all children of a Filter; one such child; an element of any name that holds a
 * topic expression. They fail with the error code of that kind of part, or ERROR_FILTER. */
bool subscription_terms_read_filter(struct subscription_terms *terms, const struct xml_element *filter,
                                    struct error *error);
bool subscription_terms_read_part(struct subscription_terms *terms, const struct xml_element *element,
                                  struct error *error);
bool subscription_terms_read_topics(struct subscription_terms *terms, const struct xml_element *element,
                                    struct error *error);

/* The same for an element of any name that holds a selector in `dialect`, whatever its attribute says. */
bool subscription_terms_read_selector(struct subscription_terms *terms, const struct xml_element *element,
                                      const char *dialect, struct error *error);

/* The same for one that holds a list of actions. */
bool subscription_terms_read_actions(struct subscription_terms *terms, const struct xml_element *element,
                                     struct error *error);

/* For a filter that names no topics. A draft's Notify must have a Topic, so its subscriber is given every
 * topic, which leaves out the messages that have none. */
bool subscription_terms_default_topics(struct subscription_terms *terms, const struct wsn_version *version,
                                       struct error *error);

/* All children of a SubscriptionPolicy; one such child, or a draft's UseNotify.
 * They fail as ERROR_POLICY_UNKNOWN or ERROR_POLICY_UNSUPPORTED. */
bool subscription_terms_read_policy(struct subscription_terms *terms, const struct xml_element *policy,
                                    struct error *error);
bool subscription_terms_read_quality(struct subscription_terms *terms, const struct xml_element *element,
                                     struct error *error);

/* Whether it is a child of Filter or SubscriptionPolicy whose name means nothing there. */
bool subscription_terms_is_unknown(const struct xml_element *element);

/* Each is about the parts of one kind or, for NULL, all that XML can express. */
bool subscription_terms_have(const struct subscription_terms *terms, const char *kind);
void subscription_terms_remove(struct subscription_terms *terms, const char *kind);

/* Append, self-contained: the parts of one kind (NULL: all) under their names in `version`; one topic part
 * as an element of that name; the children of SubscriptionPolicy other than UseRaw. */
void subscription_terms_write_parts(struct buffer *output, const json_t *filter, const char *kind,
                                    const struct wsn_version *version);
void subscription_terms_write_topics(struct buffer *output, const json_t *part,
                                     const struct wsn_version *version, enum wsn_family family,
                                     const char *name);
void subscription_terms_write_policy(struct buffer *output, const struct qos_policy *policy);
