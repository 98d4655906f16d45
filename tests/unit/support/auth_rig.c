#include "auth_rig.h"

#include "auth/secret.h"
#include "base/base64.h"
#include "base/memory.h"
#include "base/text.h"
#include "unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    CHEAP_COST = 4
};

static int64_t read_clock(const struct clock *clock)
{
    return CONTAINER_OF(clock, struct auth_rig, clock)->now;
}

static void claim(void *context, struct loop *loop, const char *key, int64_t expires,
                  void (*done)(void *argument, const struct error *error), void *argument)
{
    struct auth_rig *rig = context;

    (void)loop;
    CU_ASSERT(expires > rig->now);
    if (rig->nonces_down)
        done(argument, &(struct error){.code = ERROR_UNAVAILABLE});
    else
        done(argument, map_put_text(&rig->nonces, key, rig) ? &(struct error){.code = ERROR_CONFLICT} : NULL);
}

void auth_rig_write(const char *path, const void *data, size_t size)
{
    FILE *file = fopen(path, "wb");

    REQUIRE(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
}

void auth_rig_write_users(struct auth_rig *rig, const char *users)
{
    struct buffer text = {0};
    char *copy = text_duplicate(users);
    char *rest = copy;

    for (char *line; (line = strsep(&rest, "\n"));) {
        const char *name = strsep(&line, " ");
        const char *roles = strsep(&line, " ");
        const char *password = strsep(&line, " ");
        char *hash = password ? secret_hash(password, CHEAP_COST) : NULL;

        buffer_printf(&text, "%s:%s:%s", name, roles, hash ? hash : "");
        if (password && line) {
            buffer_append_byte(&text, ':');
            base64_encode(&text, password, strlen(password));
        }
        buffer_append_byte(&text, '\n');
        free(hash);
    }
    auth_rig_write(rig->users_path, text.data, text.size);
    buffer_fini(&text);
    free(copy);
}

struct roles *auth_rig_load(struct auth_rig *rig, bool with_users, const char *roles, struct error *error)
{
    struct config *config = config_new();
    char *text = text_format("[namespaces]\nm = urn:m\n[auth]\naudit_log = %s\n%s%s\n%s\n", rig->audit_path,
                             with_users ? "users = " : "", with_users ? rig->users_path : "", roles);
    struct roles *policy = config_parse(config, "wsnd.ini", text, error) ? roles_load(config, error) : NULL;

    free(text);
    config_free(config);
    return policy;
}

void auth_rig_init(struct auth_rig *rig, size_t threads, const char *users, const char *roles)
{
    struct error error = {0};

    *rig = (struct auth_rig){
        .clock = {read_clock, read_clock}, .now = INT64_C(1900000000000), .folder = "/tmp/wsnd-auth-XXXXXX"};
    REQUIRE(mkdtemp(rig->folder));
    rig->users_path = text_format("%s/users.db", rig->folder);
    rig->audit_path = text_format("%s/audit.log", rig->folder);
    rig->loop = loop_new(&rig->clock, 0);
    rig->pool = pool_new(threads);
    if (users)
        auth_rig_write_users(rig, users);

    struct roles *policy = auth_rig_load(rig, users != NULL, roles, &error);

    CHECK_TEXT(error.text, "");
    REQUIRE(policy);
    rig->auth = auth_new_take(&(struct auth_wiring){&rig->clock, &rig->metrics, rig->pool, {claim, rig}},
                              policy, NULL);
    REQUIRE(rig->auth);
}

void auth_rig_fini(struct auth_rig *rig)
{
    identity_unref(rig->outcome.identity);
    pool_free(rig->pool);
    auth_free(rig->auth);
    loop_free(rig->loop);
    map_fini(&rig->nonces, NULL);
    unlink(rig->users_path);
    unlink(rig->audit_path);
    CU_ASSERT_EQUAL(rmdir(rig->folder), 0);
    free(rig->users_path);
    free(rig->audit_path);
}

static void on_login(const struct login_outcome *outcome, void *context)
{
    struct auth_rig *rig = context;

    CU_ASSERT_EQUAL(outcome->identity != NULL, outcome->error.code == ERROR_NONE);
    identity_unref(rig->outcome.identity);
    rig->outcome = *outcome;
    rig->outcome.identity = identity_ref(outcome->identity);
    rig->answers++;
    rig->successes += outcome->identity != NULL;
}

void auth_rig_start_login(struct auth_rig *rig, const struct login_request *credentials)
{
    auth_login(rig->auth, rig->loop, credentials, on_login, rig);
}

void auth_rig_await(struct auth_rig *rig, size_t answers)
{
    for (int waits = 0; rig->answers < answers && waits < 60000; waits++)
        if (!loop_turn(rig->loop))
            usleep(1000);
    REQUIRE(rig->answers == answers);
}

enum error_code auth_rig_login(struct auth_rig *rig, const struct login_request *credentials)
{
    size_t answers = rig->answers + 1;

    auth_rig_start_login(rig, credentials);
    auth_rig_await(rig, answers);
    return rig->outcome.error.code;
}

const struct identity *auth_rig_identity(struct auth_rig *rig, const char *user)
{
    REQUIRE(auth_rig_login(rig, &(struct login_request){
                                    .user = user, .password = "pw", .peer = "192.0.2.1"}) == ERROR_NONE);
    return rig->outcome.identity;
}
