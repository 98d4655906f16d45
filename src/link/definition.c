#include "link/definition.h"

#include "base/json.h"
#include "base/memory.h"
#include "base/setting.h"
#include "base/text.h"
#include "base/textfile.h"
#include "core/records.h"
#include "filter/selector.h"
#include "soap/security/security.h"

#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_NAME = 64,
    LONGEST_VALUE = 64 * 1024
};

bool link_definition_topics(const json_t *record, struct topic_expression **topics, struct error *error)
{
    if (!json_member_text(record, "topics"))
        return true;
    struct namespaces *namespaces = namespaces_from_json(json_object_get(record, "namespaces"), NULL);
    *topics = topic_expression_parse_configured(json_member_text(record, "topics"), namespaces, error);
    namespaces_unref(namespaces);
    return *topics != NULL;
}

bool link_definition_policy(const json_t *record, struct qos_policy *policy, struct error *error)
{
    return qos_policy_parse(policy, json_member_text(record, "policy"), error);
}

bool link_definition_password(const json_t *record, char **password, struct error *error)
{
    if (json_member_text(record, "password"))
        *password = text_duplicate(json_member_text(record, "password"));
    if (!json_member_text(record, "password_file"))
        return true;
    *password = textfile_read_secret(json_member_text(record, "password_file"), error);
    return *password != NULL;
}

bool link_definition_tls(const json_t *record, struct tls **tls, struct error *error)
{
    const struct tls_files files = {.certificate = json_member_text(record, "certificate"),
                                    .key = json_member_text(record, "key"),
                                    .ca = json_member_text(record, "ca")};

    if (files.key && !files.certificate)
        return error_set(error, ERROR_INVALID, "a key needs its certificate");
    return (!files.certificate && !files.ca) || (*tls = tls_client_new(&files, error)) != NULL;
}

bool link_definition_check_sign(const json_t *record, bool can_sign, struct error *error)
{
    return can_sign || !json_is_true(json_object_get(record, "sign")) ||
           error_set(error, ERROR_INVALID, "a link signs with wss.certificate, which is not set");
}

static bool check_url(const json_t *record, const char *key, struct error *error)
{
    struct url *url = url_parse(json_member_text(record, key), error);
    bool sound = url != NULL;

    url_free(url);
    return sound;
}

static bool check_topics(const json_t *record, const char *key, struct error *error)
{
    (void)key;
    struct topic_expression *topics = NULL;
    if (!link_definition_topics(record, &topics, error))
        return false;

    struct namespaces *namespaces = namespaces_with(NULL, "sys", TOPIC_SYSTEM_NAMESPACE);
    struct topic_expression *system = topic_expression_parse_configured("sys:*//.", namespaces, NULL);
    bool overlaps = topic_expression_overlaps(topics, system);
    topic_expression_unref(system);
    namespaces_unref(namespaces);
    topic_expression_unref(topics);
    return !overlaps ||
           error_set(error, ERROR_INVALID, "a broker's system topics are its own, and cross no link");
}

static bool check_selector(const json_t *record, const char *key, struct error *error)
{
    struct namespaces *namespaces = namespaces_from_json(json_object_get(record, "namespaces"), NULL);
    struct selector *selector =
        selector_compile(text_equal(key, "where") ? SELECTOR_DIALECT_CONSTRAINT : NULL,
                         json_member_text(record, key), namespaces, error);
    bool sound = selector != NULL;

    selector_unref(selector);
    namespaces_unref(namespaces);
    return sound;
}

static bool check_policy(const json_t *record, const char *key, struct error *error)
{
    (void)key;
    return link_definition_policy(record, &(struct qos_policy){0}, error);
}

static bool check_password(const json_t *record, const char *key, struct error *error)
{
    (void)key;
    char *password = NULL;
    bool sound = link_definition_password(record, &password, error);

    free(password);
    return sound &&
           (json_member_text(record, "user") || error_set(error, ERROR_INVALID, "a password needs a user"));
}

static bool check_user(const json_t *record, const char *key, struct error *error)
{
    (void)key;
    return json_member_text(record, "password") || json_member_text(record, "password_file") ||
           error_set(error, ERROR_INVALID, "a user needs a password");
}

static bool check_tls(const json_t *record, const char *key, struct error *error)
{
    /* The authorities are tried alone, so that an error names the right key. */
    json_t *part = text_equal(key, "ca") ? json_pack("{ss}", key, json_member_text(record, key)) : NULL;
    struct tls *tls = NULL;
    bool sound = link_definition_tls(part ? part : record, &tls, error);

    tls_free(tls);
    json_decref(part);
    return sound;
}

/* The key that is wrong, or NULL. */
static const char *find_fault(const json_t *record, struct error *error)
{
    static const struct {
        const char *key;
        bool (*check)(const json_t *record, const char *key, struct error *error);
    } checks[] = {
        {"url", check_url},
        {"callback_url", check_url},
        {"pull_point_url", check_url},
        {"topics", check_topics},
        {"selector", check_selector},
        {"where", check_selector},
        {"policy", check_policy},
        {"password", check_password},
        {"password_file", check_password},
        {"user", check_user},
        {"ca", check_tls},
        {"certificate", check_tls},
        {"key", check_tls},
    };

    if (!json_member_text(record, "url")) {
        error_set(error, ERROR_INVALID,
                  "missing; give the far broker's endpoint, such as http://east:8420/wsn");
        return "url";
    }
    for (size_t i = 0; i < COUNT_OF(checks); i++)
        if (json_member_text(record, checks[i].key) && !checks[i].check(record, checks[i].key, error))
            return checks[i].key;
    return NULL;
}

