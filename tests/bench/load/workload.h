/* Who subscribes to what, and the text of every request.
 *
 * Consumers form `groups` of `fanout` endpoints each. A message is meant for exactly one group. Its group and
 * its content follow from its id, so the sink can check a delivery without a copy of what was sent. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    MAX_FANOUT = 128
};

enum route {
    ROUTE_TOPIC, /* a topic for each group */
    ROUTE_XPATH, /* one topic, and an XPath equality for each group */
    ROUTE_MIXED  /* one topic; equalities and ranges, in XPath and as constraints */
};

struct workload {
    enum route route;
    size_t groups;
    size_t fanout;
    size_t bystanders;   /* further subscriptions, on topics where nothing is published */
    size_t hang_every;   /* every so-manyth endpoint of a group never answers; 0 for none */
    size_t batch_size;   /* MaximumBatchSize; 0 leaves it to the broker */
    size_t payload_size; /* bytes, to within a few digits */
    struct buffer items; /* random XML, of which each message carries a stretch */
};

void workload_init(struct workload *workload); /* after the other fields are set */
void workload_fini(struct workload *workload);

size_t workload_endpoints(const struct workload *workload);
bool workload_hangs(const struct workload *workload, size_t endpoint);
size_t workload_receivers(const struct workload *workload); /* of each message: those that do not hang */
size_t workload_group(const struct workload *workload, uint64_t id);

/* Appends what a Notify carries, and what the peers get in its place. */
void workload_payload(const struct workload *workload, uint64_t id, struct buffer *body);

/* Each appends a SOAP 1.1 envelope. Subscriptions past the last endpoint are bystanders, and match nothing.
 */
void workload_subscribe(const struct workload *workload, size_t number, const char *consumer,
                        struct buffer *body);
void workload_unsubscribe(struct buffer *body);
void workload_notify(const struct workload *workload, uint64_t id, struct buffer *body);

/* Finds the next message in a delivery and moves `cursor` past it; false when there is none. Ends the process
 * if the content differs by a byte from what was published under that id. */
bool workload_next(const struct workload *workload, const char **cursor, const char *end, uint64_t *id);
