/* Private to this folder: the published topics that this thread has read lately. Publishers repeat a few
 * topics, and reading one costs more than all of a message's matching. The result depends on the source
 * alone, so an entry never goes out of date. */
#pragma once

#include "topic/key.h"

struct parsed_topic {
    char *key;
    struct topic_spelling spelling;
    const char *leniency;
};

/* The place for this source, until the thread's next call. Its key is NULL if the source has yet to be read;
 * the cache then takes what the caller puts there. */
struct parsed_topic *parse_cache_open(const struct topic_source *source);
