#include "webhook/webhook_private.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/textfile.h"

#include <stdlib.h>
#include <string.h>

static struct http_exchange *send_call(struct soap_route *route, struct http_client *client,
                                       struct loop *loop, struct http_call call)
{
    const struct webhook *webhook = CONTAINER_OF(route, struct webhook, route);
    struct http_header *headers = memory_array(call.header_count + 1, sizeof *headers);

    for (size_t i = 0; i < call.header_count; i++)
        headers[i] = call.headers[i];
    if (webhook->authorization)
        headers[call.header_count++] = (struct http_header){"Authorization", webhook->authorization};
    call.headers = headers;
    call.url = webhook->url;
    call.user = webhook->user;
    call.password = webhook->password;
    call.tls = webhook->tls;
    call.trusted = webhook->trusted;
    struct http_exchange *exchange = http_client_send(client, loop, &call);
    free(headers);
    return exchange;
}

static void release(struct soap_route *route)
{
    webhook_unref(CONTAINER_OF(route, struct webhook, route));
}

struct webhook *webhook_new(const char *url, enum webhook_format format, struct error *error)
{
    struct url *parsed = url_parse(url, error);

    if (!parsed)
        return NULL;
    struct webhook *webhook = memory_new(sizeof *webhook);
    webhook->route = (struct soap_route){send_call, release};
    webhook->format = format;
    webhook->url = parsed;
    atomic_init(&webhook->references, 1);
    return webhook;
}

struct webhook *webhook_ref(struct webhook *webhook)
{
    atomic_fetch_add_explicit(&webhook->references, 1, memory_order_relaxed);
    return webhook;
}

void webhook_unref(struct webhook *webhook)
{
    if (!webhook || atomic_fetch_sub_explicit(&webhook->references, 1, memory_order_acq_rel) != 1)
        return;
    url_free(webhook->url);
    tls_free(webhook->tls);
    free(webhook->authorization);
    free(webhook->user);
    free(webhook->password);
    free(webhook);
}

static bool refuse(const struct section *section, const char *key, const char *cause, struct error *error)
{
    error_set(error, ERROR_INVALID, "%s", cause);
    return section_blame(section, key, error);
}

/* The first line of the file that `key` names, for free(). */
static char *read_secret(const struct section *section, const char *key, struct error *error)
{
    char *secret = textfile_read_secret(section_text(section, key), error);

    if (!secret)
        section_blame(section, key, error);
    return secret;
}

static bool read_token(struct webhook *webhook, const struct section *section, struct error *error)
{
    char *line = read_secret(section, "token_file", error);

    if (!line)
        return false;
    char *token = text_trimmed(line, strlen(line));
    size_t size = 0;
    while (token[size] > ' ' && token[size] < 0x7F)
        size++;
    bool sound = size && !token[size];
    webhook->authorization = text_format("Bearer %s", token);
    free(token);
    free(line);
    return sound ||
           refuse(section, "token_file",
                  "its first line must be the token alone, in ASCII, with no \"Bearer\" in front", error);
}

static bool read_login(struct webhook *webhook, const struct section *section, struct error *error)
{
    const char *user = section_text(section, "user");
    bool has_password = section_text(section, "password_file") != NULL;
    bool has_token = section_text(section, "token_file") != NULL;

    if ((user != NULL) + has_token + (webhook->url->user != NULL) > 1)
        return refuse(section, has_token ? "token_file" : "user",
                      "give one login: token_file, or user and password_file, or a user in the url", error);
    if (user && strchr(user, ':'))
        return refuse(section, "user", "HTTP Basic allows no colon in a user's name", error);
    if (user && !has_password)
        return refuse(section, "user", "a user needs a password_file", error);
    if (has_password && !user)
        return refuse(section, "password_file", "a password needs a user", error);
    if (has_token)
        return read_token(webhook, section, error);
    webhook->user = text_duplicate(user);
    return !user || (webhook->password = read_secret(section, "password_file", error)) != NULL;
}

static bool read_tls(struct webhook *webhook, const struct section *section, struct error *error)
{
    const struct tls_files files = {.certificate = section_text(section, "certificate"),
                                    .key = section_text(section, "key"),
                                    .ca = section_text(section, "ca")};

    if (files.key && !files.certificate)
        return refuse(section, "key", "a key needs its certificate", error);
    if ((files.ca || files.certificate) && !webhook->url->secure)
        return refuse(section, files.ca ? "ca" : "certificate", "it has no effect unless the url is https",
                      error);

    /* The authorities are tried alone first, so that an error names the right key. */
    if (files.ca && !(webhook->tls = tls_client_new(&(struct tls_files){.ca = files.ca}, error)))
        return section_blame(section, "ca", error);
    if (!files.certificate)
        return true;
    tls_free(webhook->tls);
    webhook->tls = tls_client_new(&files, error);
    return webhook->tls || section_blame(section, "certificate", error);
}

struct webhook *webhook_from_section(const struct section *section, struct error *error)
{
    const char *url = section_text(section, "url");

    if (!url) {
        refuse(section, NULL, "it needs a url, such as https://erp.example/hooks/orders", error);
        return NULL;
    }
    struct webhook *webhook = webhook_new(url, (enum webhook_format)section_number(section, "format"), error);
    if (!webhook) {
        section_blame(section, "url", error);
        return NULL;
    }
    webhook->trusted = true;
    if (read_login(webhook, section, error) && read_tls(webhook, section, error))
        return webhook;
    webhook_unref(webhook);
    return NULL;
}
