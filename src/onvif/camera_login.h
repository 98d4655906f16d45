/* Our login at one camera: a UsernameToken digest always, and HTTP Digest too once the camera has asked for
 * it. The password itself is never sent. Any thread. */
#pragma once

#include "net/http/client.h"

struct camera_login;

/* Borrows both for its lifetime. With a NULL `user` it signs nothing. */
struct camera_login *camera_login_new(const char *user, const char *password);
void camera_login_free(struct camera_login *signer);

/* A self-contained wsse:Security header, or NULL; for free(). `now` is by the camera's clock. */
char *camera_login_token(const struct camera_login *signer, int64_t now);

/* Takes the challenge of a 401. False if it has none that can be answered. */
bool camera_login_challenge(struct camera_login *signer, const struct http_response *response);

/* The Authorization header of a POST to `target`, or NULL before a challenge; for free(). */
char *camera_login_authorization(struct camera_login *signer, const char *target);
