/* Topics as Bayeux channels and URL paths: "m/Quotes/ACME" is m:Quotes/ACME when m is one of `prefixes`, and
 * any other first segment is an ad-hoc root. A leading "/" is optional on input, and is not written.
 *
 * Every key has a channel made of characters that all Bayeux clients allow, and every channel has a key:
 *     m@name    an extension topic
 *     ~2E       a byte of the key that a channel cannot hold
 *     _x0031_   in the key, a character of the channel that an XML name cannot hold at that place
 * Failures are ERROR_TOPIC_EXPRESSION, or ERROR_TOPIC_MULTIPLE for a wildcard where one topic is needed. */
#pragma once

#include "topic/expression.h"

/* For free(). Decode a URL's percent escapes first. */
char *topic_channel_to_key(const char *channel, const struct namespaces *prefixes, struct error *error);

/* A segment may also be "*", one level, and the last may be "**", one level or more.
 * topic_expression_spell() turns the result into text, which must then be read leniently. */
struct topic_expression *topic_channel_to_expression(const char *channel, const struct namespaces *prefixes,
                                                     struct error *error);

enum topic_channel_alphabet {
    TOPIC_CHANNEL_PORTABLE, /* letters, digits and -_!~()$@ */
    TOPIC_CHANNEL_COMETD    /* also ".", "#", "+", "{", "}" and space, which faye refuses */
};

void topic_channel_write(struct buffer *output, const char *key, const struct namespaces *prefixes,
                         enum topic_channel_alphabet alphabet);
