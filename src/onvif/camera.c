#include "onvif/camera.h"

#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/textfile.h"
#include "core/records.h"
#include "onvif/names.h"
#include "wsn/message_reader.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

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
           refuse(section, "url",
                  camera->configured ? "leave the login out of it; give user and password_file"
                                     : "leave the login out of it; give user and password",
                  error);
}

static bool read_login(struct camera *camera, const struct section *section, struct error *error)
{
    const char *file = section_text(section, "password_file");
    camera->user = text_duplicate(section_text(section, "user"));
    if (!camera->configured)
        return !camera->user == !camera->password ||
               refuse(section, "user", "give both user and password, or neither", error);
    if (camera->user && !file)
        return refuse(section, "user", "it needs a password_file", error);
    if (!file)
        return true;
    if (!camera->user)
        return refuse(section, "password_file", "it needs a user", error);
    camera->password = textfile_read_secret(file, error);
    return camera->password || section_blame(section, "password_file", error);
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

static bool read_forward(struct camera *camera, const struct section *section, struct error *error)
{
    const char *at = section_text(section, "forward");
    for (size_t size; at && (size = strcspn(at += strspn(at, " \t,"), " \t,")); at += size) {
        enum onvif_service service = SERVICE_PTZ;
        while (service < SERVICE_COUNT && (strlen(onvif_services[service].name) != size ||
                                           strncasecmp(at, onvif_services[service].name, size) != 0))
            service++;
        if (service == SERVICE_COUNT)
            return refuse(section, "forward", "it takes ptz and imaging", error);
        camera->forward |= 1U << service;
    }
    return true;
}

char *camera_producer(const char *name)
{
    struct buffer producer = {0};
    buffer_append_text(&producer, "urn:wsnd:camera:");
    url_encode(&producer, name, "");
    return buffer_take(&producer);
}

/* `added` is NULL for a section of the file. */
static struct camera *read_section(const struct section *section, const json_t *added, struct error *error)
{
    struct camera *camera = memory_new(sizeof *camera);
    *camera = (struct camera){
        .name = text_duplicate(section_name(section)),
        .producer = camera_producer(section_name(section)),
        .configured = !added,
        .password = text_duplicate(json_member_text(added, "password")),
        .fail_when_down = section_flag(section, "fail_when_down"),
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
        read_port(camera, section, error) && read_forward(camera, section, error))
        return camera;
    camera_free(camera);
    return NULL;
}

struct camera *camera_read(const struct section *section, struct error *error)
{
    return read_section(section, NULL, error);
}

struct camera *camera_read_added(const char *name, json_t *record, struct error *error)
{
    struct section *section = section_new("camera", name);
    bool sound = json_is_object(record) || error_set(error, ERROR_INVALID, "a camera is an object");
    const char *key;
    json_t *value;
    json_object_foreach (record, key, value)
        sound = sound &&
                (json_is_string(value) || error_set(error, ERROR_INVALID, "%.60s must be a string", key)) &&
                (text_equal(key, "password") || section_set(section, key, json_string_value(value), error));
    struct camera *camera = sound ? read_section(section, record, error) : NULL;
    section_free(section);
    return camera;
}

struct camera *camera_copy(const struct camera *definition)
{
    struct camera *camera = memory_copy(definition, sizeof *definition);
    char **texts[] = {&camera->name,     &camera->producer, &camera->address,   &camera->user,
                      &camera->password, &camera->listen,   &camera->public_url};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = text_duplicate(*texts[i]);
    camera->url = url_parse(camera->address, NULL);
    return camera;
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
    free(camera->port_url);
    free(camera->port_problem);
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
           left->forward == right->forward && left->configured == right->configured &&
           left->fail_when_down == right->fail_when_down && left->lease == right->lease &&
           left->patience == right->patience;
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

bool camera_is_down(const struct camera *camera)
{
    char *outage = broker_record(camera->wiring->broker, RECORD_CAMERA_OUTAGE, camera->name, NULL);
    bool is_down = outage != NULL;
    free(outage);
    return is_down;
}

struct xml_scan_options camera_scan_options(const struct camera *camera)
{
    struct xml_scan_options options = xml_scan_limits(camera->wiring->settings);
    options.is_opaque = message_reader_is_payload;
    options.repair = options.sloppy = true;
    options.assumed = camera->assumed;
    return options;
}
