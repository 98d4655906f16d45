/* A client's own messages. Each is confirmed after its commit, and they are committed in their order. */
#pragma once

#include "bayeux/session.h"

/* Also takes the publishes that wait right behind `command`, so that they share a commit. */
void publish_start(struct session *session, struct command *command);
