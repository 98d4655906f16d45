/* Kept-alive connections to the broker's nodes, each with at most one request in flight.
 * A refusal or a lost connection ends the process. */
#pragma once

#include "wire.h"

struct clients;

/* Called with each 2xx response. */
typedef void clients_answered(void *context, const struct http_message *response);

/* Connects at once, to each of the ports in turn. `answered` may be NULL. */
struct clients *clients_new(int poller, size_t count, const uint16_t *ports, size_t port_count,
                            clients_answered *answered, void *context);
void clients_free(struct clients *clients);

bool clients_ready(const struct clients *clients); /* one is free to post */
bool clients_busy(const struct clients *clients);  /* one awaits its response */

/* Sends `body`, and empties it. */
void clients_post(struct clients *clients, const char *path, struct buffer *body);
