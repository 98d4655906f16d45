/* MQTT's topic names and filters, and the topics that they become here. Pure functions. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "xml/namespaces.h"

/* For an operator's text. Both fail as ERROR_INVALID. */
bool mqtt_check_name(const char *name, struct error *error);
bool mqtt_check_filter(const char *filter, struct error *error);

/* Whether some topic name matches both filters. A name is a filter that matches only itself. */
bool mqtt_filters_overlap(const char *left, const char *right);

/* Whether `name` is `prefix`, or lies below it. */
bool mqtt_name_is_under(const char *name, const char *prefix);

/* Appends UTF-8 text without the characters that a topic name cannot hold. */
void mqtt_name_append(struct buffer *name, const char *text, size_t size);

/* The key, for free(), of the topic whose channel is `name`, below the key `into` unless that is NULL. A
 * character that a channel cannot hold becomes _xHHHH_, and an empty level "_". So it fails only for a name
 * that is too deep or too long, or that puts levels below a topic that is a URI. */
char *mqtt_name_to_key(const char *name, const char *into, const struct namespaces *prefixes,
                       struct error *error);
