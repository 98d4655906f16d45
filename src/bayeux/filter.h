/* The filter of a subscription, as core/resource.h describes it, from a subscribe message. Pure functions. */
#pragma once

#include "bayeux/channel.h"
#include "json/span.h"

/* The parts that `ext` asks for: constraint, selector and type, with its namespaces. An array, or NULL. */
json_t *filter_from_ext(struct span ext, const struct namespaces *prefixes, struct error *error);

/* A new array: the channel's topics, and then a copy of those parts. */
json_t *filter_for_channel(const struct channel *channel, const json_t *parts,
                           const struct namespaces *prefixes);
