/* What a consumer means by an answer other than 2xx, and the reason that it gives. */
#pragma once

#include "core/sink.h"
#include "net/http/client.h"

enum {
    CONSUMER_REPLY_SIZE = 256 * 1024 /* the most that is read of an answer */
};

/* Finishes the delivery as refused or as an error. The cause quotes the start of the consumer's fault, or of
 * its plain text, on one line. */
void consumer_failure_finish(struct delivery *delivery, const struct http_response *response);

/* The same for any outcome of a request: a 2xx accepts the delivery. */
void consumer_answer_finish(struct delivery *delivery, const struct http_response *response);
