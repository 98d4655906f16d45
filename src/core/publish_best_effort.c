/* A publication whose messages are all best effort does not wait for the store. */
#include "core/publish_private.h"

#include <stdlib.h>

enum {
    MOST_UNWRITTEN_BYTES = 64 * 1024 * 1024 /* of messages that wait for a slow store */
};

/* Best-effort messages go straight to the queues. Leaves in the publication those that were no repeats. */
static void bypass_store(struct pending_publication *pending)
{
    struct broker *broker = pending->broker;
    struct shard_inbox **inboxes = memory_array(broker->wiring.loop_count, sizeof(struct shard_inbox *));
    int64_t now = broker_now(broker);
    char *key = (char *)pending->op.write.claim;
    bool all_repeated =
        key && !recent_ids_claim(&broker->recent_requests, key, now, pending->op.write.claim_expires);
    size_t kept = 0;

    for (size_t i = 0; i < pending->count; i++) {
        struct match match = pending->matches[i];
        bool repeated =
            all_repeated ||
            (match.claim && !recent_ids_claim(&broker->recent_messages, match.claim, now,
                                              now + broker->wiring.settings->federation_remember_ids));

        publish_count(pending, &match, repeated);
        if (!repeated)
            shard_set_dispatch(&broker->shards, inboxes, &match, 0);
        match_reset(&match, !repeated);
        if (repeated)
            match_fini(&match);
        else
            pending->matches[kept++] = match;
    }
    pending->count = kept;
    pending->op.write.claim = NULL;
    free(key);
    shard_set_post(&broker->shards, inboxes);
    free(inboxes);
}

/* The publisher is answered first. One node then stores only the current message; several need the journal to
 * reach each other. */
void publish_best_effort(struct pending_publication *pending)
{
    struct broker *broker = pending->broker;

    if (!broker->shards.shared)
        bypass_store(pending);
    else
        for (size_t i = 0; i < pending->count; i++)
            publish_report(pending, pending->matches[i].message);
    if (broker->unwritten_bytes > MOST_UNWRITTEN_BYTES) {
        publish_count_lost(pending);
        publish_answer(pending);
        publish_free(pending);
        return;
    }
    atomic_fetch_add(&broker->unwritten_bytes, pending->bytes);
    struct publication *publication = pending->publication;
    size_t message_count = pending->count;
    size_t target_count = pending->target_count;
    pending->publication = NULL;
    publish_submit(pending, !broker->shards.shared);
    shard_set_complete(&broker->shards, &publication->completion, message_count, target_count);
}