static json_t *record_of(const struct section *section, const struct namespaces *namespaces)
{
    static const char *const expressions[] = {"topics", "selector", "where"};
    json_t *record = json_pack(
        "{ss ss ss sb}", "soap_action", soap_action_words[section_number(section, "soap_action")], "mode",
        section_number(section, "mode") ? "pull" : "push", "soap",
        section_number(section, "soap") ? "1.2" : "1.1", "on_demand", section_flag(section, "on_demand"));
    if (section_flag(section, "sign"))
        json_object_set_new(record, "sign", json_true());
    for (const struct setting *row = setting_next("link", NULL); row; row = setting_next("link", row))
        if (row->type != SETTING_FLAG && row->type != SETTING_CHOICE && section_text(section, row->key))
            json_object_set_new(record, row->key, json_string_nocheck(section_text(section, row->key)));

    struct buffer text = {0};
    for (size_t i = 0; i < COUNT_OF(expressions); i++)
        if (json_member_text(record, expressions[i]))
            buffer_printf(&text, "%s ", json_member_text(record, expressions[i]));
    struct namespaces *used = namespaces_used_by(namespaces, buffer_text(&text));
    json_object_set_new(record, "namespaces", namespaces_to_json(used));
    namespaces_unref(used);
    buffer_fini(&text);
    return record;
}

json_t *link_definition_from_section(const struct section *section, const struct namespaces *namespaces,
                                     struct error *error)
{
    json_t *record = record_of(section, namespaces);
    const char *key = find_fault(record, error);

    if (!key)
        return record;
    section_blame(section, key, error);
    json_decref(record);
    return NULL;
}

static bool check_name(struct broker *broker, const char *name, struct error *error)
{
    size_t size = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_");
    if (!size || size > LONGEST_NAME || name[size] || *name == '.')
        return error_set(error, ERROR_INVALID,
                         "a link's name is 1 to %d letters, digits, \"-\", \"_\" and inner dots",
                         LONGEST_NAME);

    json_t *statuses = broker_statuses(broker, RECORD_LINK);
    char *stored = broker_record(broker, RECORD_LINK, name, NULL);
    bool taken = stored || json_is_true(json_object_get(json_object_get(statuses, name), "configured"));
    json_decref(statuses);
    free(stored);
    return !taken ||
           error_set(error, ERROR_CONFLICT, "there is a link \"%s\" already; remove it first", name);
}

static bool read_member(struct section *section, const char *key, const json_t *value, struct error *error)
{
    if (json_is_null(value) || text_equal(key, "namespaces"))
        return true;
    const char *text = json_is_boolean(value) && (text_equal(key, "on_demand") || text_equal(key, "sign"))
                           ? (json_is_true(value) ? "yes" : "no")
                           : json_string_value(value);
    if (!text || strlen(text) > LONGEST_VALUE)
        return error_set(error, ERROR_INVALID, "%.60s must be a string of at most %d bytes", key,
                         LONGEST_VALUE);
    if (text_equal(key, "password"))
        return true;
    /* It would send any file that the broker can read to an address of the caller's choice. */
    return section_set(section, key, text, error) &&
           (!section_text(section, "password_file") ||
            error_set(error, ERROR_INVALID, "password_file is for the configuration file; give password"));
}

static json_t *read_request(const char *name, json_t *request, struct error *error)
{
    struct section *section = section_new("link", name);
    struct namespaces *given = namespaces_from_json(json_object_get(request, "namespaces"), error);
    bool sound = given && (json_is_object(request) || error_set(error, ERROR_INVALID, "a link is an object"));
    const char *key;
    json_t *value;
    json_object_foreach (request, key, value)
        sound = sound && read_member(section, key, value, error);

    json_t *record = sound ? record_of(section, given) : NULL;
    if (record && json_member_text(request, "password"))
        json_object_set_new(record, "password", json_string(json_member_text(request, "password")));
    namespaces_unref(given);
    section_free(section);
    return record;
}

static bool check_egress(const struct egress *egress, const json_t *record, const char *key,
                         struct error *error)
{
    if (!json_member_text(record, key))
        return true;
    struct url *url = url_parse(json_member_text(record, key), error);
    bool allowed = url && egress_check_url(egress, url, error);

    url_free(url);
    return allowed;
}

json_t *link_definition_admit(const struct module_wiring *wiring, const char *name, json_t *request,
                              struct error *error)
{
    if (!check_name(wiring->broker, name, error))
        return NULL;
    json_t *record = read_request(name, request, error);
    const char *key = record ? find_fault(record, error) : NULL;
    if (record && !key && !check_egress(wiring->egress, record, "url", error))
        key = "url";
    if (record && !key && !check_egress(wiring->egress, record, "pull_point_url", error))
        key = "pull_point_url";
    if (record && !key &&
        !link_definition_check_sign(record, security_can_sign(module_state(wiring, &security_module)), error))
        key = "sign";
    if (record && !key)
        return record;

    if (key)
        error_prefix(error, "%s: ", key);
    error->code = ERROR_INVALID;
    json_decref(record);
    return NULL;
}
