/* A channel as one client wrote it. A topic has several spellings, and a client's library compares channels
 * as text, so a message must come back under the subscriber's own. Pure functions. */
#pragma once

#include "base/buffer.h"
#include "core/resource.h"
#include "topic/channel.h"

struct channel {
    char *name;
    struct topic_expression *topics;
    size_t stem_size;  /* of the name, before "/" and a wildcard */
    size_t stem_steps; /* of a topic, that the stem of a wildcard spells */

    struct resource *subscription; /* the owner's to set; it is released with the channel */
};

/* Both refuse what Bayeux does not allow or keeps for itself. The first also takes a final wildcard. */
struct channel *channel_new(const char *name, const struct namespaces *prefixes, struct error *error);
char *channel_topic(const char *name, const struct namespaces *prefixes, struct error *error); /* a key */

void channel_free(struct channel *channel);

/* Appends the name under which a subscriber of `channel`, which may be NULL, gets a message on `topic`. */
void channel_name_topic(struct buffer *output, const struct channel *channel, const char *topic,
                        const struct namespaces *prefixes, enum topic_channel_alphabet alphabet);
