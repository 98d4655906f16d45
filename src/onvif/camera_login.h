/* Our login at one camera: a UsernameToken digest always, and HTTP Digest too once the camera has asked for
 * it. The password itself is never sent. Any thread. */
#pragma once

#include "net/http/client.h"

struct signer;

/* Borrows both for its lifetime. With a NULL `user` it signs nothing. */
struct signer *signer_new(const char *user, const char *password);
void signer_free(struct signer *signer);

/* A self-contained wsse:Security header, or NULL; for free(). `now` is by the camera's clock. */
char *signer_token(const struct signer *signer, int64_t now);

/* Takes the challenge of a 401. False if it has none that can be answered. */
bool signer_challenge(struct signer *signer, const struct http_response *response);

/* The Authorization header of a POST to `target`, or NULL before a challenge; for free(). */
char *signer_authorization(struct signer *signer, const char *target);
