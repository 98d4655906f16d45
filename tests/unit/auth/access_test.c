#include "../support/auth_rig.h"
#include "../support/unit.h"
#include "auth/origin.h"
#include "auth/users.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/textfile.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define USERS                                                                                                \
    "ann trader pw\nall reader,peer pw\nroot boss pw\nguard yard pw\nmixed trader,anycamera pw\nnone  pw"
#define ROLES                                                                                                \
    "[role trader]\nsubscribe = m:Quotes//.\nsubscribe = m:News\npublish = m:Orders\ncreate = m:Orders/*\n"  \
    "[role reader]\nsubscribe = m:News | //*\n[role peer]\nfederate = yes\n[role boss]\nadmin = yes\n"       \
    "[role yard]\ncameras = yard, gate\n[role anycamera]\ncameras = *\nsubscribe = motion\n"

TEST(auth_access, grants_on_a_topic)
{
    static const struct {
        const char *user;
        const char *topic;
        enum grant grant;
        bool allowed;
    } cases[] = {
        {"ann", "{urn:m}Quotes/ACME", GRANT_SUBSCRIBE, true},
        {"ann", "{urn:m}News", GRANT_SUBSCRIBE, true},
        {"ann", "{urn:m}News/Local", GRANT_SUBSCRIBE, false},
        {"ann", "{urn:other}Quotes", GRANT_SUBSCRIBE, false},
        {"ann", NULL, GRANT_SUBSCRIBE, false},
        {"ann", "{urn:m}Orders", GRANT_PUBLISH, true},
        {"ann", "{urn:m}Quotes", GRANT_PUBLISH, false},
        {"ann", "{urn:m}Orders/New", GRANT_CREATE, true},
        {"ann", "{urn:m}Orders/New", GRANT_DELETE, false},
        {"all", NULL, GRANT_SUBSCRIBE, true},
        {"all", NULL, GRANT_PUBLISH, false},
        {"all", TOPIC_SYSTEM_KEY("Dropped"), GRANT_SUBSCRIBE, false},
        {"root", TOPIC_SYSTEM_KEY("Dropped"), GRANT_SUBSCRIBE, true},
        {"root", NULL, GRANT_PUBLISH, true},
        {"guard", "motion", GRANT_SUBSCRIBE, false},
        {"none", "news", GRANT_SUBSCRIBE, false},
        {"stranger", "news", GRANT_SUBSCRIBE, false},
        {NULL, "news", GRANT_SUBSCRIBE, false},
    };
    struct auth_rig rig;

    auth_rig_init(&rig, 0, USERS, ROLES);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        CU_ASSERT_EQUAL(auth_allows(rig.auth, cases[i].user, cases[i].grant, cases[i].topic),
                        cases[i].allowed);
    auth_rig_fini(&rig);
}

TEST(auth_access, a_cameras_events_need_its_name)
{
    struct auth_rig rig;

    auth_rig_init(&rig, 0, USERS, ROLES);
    CU_ASSERT(auth_may_read(rig.auth, "all", "motion", NULL) &&
              !auth_may_read(rig.auth, "all", "motion", "yard"));
    CU_ASSERT(auth_may_read(rig.auth, "guard", "motion", "gate") &&
              !auth_may_read(rig.auth, "guard", "motion", "safe"));
    CU_ASSERT(auth_may_read(rig.auth, "mixed", "motion", "safe") &&
              !auth_may_read(rig.auth, "mixed", "tamper", "safe"));
    CU_ASSERT(auth_may_read(rig.auth, "root", "tamper", "safe"));
    CU_ASSERT(identity_require_camera(auth_rig_identity(&rig, "guard"), "yard", NULL));
    CU_ASSERT_FALSE(identity_require_camera(auth_rig_identity(&rig, "all"), "yard", NULL));
    auth_rig_fini(&rig);
}

static bool may_subscribe(struct auth_rig *rig, const char *user, const char *text)
{
    struct namespaces *namespaces = namespaces_with(NULL, "q", "urn:m");
    struct topic_source source = {.dialect = TOPIC_DIALECT_FULL_URI, .text = text, .namespaces = namespaces};
    struct topic_expression *expression = text ? topic_expression_parse(&source, NULL, NULL) : NULL;

    REQUIRE(expression || !text);

    bool allowed = identity_require_subscribe(auth_rig_identity(rig, user), expression, NULL);

    topic_expression_unref(expression);
    namespaces_unref(namespaces);
    return allowed;
}

