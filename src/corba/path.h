/* Stops events that go round a circle of channels. A push to another channel's proxy has a service context
 * with a line for each event, which lists the channels and the brokers that it has left. Each is a hop with
 * no name,
 * "?/" and 16 digits, which is the form that a link passes on without trusting it. So a circle may include
 * links. A supplier who invents a path can only keep its own events from going further. Any thread. */
#pragma once

#include "corba/service.h"

/* Appends the line for a message that leaves the channel of that key. */
void corba_path_write(struct buffer *paths, const struct corba_service *service, const char *channel,
                      const struct message *message);

/* Takes the next line of `*paths`, which may be NULL. Returns the path of a message that enters the channel,
 * for free(), or NULL. If it has been in that channel, this names our broker, so that publishing ignores it.
 */
char *corba_path_read(const char **paths, const struct corba_service *service, const char *channel);
