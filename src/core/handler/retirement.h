/* What becomes of a handler whose section has gone. */
#pragma once

#include "core/broker.h"

#define HANDLER_RETIRED                                                                                      \
    "its section has been removed; put it back to handle what waits, or remove the handler"

/* Takes it out of the chain, and ends it if no message waits for it. Otherwise it stays, with its messages,
 * and this fails with ERROR_CONFLICT. `version` is that of its RECORD_DECLARED. */
void handler_retire(struct broker *broker, struct resource *handler, uint64_t version,
                    struct completion *completion);
