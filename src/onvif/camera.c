#include "onvif/camera.h"

#include "base/memory.h"
#include "base/text.h"
#include "base/textfile.h"
#include "core/records.h"
#include "wsn/message_reader.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define DEVICE_PATH "/onvif/device_service"

static bool refuse(const struct section *section, const char *key, const char *problem, struct error *error)
{
    error_set(error, ERROR_INVALID, "%s", problem);
    return section_blame(section, key, error);
}

static bool read_url(struct camera *camera, const struct section *section, struct error *error)
{
    const char *text = section_text(section, "url");
    if (!text)
        return refuse(section, "url", "missing; give one such as http://192.0.2.7" DEVICE_PATH, error);
    camera->url = url_parse(text, error);
    if (!camera->url)
        return section_blame(section, "url", error);
    camera->address = text_format("%s://%s%s", camera->url->scheme, camera->url->authority,
                                  text_equal(camera->url->target, "/") ? DEVICE_PATH : camera->url->target);
    return !camera->url->user ||
           refuse(section, "url", "leave the login out of it; give user and password_file", error);
}

static bool read_login(struct camera *camera, const struct section *section, struct error *error)
{
    const char *file = section_text(section, "password_file");
    camera->user = text_duplicate(section_text(section, "user"));
    if (camera->user && !file)
        return refuse(section, "user", "it needs a password_file", error);
    if (!file)
        return true;
    if (!camera->user)
        return refuse(section, "password_file", "it needs a user", error);
    camera->password = textfile_read(file, error);
    if (!camera->password)
        return section_blame(section, "password_file", error);
    camera->password[strcspn(camera->password, "\n")] = '\0';
    return true;
}

/* As people paste it: in either case, with colons or spaces, and perhaps after OpenSSL's "...Fingerprint=".
 */
static bool read_pin(struct camera *camera, const struct section *section, struct error *error)
{
    const char *text = section_text(section, "pin");
    if (!text)
        return true;
    const char *at = strchr(text, '=') ? strchr(text, '=') + 1 : text;
    size_t count = 0;
    for (; *(at += strspn(at, ": ")) && isxdigit((unsigned char)*at) && count < sizeof camera->pin - 1; at++)
        camera->pin[count++] = (char)tolower((unsigned char)*at);
    if (*at || count < sizeof camera->pin - 1)
        return refuse(section, "pin", "it must be a SHA-256 fingerprint: 64 hexadecimal digits", error);
    return camera->url->secure || refuse(section, "pin", "it needs a url that starts with https://", error);
}

static bool read_public_url(struct camera *camera, const struct section *section, struct error *error)
{
    const char *text = section_text(section, "public_url");
    if (!text)
        return true;
    struct url *url = url_parse(text, error);
    if (!url)
        return section_blame(section, "public_url", error);
    bool is_base = !url->user && !strchr(url->target, '?');
    url_free(url);
    camera->public_url = memory_copy(text, strlen(text) - text_ends(text, "/"));
    return is_base || refuse(section, "public_url", "it cannot hold a login or a query", error);
}

static bool read_port(struct camera *camera, const struct section *section, struct error *error)
{
    camera->listen = text_duplicate(section_text(section, "listen"));
    if (!camera->listen)
        return !camera->push || refuse(section, "mode", "push needs listen, the port to push to", error);

    char host[ADDRESS_HOST_SIZE];
    uint16_t port;
    if (!address_split(camera->listen, host, &port, error))
        return section_blame(section, "listen", error);
    bool is_wildcard = !*host || text_equal(host, "0.0.0.0") || text_equal(host, "::");
    camera->can_push = !is_wildcard || camera->public_url;
    return !camera->push || camera->can_push ||
           refuse(section, "mode", "push needs public_url, or a listen address that the camera can be told",
                  error);
}

struct camera *camera_read(const struct section *section, const struct settings *settings,
                           struct error *error)
{
    struct camera *camera = memory_new(sizeof *camera);
    struct buffer producer = {0};
    buffer_append_text(&producer, "urn:wsnd:camera:");
    url_encode(&producer, section_name(section), "");
    *camera = (struct camera){
        .name = text_duplicate(section_name(section)),
        .producer = buffer_take(&producer),
        .push = section_number(section, "mode") == 1,
        .rewrite_addresses = section_flag(section, "rewrite_addresses"),
        .drop_repeats = section_flag(section, "drop_repeats"),
        .auto_off = section_number(section, "auto_off"),
        .login_pause = section_number(section, "login_pause"),
        .tls = section_flag(section, "tls"),
        .lease = section_number(section, "lease"),
        .patience = section_number(section, "patience"),
    };
    if (read_url(camera, section, error) && read_login(camera, section, error) &&
        read_pin(camera, section, error) && read_public_url(camera, section, error) &&
        read_port(camera, section, error) &&
        (!camera->tls || settings->tls_certificate ||
         refuse(section, "tls", "it needs a certificate in [tls]", error)))
        return camera;
    camera_free(camera);
    return NULL;
}

void camera_free(struct camera *camera)
{
    if (!camera)
        return;
    if (camera->password)
        explicit_bzero(camera->password, strlen(camera->password));
    free(camera->name);
    free(camera->producer);
    free(camera->address);
    url_free(camera->url);
    free(camera->user);
    free(camera->password);
    free(camera->listen);
    free(camera->public_url);
    free(camera);
}

bool camera_equal(const struct camera *left, const struct camera *right)
{
    return text_equal(left->name, right->name) && text_equal(left->address, right->address) &&
           text_equal(left->user, right->user) && text_equal(left->pin, right->pin) &&
           left->drop_repeats == right->drop_repeats && left->auto_off == right->auto_off &&
           left->login_pause == right->login_pause && text_equal(left->listen, right->listen) &&
           text_equal(left->public_url, right->public_url) && left->push == right->push &&
           left->rewrite_addresses == right->rewrite_addresses && left->tls == right->tls &&
           left->lease == right->lease && left->patience == right->patience;
}

json_t *camera_record(const struct camera *camera, const char *kind, uint64_t *version)
{
    char *text = broker_record(camera->wiring->broker, kind, camera->name, version);
    json_t *record = text ? json_loads(text, 0, NULL) : NULL;
    free(text);
    return record ? record : json_object();
}

void camera_save_take(const struct camera *camera, const char *kind, json_t *record,
                      struct completion *completion)
{
    char *text = json_dumps(record, JSON_COMPACT);
    const struct record_change change = {.kind = kind, .key = camera->name, .value = text};
    broker_change_records(camera->wiring->broker, &change, 1, completion);
    free(text);
    json_decref(record);
}

struct xml_scan_options camera_scan_options(const struct camera *camera)
{
    struct xml_scan_options options = xml_scan_limits(camera->wiring->settings);
    options.is_opaque = message_reader_is_payload;
    options.repair = options.sloppy = true;
    options.assumed = camera->assumed;
    return options;
}