TEST(auth_access, subscribing_needs_each_named_topic_and_some_hope_of_a_message)
{
    struct auth_rig rig;

    auth_rig_init(&rig, 0, USERS, ROLES);
    CU_ASSERT(may_subscribe(&rig, "ann", "q:Quotes/ACME|q:News"));
    CU_ASSERT(may_subscribe(&rig, "ann", "q://*"));
    CU_ASSERT(may_subscribe(&rig, "ann", NULL));
    CU_ASSERT(may_subscribe(&rig, "guard", NULL));
    CU_ASSERT_FALSE(may_subscribe(&rig, "ann", "q:Orders"));
    CU_ASSERT_FALSE(may_subscribe(&rig, "ann", "q:Orders//."));
    CU_ASSERT_FALSE(may_subscribe(&rig, "ann", "q:News|q:Orders"));
    CU_ASSERT_FALSE(may_subscribe(&rig, "none", NULL));
    CU_ASSERT(identity_require_publish_some(auth_rig_identity(&rig, "ann"), NULL, NULL));
    CU_ASSERT_FALSE(identity_require_publish_some(auth_rig_identity(&rig, "guard"), NULL, NULL));
    auth_rig_fini(&rig);
}

TEST(auth_access, owners_administrators_and_peers)
{
    struct auth_rig rig;
    struct error error = {0};

    auth_rig_init(&rig, 0, USERS, ROLES);

    const struct identity *caller = auth_rig_identity(&rig, "ann");

    CU_ASSERT(identity_may_manage(caller, "ann") && !identity_may_manage(caller, "all") &&
              !identity_may_manage(caller, NULL));
    CU_ASSERT(!identity_may_federate(caller) && !identity_require_admin(caller, "backup", &error));
    CHECK_TEXT(error.text, "user \"ann\" has no role with \"admin\", which backup needs");
    CU_ASSERT_EQUAL(error.code, ERROR_FORBIDDEN);
    CU_ASSERT(identity_may_federate(auth_rig_identity(&rig, "all")));
    CU_ASSERT(identity_require_owner(auth_rig_identity(&rig, "root"), "ann", "Renew", NULL, NULL));
    auth_rig_fini(&rig);
}

TEST(auth_access, anonymous_callers)
{
    struct auth_rig rig;
    struct error error = {0};

    auth_rig_init(&rig, 0, NULL, "");
    CU_ASSERT(identity_is_admin(auth_rig_identity(&rig, NULL)) &&
              auth_may_read(rig.auth, NULL, NULL, "yard"));
    auth_rig_fini(&rig);

    auth_rig_init(&rig, 0, USERS, "anonymous = yes\n" ROLES "[role anonymous]\nsubscribe = news");
    CU_ASSERT(auth_allows(rig.auth, NULL, GRANT_SUBSCRIBE, "news"));
    CU_ASSERT(!identity_require(auth_rig_identity(&rig, NULL), GRANT_PUBLISH, "news", &error) &&
              error.code == ERROR_UNAUTHENTICATED);
    CU_ASSERT(identity_may_manage(rig.outcome.identity, NULL) &&
              !identity_may_federate(rig.outcome.identity));
    REQUIRE(auth_reload_take(
        rig.auth, auth_rig_load(&rig, true, ROLES "[role anonymous]\nsubscribe = news", NULL), NULL));
    CU_ASSERT(!auth_allows(rig.auth, NULL, GRANT_SUBSCRIBE, "news") &&
              !identity_may_manage(rig.outcome.identity, NULL));
    auth_rig_fini(&rig);
}

TEST(auth_access, a_public_address_needs_users_or_consent)
{
    struct auth_rig rig;

    auth_rig_init(&rig, 0, USERS, ROLES);

    struct roles *policies[] = {auth_rig_load(&rig, false, "", NULL),
                                auth_rig_load(&rig, false, "anonymous = yes", NULL),
                                auth_rig_load(&rig, true, ROLES, NULL)};

    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        CU_ASSERT(roles_check_listener(policies[i], "127.0.0.1:1", true, NULL));
        CU_ASSERT_EQUAL(roles_check_listener(policies[i], "0.0.0.0:1", false, NULL), i > 0);
        roles_free(policies[i]);
    }
    auth_rig_fini(&rig);
}

static void check_load_fails(struct auth_rig *rig, const char *roles, const char *words)
{
    struct error error = {0};

    CU_ASSERT_PTR_NULL(auth_rig_load(rig, true, roles, &error));
    CU_ASSERT_PTR_NULL(strstr(error.text, "hunter2"));
    if (!strstr(error.text, words))
        CHECK_TEXT(error.text, words);
}

