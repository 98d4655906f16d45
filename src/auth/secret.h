/* Hashing, comparing and forgetting secrets. Any thread. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>

enum {
    SECRET_COST = 15, /* scrypt's N is 2 to this power: 32 MiB of memory */
    SECRET_DIGEST_SIZE = 32,
    SECRET_HEX_SIZE = 2 * SECRET_DIGEST_SIZE + 1
};

/* "$scrypt$ln=15,r=8,p=1$SALT$HASH", with a new salt; NULL without the memory for it. Slow. */
char *secret_hash(const char *password, unsigned cost);

/* Whether it has that form, and a cost that the broker can afford. */
bool secret_hash_is_valid(const char *hash);
bool secret_hash_matches(const char *hash, const char *password); /* slow */

/* SHA-256, in hexadecimal, of the strings up to the first NULL, each with its NUL. */
void secret_fingerprint(char hex[SECRET_HEX_SIZE], const char *const *texts);

/* Takes the same time wherever they differ. */
bool secret_equal(const char *left, const char *right);

/* These overwrite before they free. */
void secret_free(char *text);
void secret_buffer_fini(struct buffer *buffer);
