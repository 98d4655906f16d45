#include "auth/roles.h"

#include "auth/users.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/textfile.h"
#include "net/subject.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define ANONYMOUS_ROLE "anonymous"
#define ADMIN_ROLE "admin"

const char *grant_name(enum grant grant)
{
    static const char *const names[GRANT_COUNT] = {[GRANT_SUBSCRIBE] = "subscribe",
                                                   [GRANT_PUBLISH] = "publish",
                                                   [GRANT_CREATE] = "create",
                                                   [GRANT_DELETE] = "delete"};

    return names[grant];
}

static void role_free(void *pointer)
{
    struct role *role = pointer;

    for (size_t i = 0; i < GRANT_COUNT; i++)
        topic_expression_unref(role->topics[i]);
    map_fini(&role->cameras, NULL);
    map_fini(&role->control, NULL);
    free(role);
}

static void account_free(void *pointer)
{
    struct account *account = pointer;

    free(account->hash);
    secret_free(account->secret);
    free(account->roles);
    free(account);
}

static void account_add_role(struct account *account, const struct role *role)
{
    account->roles = memory_resize(account->roles, account->role_count + 1, sizeof(void *));
    account->roles[account->role_count++] = role;
}

static bool includes_all_topics(const struct topic_expression *expression)
{
    struct topic_expression *all = topic_expression_parse_configured("//*", NULL, NULL);
    bool found = false;

    for (size_t i = 0; !found && i < topic_expression_path_count(expression); i++) {
        struct topic_expression *path = topic_expression_path(expression, i);

        found = text_equal(topic_expression_canonical(path), topic_expression_canonical(all));
        topic_expression_unref(path);
    }
    topic_expression_unref(all);
    return found;
}

static void read_names(struct map *set, const char *list)
{
    for (char *name; list && (name = users_next_name(&list)); free(name))
        map_put_text(set, name, set);
}

static bool read_role(struct role *role, const struct section *section, const struct namespaces *namespaces,
                      struct error *error)
{
    for (enum grant i = 0; i < GRANT_COUNT; i++) {
        const char *text = section_text(section, grant_name(i));

        if (!text)
            continue;
        role->topics[i] = topic_expression_parse_configured(text, namespaces, error);
        if (!role->topics[i])
            return section_blame(section, grant_name(i), error);
        role->all_topics[i] = includes_all_topics(role->topics[i]);
    }
    read_names(&role->cameras, section_text(section, "cameras"));
    read_names(&role->control, section_text(section, "control"));
    role->federate = section_flag(section, "federate");
    role->admin = section_flag(section, "admin");
    return true;
}

static bool read_roles(struct roles *roles, const struct config *config, struct error *error)
{
    struct namespace_binding *bindings = memory_array(config->namespace_count + 1, sizeof *bindings);

    for (size_t i = 0; i < config->namespace_count; i++)
        bindings[i] = (struct namespace_binding){config->namespaces[i].prefix, config->namespaces[i].uri};

    struct namespaces *namespaces = namespaces_new(bindings, config->namespace_count);
    bool sound = true;

    for (const struct section *section = NULL; sound && (section = config_next(config, "role", section));) {
        struct role *role = memory_new(sizeof *role);

        map_put_text(&roles->by_name, section_name(section), role);
        sound = read_role(role, section, namespaces, error);
    }
    namespaces_unref(namespaces);
    free(bindings);
    return sound;
}

/* `admin` is what that role's name stands for if it has no section; it may be NULL. */
static bool add_account(struct roles *roles, const struct user_line *line, const struct role *admin,
                        struct error *error)
{
    struct account *account = memory_new(sizeof *account);
    const char *names = line->roles;
    bool sound = true;

    map_put_text(&roles->accounts, line->name, account);
    account->hash = text_duplicate(line->hash);
    account->secret = text_duplicate(line->secret);
    if (!roles->decoy_hash)
        roles->decoy_hash = account->hash;
    roles->has_secrets = roles->has_secrets || account->secret;
    for (char *name; sound && (name = users_next_name(&names)); free(name)) {
        const struct role *role = map_get_text(&roles->by_name, name);

        if (!role && text_equal(name, ADMIN_ROLE))
            role = admin;
        if (role)
            account_add_role(account, role);
        else
            sound = error_set(error, ERROR_INVALID,
                              "user \"%s\" has the role \"%s\", and the configuration has no [role %s]",
                              line->name, name, name);
    }
    return sound;
}