TEST(auth_access, a_reload_reaches_old_identities_and_a_bad_one_says_where)
{
    static const char *const files[][2] = {
        {"ann::\nhunter2", "users.db:2: expected NAME:ROLES:HASH"},
        {"ann::hunter2", "users.db:1: the third field is no scrypt hash"},
        {"ann:::hunter2", "users.db:1: the digest secret is damaged"},
        {"ann::\n\nann::", "users.db:3: user \"ann\" is listed twice"},
        {"ann:typo:", "has no [role typo]"},
        {"::", "a user's name has"},
    };
    struct auth_rig rig;

    auth_rig_init(&rig, 0, USERS, ROLES);

    const struct identity *caller = auth_rig_identity(&rig, "root");

    check_load_fails(&rig, "[role r]\npublish = undeclared:Orders", "wsnd.ini:7: publish in [role r]");
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        auth_rig_write(rig.users_path, files[i][0], strlen(files[i][0]));
        check_load_fails(&rig, ROLES, files[i][1]);
    }
    auth_rig_write_users(&rig, "ann trader pw");

    char *audit_path = rig.audit_path;

    rig.audit_path = rig.folder;
    CU_ASSERT_FALSE(auth_reload_take(rig.auth, auth_rig_load(&rig, true, ROLES, NULL), NULL));
    rig.audit_path = audit_path;
    CU_ASSERT(identity_is_admin(caller));
    REQUIRE(auth_reload_take(rig.auth, auth_rig_load(&rig, true, ROLES, NULL), NULL));
    CU_ASSERT(!identity_is_admin(caller) && !identity_may_manage(caller, "root"));
    auth_rig_fini(&rig);
}

TEST(auth_access, each_user_has_a_publishing_rate)
{
    struct auth_rig rig;
    struct error error = {0};

    auth_rig_init(&rig, 0, USERS, ROLES "[limits]\nmax_publish_rate = 10");
    for (int i = 0; i < 10; i++)
        CU_ASSERT(identity_charge_publish(auth_rig_identity(&rig, "ann"), 1, 0, NULL));
    CU_ASSERT(!identity_charge_publish(auth_rig_identity(&rig, "ann"), 1, 0, &error) &&
              error.code == ERROR_QUOTA);
    CU_ASSERT(identity_charge_publish(auth_rig_identity(&rig, "root"), 30, 0, NULL));
    rig.now += 2000;
    CU_ASSERT_FALSE(identity_charge_publish(auth_rig_identity(&rig, "root"), 1, 0, NULL));
    CU_ASSERT(identity_charge_publish(auth_rig_identity(&rig, "ann"), 10, 0, NULL));
    auth_rig_fini(&rig);
}

TEST(auth_access, a_refusal_for_its_bytes_costs_none_of_the_messages)
{
    struct auth_rig rig;
    struct error error = {0};

    auth_rig_init(&rig, 0, USERS, ROLES "[limits]\nmax_publish_rate = 10\nmax_publish_byte_rate = 1000");
    CU_ASSERT(identity_charge_publish(auth_rig_identity(&rig, "ann"), 1, 600, NULL));
    CU_ASSERT_FALSE(identity_charge_publish(auth_rig_identity(&rig, "ann"), 9, 600, &error));
    CU_ASSERT(strstr(error.text, "max_publish_byte_rate") != NULL);
    CU_ASSERT(identity_charge_publish(auth_rig_identity(&rig, "ann"), 9, 400, NULL));
    auth_rig_fini(&rig);
}

TEST(auth_access, the_audit_log_hides_ids_and_survives_a_flood)
{
    struct auth_rig rig;

    auth_rig_init(&rig, 0, USERS, ROLES);

    const struct identity *caller = auth_rig_identity(&rig, "ann");

    identity_audit(caller, "Renew", "\n\xFF/0123456789abcdef0123456789abcdef", NULL);
    for (int i = 0; i < 150; i++)
        identity_require(caller, GRANT_PUBLISH, "news", NULL);
    identity_audit(caller, "Unsubscribe", NULL, NULL);

    char *text = textfile_read(rig.audit_path, NULL);

    REQUIRE(text);
    CU_ASSERT(text_starts(
        text,
        "{\"time\":\"2030-03-17T17:46:40Z\",\"user\":\"ann\",\"peer\":\"192.0.2.1\",\"action\":\"Renew\","
        "\"object\":\"\\n\xEF\xBF\xBD/01234567...\",\"outcome\":\"done\"}\n"));
    CU_ASSERT_PTR_NOT_NULL(
        strstr(text, "\"action\":\"publish\",\"object\":\"news\",\"outcome\":\"refused\""));
    CU_ASSERT(text_ends(text, "\"action\":\"Unsubscribe\",\"outcome\":\"done\",\"left_out\":50}\n"));
    CU_ASSERT_EQUAL(metrics_get(&rig.metrics, METRIC_ACCESS_REFUSED), 150);
    free(text);
    auth_rig_fini(&rig);
}

