/* Serves the console's files, which the build embeds from console/. They hold no secret and need no login:
 * the page asks for one, and sends it to the API. */
#pragma once

#include "net/http/server.h"

void console_route(struct http_listener *listener);
