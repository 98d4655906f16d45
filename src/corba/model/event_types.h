/* Sets of event types, as JSON objects whose values are [DOMAIN, TYPE]. NULL is the empty set. Any thread. */
#pragma once

#include "corba/model/directory.h"

/* From and to an EventTypeSeq. */
json_t *corba_types_read(struct cdr_reader *reader);
void corba_types_write(struct cdr_writer *writer, json_t *types);

/* These give a new set. */
json_t *corba_types_without(json_t *types, const json_t *others);
json_t *corba_types_of_filter(const json_t *record);

/* What a channel's consumers have asked for, by subscription_change and in their filters; or else what its
 * suppliers have offered. */
json_t *corba_types_of_channel(struct corba_directory *directory, const char *channel, bool subscribed);
