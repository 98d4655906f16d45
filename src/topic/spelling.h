/* Private to this folder: writes paths back as text. */
#pragma once

#include "topic/key.h"

/* Spells a key, or a union of paths, in the Full dialect; that of a key is also Concrete. */
void spelling_of_paths(struct topic_spelling *spelling, const char *paths,
                       const struct namespaces *preferred);