static void add_to_nonce_key(struct roles *roles, const char *hash)
{
    secret_fingerprint(roles->nonce_key, (const char *[]){roles->nonce_key, hash, NULL});
}

static bool add_listed_user(const struct user_line *line, void *roles, struct error *error)
{
    add_to_nonce_key(roles, line->hash);
    return add_account(roles, line, NULL, error);
}

static bool add_section_user(struct roles *roles, const struct section *section, char *password,
                             struct error *error)
{
    const char *name = section_name(section);
    const char *names = section_text(section, "roles");
    bool is_first_password = !roles->decoy_hash;

    if (map_get_text(&roles->accounts, name))
        return error_set(error, ERROR_INVALID, "auth.users has this user too; remove one of the two");
    if (!users_check_change(&(struct user_change){.name = name, .password = password}, error))
        return false;

    const struct user_line line = {.name = text_duplicate(name),
                                   .roles = text_duplicate(names ? names : name),
                                   .hash = secret_hash(password, SECRET_COST),
                                   .secret = section_flag(section, "digest") ? password : NULL};
    bool sound = line.hash
                     ? add_account(roles, &line, &roles->everything, error)
                     : error_set(error, ERROR_SYSTEM, "there is not enough memory to hash the password");

    /* Its salt is new at each load, so it must not change a key that nodes share by their file. */
    if (is_first_password)
        add_to_nonce_key(roles, line.hash);
    free(line.name);
    free(line.roles);
    free(line.hash);
    return sound;
}

static bool read_section_users(struct roles *roles, const struct config *config, struct error *error)
{
    for (const struct section *section = NULL; (section = config_next(config, "user", section));) {
        const char *path = section_text(section, "password_file");

        if (!path && (section_text(section, "roles") || section_flag(section, "digest"))) {
            error_set(error, ERROR_INVALID,
                      "roles and digest are for a user with a password_file; for one in auth.users, use "
                      "wsnctl passwd");
            return section_blame(section, NULL, error);
        }
        if (!path)
            continue;
        char *password = textfile_read_secret(path, error);
        bool sound = password && add_section_user(roles, section, password, error);

        secret_free(password);
        if (!sound)
            return section_blame(section, password ? NULL : "password_file", error);
        roles->has_users = true;
    }
    return true;
}

static bool read_users(struct roles *roles, const struct config *config, struct error *error)
{
    const char *path = config->settings->auth_users;
    char *text = textfile_read(path, error);
    struct stat status;

    if (!text)
        return config_blame(config, "auth.users", error);

    bool sound = users_parse(path, text, add_listed_user, roles, error);

    secret_free(text);
    if (sound && !roles->accounts.count && !config_next(config, "user", NULL))
        log_warning("%s has no users, so nobody can log in; add one with wsnctl passwd", path);
    if (sound && roles->has_secrets && stat(path, &status) == 0 && (status.st_mode & S_IROTH))
        log_warning("%s holds digest secrets, and anybody on this machine can read it; chmod 600 it", path);
    return sound;
}

static bool settle_corba(struct roles *roles, const struct config *config, struct error *error)
{
    const char *name = config->settings->corba_role;
    const struct role *role = name ? map_get_text(&roles->by_name, name) : NULL;

    if (role)
        account_add_role(&roles->corba, role);
    if (role || !name)
        return true;
    error_set(error, ERROR_INVALID, "the configuration has no [role %s]", name);
    return config_blame(config, "corba.role", error);
}

