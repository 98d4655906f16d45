#include "onvif/api.h"

#include "base/memory.h"
#include "base/text.h"
#include "frontend/api_arguments.h"
#include "frontend/api_values.h"
#include "net/listener.h"
#include "onvif/camera_report.h"
#include "onvif/camera_set.h"

#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_NAME = 64,
    LONGEST_VALUE = 4096
};

static bool is_added(const struct api_call *call, const char *name)
{
    char *record = broker_record(call->broker, RECORD_CAMERA, name, NULL);
    bool is_there = record != NULL;
    free(record);
    return is_there;
}

static bool exists(const struct api_call *call, const char *name)
{
    return is_added(call, name) || camera_set_is_configured(call->module, name);
}

static bool refuse_unknown(const struct api_call *call, struct error *error)
{
    return error_set(error, ERROR_NOT_FOUND, "there is no camera called \"%.100s\"", call->id);
}

static bool list_cameras(struct api_call *call, struct error *error)
{
    (void)error;
    return api_reply_take(call, 200,
                          json_pack("{so}", "cameras", api_value_statuses(call->broker, RECORD_CAMERA)));
}

/* On the pool. The call's arguments become the reply. */
static void gather_report(struct api_call *call)
{
    json_t *statuses = broker_statuses(call->broker, RECORD_CAMERA);
    json_t *status = json_object_get(statuses, call->id);
    json_decref(call->arguments);
    call->arguments = json_pack("{ss ss}", "name", call->id, "state", "connecting");
    if (status)
        json_object_update_new(call->arguments, api_value_status(status));
    json_object_update_new(call->arguments, camera_report(call->broker, call->id));
    json_decref(statuses);
}

static bool answer_report(struct api_call *call, struct error *error)
{
    (void)error;
    return api_reply_take(call, 200, json_incref(call->arguments));
}

static bool show_camera(struct api_call *call, struct error *error)
{
    if (!exists(call, call->id))
        return refuse_unknown(call, error);
    api_offload(call, gather_report, answer_report);
    return true;
}

static bool check_name(const struct api_call *call, const char *name, struct error *error)
{
    size_t size = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_");
    if (!size || size > LONGEST_NAME || name[size] || *name == '.')
        return error_set(error, ERROR_INVALID,
                         "a camera's name is 1 to %d letters, digits, \"-\", \"_\" and inner dots",
                         LONGEST_NAME);
    return !exists(call, name) ||
           error_set(error, ERROR_CONFLICT, "there is a camera \"%s\" already; remove it first", name);
}

/* Makes the arguments what RECORD_CAMERA holds. */
static bool normalize(json_t *arguments, struct error *error)
{
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe(arguments, next, key, value)
    {
        if (json_string_length(value) > LONGEST_VALUE)
            return error_set(error, ERROR_INVALID, "%s is longer than %d bytes", key, LONGEST_VALUE);
        if (json_is_null(value) || text_equal(key, "name"))
            json_object_del(arguments, key);
        else if (json_is_boolean(value) && !text_equal(key, "user") && !text_equal(key, "password"))
            json_object_set_new(arguments, key, json_string(json_is_true(value) ? "yes" : "no"));
    }
    return true;
}

static bool check_port(const struct module_wiring *wiring, const struct camera *camera, struct error *error)
{
    struct roles *roles = auth_current_roles(wiring->auth);
    bool sound = (!camera->tls || wiring->tls ||
                  error_set(error, ERROR_INVALID, "tls needs a certificate in [tls]")) &&
                 module_check_listener(camera->listen, roles, error) && listener_probe(camera->listen, error);
    roles_free(roles);
    return sound || error_prefix(error, "listen: ");
}

/* On the pool, since it may look a name up. The call's state is the error, if the camera is not admitted. */
static void admit(struct api_call *call)
{
    struct error *error = call->state;
    struct camera *camera = camera_read_added(call->object, call->arguments, error);
    if (camera &&
        (egress_check_url(call->wiring->egress, camera->url, error) || error_prefix(error, "url: ")) &&
        (!camera->listen || check_port(call->wiring, camera, error)))
        error->code = ERROR_NONE;
    else if (error->code != ERROR_CONFLICT)
        error->code = ERROR_INVALID;
    camera_free(camera);
}

static bool answer_added(struct api_call *call, struct error *error)
{
    (void)error;
    return api_reply_take(call, 201, json_pack("{ss}", "name", call->object));
}

static bool store(struct api_call *call, struct error *error)
{
    *error = *(struct error *)call->state;
    if (error->code != ERROR_NONE)
        return false;
    api_await(call, answer_added);
    camera_set_store(call->module, call->object, call->arguments, &call->wait.completion);
    return true;
}

static bool add_camera(struct api_call *call, struct error *error)
{
    call->object = text_duplicate(api_argument_required(call->arguments, "name", error));
    if (!call->object || !check_name(call, call->object, error) || !normalize(call->arguments, error))
        return false;
    call->state = memory_new(sizeof(struct error));
    api_offload(call, admit, store);
    return true;
}

static bool remove_camera(struct api_call *call, struct error *error)
{
    if (!exists(call, call->id))
        return refuse_unknown(call, error);
    if (!is_added(call, call->id))
        return error_set(error, ERROR_CONFLICT,
                         "the camera \"%s\" is in the configuration file; remove it there, and reload",
                         call->id);
    api_await(call, api_reply_nothing);
    camera_set_store(call->module, call->id, NULL, &call->wait.completion);
    return true;
}

/* There is no password_file: it would let a caller prove any file of the broker's to an address of their own.
 */
const struct api_route onvif_api_routes[] = {
    {"GET", API_PATH "/cameras", list_cameras, "", NULL, API_NO_SYNC},
    {"POST", API_PATH "/cameras", add_camera,
     "name url user password login_pause pin listen public_url tls forward fail_when_down mode "
     "rewrite_addresses lease auto_off drop_repeats patience",
     "add camera", 0},
    {"GET", API_PATH "/cameras/{id}", show_camera, "", NULL, 0},
    {"DELETE", API_PATH "/cameras/{id}", remove_camera, "", "remove camera", 0},
    {0},
};
