/* Qualities of service, of a subscription and of a message, under their names in urn:wsnd:qos:1. */
#pragma once

#include "base/error.h"
#include "base/settings.h"

#include <jansson.h>
#include <stdint.h>

enum reliability {
    RELIABILITY_PERSISTENT,
    RELIABILITY_BEST_EFFORT
};
enum order_policy {
    ORDER_FIFO,
    ORDER_PRIORITY,
    ORDER_DEADLINE,
    ORDER_ANY
};
enum discard_policy {
    DISCARD_FIFO,
    DISCARD_LIFO,
    DISCARD_PRIORITY,
    DISCARD_DEADLINE,
    DISCARD_REJECT,
    DISCARD_ANY
};
enum on_resume {
    RESUME_ALL,
    RESUME_LATEST,
    RESUME_NONE
};
enum soap_action {
    SOAP_ACTION_AUTO,
    SOAP_ACTION_SEND,
    SOAP_ACTION_EMPTY
};
extern const char *const soap_action_words[];

enum {
    START_FROM_SIZE = 64 /* that of a message's id */
};

/* Zero-initialise it: nothing is given. Each number is an int64_t so that one table can read and write all.
 */
struct qos_policy {
    unsigned given; /* a bit for each field that has a value */
    int64_t event_reliability;
    int64_t connection_reliability;
    int64_t order;
    int64_t discard;
    int64_t max_events;
    int64_t max_batch;
    int64_t pacing;
    int64_t on_resume;
    int64_t soap_action;
    int64_t max_attempts;             /* 0 for no limit */
    char start_from[START_FROM_SIZE]; /* "Earliest", a dateTime or a message's id; empty for now */
};

/* Sets one field from an element's local name and text.
 * Fails with ERROR_POLICY_UNKNOWN for the name, and ERROR_POLICY_UNSUPPORTED for the value. */
bool qos_policy_set(struct qos_policy *policy, const char *name, const char *value, struct error *error);

/* Sets each NAME=VALUE of a list with spaces or commas between them, as an operator writes it. Accepts NULL.
 */
bool qos_policy_parse(struct qos_policy *policy, const char *text, struct error *error);

/* The time that a StartFrom stands for, with INT64_MIN for Earliest. False if it is an id. */
bool qos_start_time(const char *start_from, int64_t *time);

/* Refuses, with ERROR_POLICY_UNSUPPORTED, what is given and beyond the operator's caps. */
bool qos_policy_check(const struct qos_policy *policy, const struct settings *settings, struct error *error);

/* Gives each field that has no value the one that `defaults` has. */
void qos_policy_inherit(struct qos_policy *policy, const struct qos_policy *defaults);

/* Fills the rest from the settings, and brings everything within the caps. */
void qos_policy_complete(struct qos_policy *policy, const struct settings *settings);

/* The given fields as {"OrderPolicy": "FifoOrder", ...}, in the order of the schema. */
json_t *qos_policy_to_json(const struct qos_policy *policy);
bool qos_policy_from_json(struct qos_policy *policy, json_t *object,
                          struct error *error); /* NULL sets nothing */

/* Zero-initialise it: nothing is given. */
struct message_qos {
    unsigned given;
    int64_t priority;
    int64_t start;   /* wall time; 0 for none */
    int64_t stop;    /* wall time; 0 for none */
    int64_t timeout; /* counted from publication, or from `start` if that is later; 0 for none */
    int64_t reliability;
};

/* Priority, StartTime, StopTime, Timeout or EventReliability. Fails as qos_policy_set() does. */
bool message_qos_set(struct message_qos *qos, const char *name, const char *value, struct error *error);
void message_qos_inherit(struct message_qos *qos, const struct message_qos *defaults);
void message_qos_complete(struct message_qos *qos, const struct settings *settings);