static bool tie_subject(struct roles *roles, const struct section *section, struct error *error)
{
    const char *name = section_name(section);
    struct account *account = map_get_text(&roles->accounts, name);
    char *spellings[2];
    bool sound = true;

    if (!section_text(section, "subject"))
        return section_text(section, "password_file") ||
               error_set(error, ERROR_INVALID, "missing; give one such as CN=%s,O=Example", name);
    if (!subject_parse(section_text(section, "subject"), spellings, error))
        return false;
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        char *other = map_put_text(&roles->names_by_subject, spellings[i], text_duplicate(name));

        if (other && !text_equal(other, name))
            sound = error_set(error, ERROR_INVALID, "user \"%s\" has the same subject", other);
        free(other);
        free(spellings[i]);
    }
    /* No error, or a reload could not take a user away while the section remains. */
    if (account)
        account->has_subject = true;
    else
        log_warning("[user %s] has no effect: auth.users has no such user", name);
    return sound;
}

static bool read_subjects(struct roles *roles, const struct config *config, struct error *error)
{
    for (const struct section *section = NULL; (section = config_next(config, "user", section));)
        if (!tie_subject(roles, section, error))
            return section_blame(section, "subject", error);
    return true;
}

static void settle_anonymous(struct roles *roles)
{
    const struct role *role = map_get_text(&roles->by_name, ANONYMOUS_ROLE);

    if (role && (roles->allows_anonymous || !roles->has_users))
        account_add_role(&roles->anonymous, role);
    else if (!roles->has_users)
        account_add_role(&roles->anonymous, &roles->everything);
    else if (roles->allows_anonymous)
        log_warning("auth.anonymous grants nothing beside users until there is a [role " ANONYMOUS_ROLE "]");
    if (!roles->has_users && roles->by_name.count > (role ? 1 : 0) + roles->corba.role_count)
        log_warning("there are roles, but no auth.users who could have them");
}

struct roles *roles_load(const struct config *config, struct error *error)
{
    const struct settings *settings = config->settings;
    struct roles *roles = memory_new(sizeof *roles);

    atomic_init(&roles->references, 1);
    roles->everything.admin = true;
    roles->has_users = settings->auth_users != NULL;
    roles->allows_anonymous = settings->auth_anonymous;
    roles->digest_offer = (enum digest_offer)settings->auth_offer_digest;
    roles->clock_window = settings->auth_clock_window;
    roles->max_failures = settings->auth_max_failures;
    roles->max_publish_rate = settings->limits_max_publish_rate;
    roles->max_publish_byte_rate = settings->limits_max_publish_byte_rate;
    roles->audit_log = text_duplicate(settings->auth_audit_log);
    roles->audit_messages = settings->auth_audit_messages;
    if (!read_roles(roles, config, error) || (settings->auth_users && !read_users(roles, config, error)) ||
        !read_section_users(roles, config, error) || !read_subjects(roles, config, error) ||
        !settle_corba(roles, config, error)) {
        roles_free(roles);
        return NULL;
    }
    settle_anonymous(roles);
    return roles;
}

struct roles *roles_ref(struct roles *roles)
{
    atomic_fetch_add_explicit(&roles->references, 1, memory_order_relaxed);
    return roles;
}

void roles_free(struct roles *roles)
{
    if (!roles || atomic_fetch_sub_explicit(&roles->references, 1, memory_order_acq_rel) != 1)
        return;
    map_fini(&roles->accounts, account_free);
    map_fini(&roles->names_by_subject, free);
    map_fini(&roles->by_name, role_free);
    free(roles->anonymous.roles);
    free(roles->corba.roles);
    free(roles->audit_log);
    free(roles);
}

bool roles_check_listener(const struct roles *roles, const char *address, bool loopback, struct error *error)
{
    return loopback || roles->has_users || roles->allows_anonymous ||
           error_set(error, ERROR_FORBIDDEN,
                     "%s can be reached from other machines, and there are no users; set a login with "
                     "WSND_USER_ADMIN_PASSWORD or auth.users, or let anybody in with WSND_AUTH_ANONYMOUS=yes "
                     "or auth.anonymous = yes",
                     address);
}

struct account *roles_account(struct roles *roles, const char *user)
{
    if (text_equal(user, CORBA_CALLER))
        return roles->corba.role_count ? &roles->corba : NULL;
    return user && user[0] ? map_get_text(&roles->accounts, user) : &roles->anonymous;
}
