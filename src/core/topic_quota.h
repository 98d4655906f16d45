/* The limits on topics that are made at run time: `limits.max_topics`, and each user's share. They count
 * every step of a path, since that is what memory follows. */
#pragma once

#include "core/catalog/catalog.h"

/* The steps that have been granted and are not yet committed, so that requests which wait for the same commit
 * count against each other. Any thread. */
struct coming_topics {
    pthread_mutex_t lock;
    struct map steps; /* the keys are all that counts */
};

/* The new topics of one request. Zero-initialise it, and set the first two. */
struct topic_quota {
    struct coming_topics *coming;
    const char *user; /* "" for a caller without a name; NULL for links, cameras and the broker itself */
    struct usage *usage;
    struct map steps; /* those that it asked for first */
};

/* Under the read lock, which it may release for a moment. Returns the value for the topic's record, for
 * free(). Fails with ERROR_TOO_LARGE. */
char *topic_quota_reserve(struct topic_quota *quota, struct catalog *catalog, const char *topic,
                          struct error *error);

/* Once the records are committed, or refused. It no longer reads `user`. */
void topic_quota_fini(struct topic_quota *quota);
