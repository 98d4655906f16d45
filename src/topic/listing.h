/* Copies part of a topic tree in two steps, so that the first, which reads the original, is quick. */
#pragma once

#include "topic/tree.h"

struct topic_listing;

/* The keys that `keep` passes; NULL passes all. */
struct topic_listing *topic_listing_new(const struct topic_tree *tree, topic_test *keep, void *context);

/* A tree of the listed topics that `keep` passes, in their order. It has the original's prefixes and aliases,
 * and none of its rules. Frees the listing. */
struct topic_tree *topic_listing_build_take(struct topic_listing *listing, topic_test *keep, void *context);
