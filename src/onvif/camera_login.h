/* Our login at one camera: a UsernameToken digest always, and HTTP Digest too once the camera has asked for
 * it. The password itself is never sent. Any thread.
 *
 * Cameras lock an address out after a few refused logins, so it counts those, and calls a pause at three. */
#pragma once

#include "net/http/client.h"

struct camera_login;

/* Borrows `user` and `clock` for its lifetime. With a NULL `user` it signs nothing. */
struct camera_login *camera_login_new(const char *user, const char *password, const struct clock *clock,
                                      int64_t pause);
void camera_login_free(struct camera_login *signer);

/* Ends a pause, and forgets the refusals. `password`, unless NULL, is used from now on. */
void camera_login_reset(struct camera_login *signer, const char *password);
char *camera_login_password(struct camera_login *signer); /* a copy, or NULL */

/* The camera has taken the login for a subscription: that resets it too, and proves it until a refusal. */
void camera_login_accepted(struct camera_login *signer);
bool camera_login_is_proven(struct camera_login *signer);

/* Counts a refused request that carried our login. If that starts a pause, `cause` is made to say so. */
void camera_login_refused(struct camera_login *signer, struct error *cause);

/* Takes one back: the refusal turned out to be only a challenge. */
void camera_login_excuse(struct camera_login *signer);

/* What is left of the pause, or 0. During one it fills `cause`, which may be NULL. */
int64_t camera_login_pause(struct camera_login *signer, struct error *cause);

/* Around a call. Unless the login is proven there is one turn at a time, so that each refusal is counted
 * before the next try; during a pause there is none. */
bool camera_login_take_turn(struct camera_login *signer);
void camera_login_end_turn(struct camera_login *signer);

/* A self-contained wsse:Security header, or NULL; for free(). `now` is by the camera's clock. */
char *camera_login_token(struct camera_login *signer, int64_t now);

/* Takes the challenge of a 401. False if it has none that can be answered. */
bool camera_login_challenge(struct camera_login *signer, const struct http_response *response);

/* Whether a 401 has a challenge of this scheme. */
bool camera_login_is_offered(const struct http_response *response, const char *scheme);

/* The Authorization header of a POST to `target`, or NULL before a challenge; for free(). */
char *camera_login_authorization(struct camera_login *signer, const char *target);