TEST(auth_access, passwd_changes_one_line_of_a_file_from_windows)
{
    static const char saved[] = "\xEF\xBB\xBF# ours\r\n\r\n  robot : peer , reader : \r\nold::";
    struct auth_rig rig;
    struct stat status;

    auth_rig_init(&rig, 0, USERS, ROLES);
    auth_rig_write(rig.users_path, saved, sizeof saved - 1);
    CU_ASSERT(
        users_update(rig.users_path, &(struct user_change){"ann", "trader", "pw", .digest = true}, NULL));
    CU_ASSERT(users_update(rig.users_path, &(struct user_change){"ann", .roles = "boss  yard"}, NULL));
    CU_ASSERT(users_update(rig.users_path, &(struct user_change){"old", .remove = true}, NULL));
    CU_ASSERT_FALSE(users_update(rig.users_path, &(struct user_change){"old", .remove = true}, NULL));
    CU_ASSERT_FALSE(users_update(rig.users_path, &(struct user_change){"a\nb", .roles = ""}, NULL));
    CU_ASSERT_FALSE(
        users_update(rig.users_path, &(struct user_change){"eve", .roles = "x:\nroot:boss"}, NULL));
    CU_ASSERT_FALSE(users_update(rig.users_path, &(struct user_change){"eve", .password = ""}, NULL));

    char *text = textfile_read(rig.users_path, NULL);

    REQUIRE(text && stat(rig.users_path, &status) == 0);
    CU_ASSERT(
        text_starts(text, "# ours\n\n  robot : peer , reader : \nann:boss,yard:$scrypt$ln=15,r=8,p=1$"));
    CU_ASSERT(text_ends(text, ":cHc=\n") && (status.st_mode & 0777) == 0600);
    REQUIRE(auth_reload_take(rig.auth, auth_rig_load(&rig, true, ROLES, NULL), NULL));
    CU_ASSERT(identity_is_admin(auth_rig_identity(&rig, "ann")) &&
              auth_allows(rig.auth, "robot", GRANT_SUBSCRIBE, NULL));
    free(text);
    auth_rig_fini(&rig);
}

TEST(auth_access, pages_of_other_sites_are_refused)
{
    static const struct {
        const char *host;
        const char *origin;
        bool allowed;
    } cases[] = {
        {NULL, NULL, true},
        {"127.0.0.1:8420", NULL, true},
        {"[::1]:8420", "http://[::1]:8420", true},
        {"LocalHost", "http://localhost:80", true},
        {"broker.example", "https://broker.example", true},
        {"127.0.0.1:8420", "https://broker.example", true},
        {"127.0.0.1:8420", "https://app.example", true},
        {"127.0.0.1:8420", "http://localhost:3000", true},
        {"127.0.0.1:8420", "http://app.example", false},
        {"127.0.0.1:8420", "https://app.example.other.example", false},
        {"127.0.0.1:8420", "http://127.0.0.1:8421", false},
        {"127.0.0.1:8420", "null", false},
        {NULL, "http://other.example", false},
        {"other.example:8420", "http://other.example:8420", false},
        {"127.0.0.1.other.example", NULL, false},
        /* A browser takes a comma for part of a name, and a wildcard record answers for it. */
        {"127.0.0.1:8420", "https://app.example,.other.example", false},
        {"127.0.0.1:8420", "https://broker.example,.other.example", false},
        {"localhost,.other.example:8420", NULL, false},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct origin_request request = {cases[i].host, cases[i].origin, "https://broker.example/base",
                                         "https://app.example/ http://localhost:3000", true};

        CU_ASSERT_EQUAL(origin_check(&request, NULL), cases[i].allowed);
    }
    CU_ASSERT(
        origin_check(&(struct origin_request){.host = "any.example", .origin = "https://any.example"}, NULL));
}
