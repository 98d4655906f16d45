/* Shrinks a resource's JSON record in memory, to about a third, by writing the phrases that nearly all
 * records share as one control character each. JSON text holds none of those itself. Never stored. */
#pragma once

/* Each result is for free(). */
char *record_pack(const char *json);
char *record_unpack(const char *packed);
