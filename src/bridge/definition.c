#include "bridge/definition.h"

#include "auth/secret.h"
#include "base/memory.h"
#include "base/setting.h"
#include "base/text.h"
#include "base/textfile.h"
#include "bridge/bridge.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_NAME = 64
};

static bool check_name(const struct section *section, struct error *error)
{
    const char *name = section_name(section);
    size_t size = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_");

    if (size <= LONGEST_NAME && !name[size] && *name != '.')
        return true;
    error_set(error, ERROR_INVALID, "a bridge's name is 1 to %d letters, digits, \"-\", \"_\" and inner dots",
              LONGEST_NAME);
    return section_blame(section, NULL, error);
}

static bool read_url(struct bridge_definition *definition, const struct section *section, struct error *error)
{
    const struct url_scheme *schemes = definition->protocol->schemes;

    if (!section_text(section, "url"))
        error_set(error, ERROR_INVALID, "missing; give the far broker's address, such as %s://127.0.0.1:%u",
                  schemes->name, schemes->default_port);
    else
        definition->url = url_parse_as(section_text(section, "url"), schemes, error);
    if (definition->url && text_equal(definition->url->target, "/"))
        return true;
    if (definition->url)
        error_set(error, ERROR_INVALID, "the URL may have no path or query");
    return section_blame(section, "url", error);
}

static bool read_login(struct bridge_definition *definition, const struct section *section, const char *given,
                       struct error *error)
{
    const char *user = section_text(section, "user");
    const char *file = section_text(section, "password_file");

    definition->user = text_duplicate(user ? user : definition->url->user);
    if (!file) {
        const char *password = given ? given : definition->url->password;

        definition->password = text_duplicate(password && *password ? password : NULL);
        if (!given || definition->user)
            return true;
        error_set(error, ERROR_INVALID, "a password needs a user");
        return section_blame(section, "user", error);
    }
    if (!definition->user)
        error_set(error, ERROR_INVALID, "a password needs a user");
    else
        definition->password = textfile_read_secret(file, error);
    return definition->password || section_blame(section, "password_file", error);
}

static bool read_tls(struct bridge_definition *definition, const struct section *section, struct error *error)
{
    const struct tls_files files = {.certificate = section_text(section, "certificate"),
                                    .key = section_text(section, "key"),
                                    .ca = section_text(section, "ca")};

    if (!files.certificate && !files.key && !files.ca)
        return true;
    if (!definition->url->secure)
        error_set(error, ERROR_INVALID, "ca, certificate and key are for a url that starts with %s://",
                  definition->protocol->schemes[1].name);
    else if (files.key && !files.certificate)
        error_set(error, ERROR_INVALID, "a key needs its certificate");
    else
        definition->tls = tls_client_new(&files, error);
    return definition->tls || section_blame(section, NULL, error);
}

static bool read_send(struct bridge_definition *definition, const struct section *section,
                      const struct namespaces *prefixes, struct error *error)
{
    const char *send = section_text(section, "send");

    if (send)
        definition->send = topic_expression_parse_configured(send, prefixes, error);
    else if (section_text(section, "where") || section_text(section, "policy"))
        error_set(error, ERROR_INVALID, "missing; where and policy apply to what is sent");
    else
        return true;
    return definition->send || section_blame(section, "send", error);
}

bool bridge_definition_topic(const struct section *section, const char *key,
                             const struct namespaces *prefixes, char **topic, struct error *error)
{
    const char *text = section_text(section, key);
    struct topic_expression *parsed = text ? topic_expression_parse_configured(text, prefixes, error) : NULL;

    *topic = parsed ? text_duplicate(topic_expression_key(parsed)) : NULL;
    topic_expression_unref(parsed);
    if (parsed && !*topic)
        error_set(error, ERROR_TOPIC_MULTIPLE, "name exactly one topic, with no wildcard");
    else if (*topic && topic_key_is_system(*topic))
        error_set(error, ERROR_TOPIC_NOT_SUPPORTED, "only the broker publishes on the system topics");
    else if (*topic || !text)
        return true;
    return section_blame(section, key, error);
}

/* The prefixes count too, since the keys that name topics are read with them. */
static char *summarise(const struct bridge_definition *definition, const struct section *section,
                       const struct namespaces *prefixes)
{
    const char *kind = definition->protocol->name;
    struct buffer summary = {0};

    for (const struct setting *row = setting_next(kind, NULL); row; row = setting_next(kind, row))
        buffer_printf(&summary, "%s %" PRId64 "\n",
                      section_text(section, row->key) ? section_text(section, row->key) : "",
                      section_number(section, row->key));
    struct namespaces *used = namespaces_used_by(prefixes, buffer_text(&summary));
    namespaces_write(used, &summary);
    namespaces_unref(used);
    buffer_append_text(&summary, definition->password ? definition->password : "");
    return buffer_take(&summary);
}

struct bridge_definition *bridge_definition_read(const struct bridge_protocol *protocol,
                                                 const struct section *section, const char *password,
                                                 const struct namespaces *prefixes, struct error *error)
{
    struct bridge_definition *definition = memory_new(sizeof *definition);

    definition->protocol = protocol;
    definition->name = text_duplicate(section_name(section));
    definition->title = text_format("%s %s", protocol->name, definition->name);
    bool sound = check_name(section, error) && read_url(definition, section, error) &&
                 read_login(definition, section, password, error) && read_tls(definition, section, error) &&
                 read_send(definition, section, prefixes, error);
    if (sound)
        definition->details =
            json_pack("{ss ss ss? sb}", "protocol", protocol->name, "url", definition->url->origin, "send",
                      section_text(section, "send"), "configured", true);
    if (!sound || !protocol->read(definition, section, prefixes, error)) {
        bridge_definition_free(definition);
        return NULL;
    }
    definition->summary = summarise(definition, section, prefixes);
    return definition;
}

void bridge_definition_free(struct bridge_definition *definition)
{
    if (!definition)
        return;
    definition->protocol->free_options(definition->options);
    secret_free(definition->summary);
    secret_free(definition->password);
    json_decref(definition->details);
    topic_expression_unref(definition->send);
    tls_free(definition->tls);
    url_free(definition->url);
    free(definition->user);
    free(definition->title);
    free(definition->name);
    free(definition);
}
