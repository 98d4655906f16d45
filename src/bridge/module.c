/* A bridge is added as two records in one commit: its own, which bridge_set.c observes, and its declarations.
 * The call then makes the subscriptions, so that they get all that is published after its answer. If it does
 * not get that far, the daemon makes them (frontend/declared.h). Removing goes the same way. */
#include "bridge/module.h"

#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "bridge/added.h"
#include "bridge/bridge_set.h"
#include "frontend/api_arguments.h"
#include "frontend/api_values.h"

#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_VALUE = 4096,
    MOST_ADDED = 256
};

static const char *const protocol_names[] = {"amqp", "mqtt", NULL};

struct offers {
    const struct bridge_protocol *protocols[COUNT_OF(protocol_names)]; /* NULL if it was built without */
};

struct change {
    struct api_call *call;
    const struct bridge_protocol *protocol;
    char *title;
    json_t *record;       /* NULL for a removal */
    json_t *declarations; /* {"name": record} */
    void *cursor;         /* in those */
    struct completion step;
    struct error refusal;
};

static json_t *list(struct broker *broker)
{
    json_t *bridges = json_array();

    for (const char *const *protocol = protocol_names; *protocol; protocol++) {
        json_t *statuses = api_value_statuses(broker, *protocol);

        json_array_extend(bridges, statuses);
        json_decref(statuses);
    }
    return bridges;
}

static bool list_bridges(struct api_call *call, struct error *error)
{
    (void)error;
    return api_reply_take(call, 200, json_pack("{so}", "bridges", list(call->broker)));
}

/* Of any protocol, unless `protocol` names one. */
static bool is_configured(struct broker *broker, const char *name, const char *protocol)
{
    json_t *bridges = list(broker);
    bool found = false;

    for (size_t i = 0; !found && i < json_array_size(bridges); i++) {
        const json_t *bridge = json_array_get(bridges, i);

        found = text_equal(json_member_text(bridge, "name"), name) &&
                (!protocol || text_equal(json_member_text(bridge, "protocol"), protocol)) &&
                json_is_true(json_object_get(bridge, "configured"));
    }
    json_decref(bridges);
    return found;
}

static void clean_change(struct api_call *call)
{
    struct change *change = call->state;

    json_decref(change->declarations);
    json_decref(change->record);
    free(change->title);
}

static struct change *change_new(struct api_call *call)
{
    struct change *change = call->state = memory_new(sizeof *change);

    call->cleanup = clean_change;
    change->call = call;
    return change;
}

static void store(struct change *change, api_step *next)
{
    struct api_call *call = change->call;
    char *record = change->record ? json_dumps(change->record, JSON_COMPACT) : NULL;
    char *declarations = change->record ? json_dumps(change->declarations, JSON_COMPACT) : NULL;
    const struct record_change changes[] = {
        {.kind = RECORD_BRIDGE, .key = call->object, .value = record, .checked = record != NULL},
        {.kind = RECORD_ADDED_DECLARATIONS, .key = change->title, .value = declarations},
    };

    api_await(call, next);
    broker_change_records(call->broker, changes, COUNT_OF(changes), &call->wait.completion);
    free(declarations);
    free(record);
}

static api_step begin_subscriptions;

static void conclude(struct change *change)
{
    struct api_call *call = change->call;

    if (change->refusal.code == ERROR_NONE && change->record) {
        api_reply_take(call, 201, json_pack("{ss}", "name", call->object));
    } else if (change->refusal.code == ERROR_NONE) {
        api_reply_nothing(call, NULL);
    } else if (change->record) {
        json_decref(change->record);
        change->record = NULL;
        store(change, begin_subscriptions);
    } else {
        struct error refusal = change->refusal;

        api_refuse(call, &refusal);
    }
}

/* A conflict means that the daemon came first; and it tries again what the store cannot take now. */
static void next_subscription(struct completion *step)
{
    struct change *change = CONTAINER_OF(step, struct change, step);
    void *entry = change->cursor;

    if (change->record && completion_failed(step) && step->error.code != ERROR_CONFLICT &&
        step->error.code != ERROR_UNAVAILABLE)
        change->refusal = step->error;
    if (!entry) {
        conclude(change);
        return;
    }
    change->cursor = json_object_iter_next(change->declarations, entry);
    if (change->record)
        broker_declare(change->call->broker, json_object_iter_key(entry), json_object_iter_value(entry),
                       step);
    else
        broker_undeclare(change->call->broker, json_object_iter_key(entry), step);
}

static bool begin_subscriptions(struct api_call *call, struct error *error)
{
    struct change *change = call->state;

    (void)error;
    change->cursor = json_object_iter(change->declarations);
    change->step = (struct completion){.loop = call->request->loop, .done = next_subscription};
    next_subscription(&change->step);
    return true;
}

static bool declare(struct change *change, struct error *error)
{
    struct namespaces *prefixes = namespaces_from_json(json_object_get(change->record, "namespaces"), error);
    struct section *section = added_bridge_section(change->call->object, change->record, error);
    struct declarations *declarations =
        declarations_new_added(change->call->broker, change->call->wiring->settings, prefixes);
    bool sound = bridge_set_declare_section(change->protocol, section, declarations, error);

    change->declarations = json_incref(declarations_records(declarations));
    declarations_free(declarations);
    section_free(section);
    namespaces_unref(prefixes);
    return sound;
}

/* On the pool, since it may read certificates. */
static void admit(struct api_call *call)
{
    struct change *change = call->state;
    struct error error;
    struct bridge_definition *definition =
        added_bridge_definition(change->protocol, call->object, change->record, &error);

    if (!definition ||
        !(egress_check_url(call->wiring->egress, definition->url, &error) || error_prefix(&error, "url: ")) ||
        !declare(change, &error))
        error_set(&change->refusal, ERROR_INVALID, "%s", error.text);
    bridge_definition_free(definition);
}

static bool store_admitted(struct api_call *call, struct error *error)
{
    struct change *change = call->state;

    *error = change->refusal;
    if (error->code != ERROR_NONE)
        return false;
    store(change, begin_subscriptions);
    return true;
}

/* Fills `keys`, and `texts` with all that may use a prefix. */
static bool read_keys(json_t *arguments, json_t *keys, struct buffer *texts, struct error *error)
{
    const char *key;
    json_t *value;

    json_object_foreach (arguments, key, value) {
        if (json_string_length(value) > LONGEST_VALUE)
            return error_set(error, ERROR_INVALID, "%s is longer than %d bytes", key, LONGEST_VALUE);
        if (json_is_null(value) || text_equal(json_string_value(value), "") || text_equal(key, "name") ||
            text_equal(key, "protocol") || text_equal(key, "password") || text_equal(key, "namespaces"))
            continue;
        json_object_set_new(keys, key,
                            json_is_boolean(value) ? json_string(json_is_true(value) ? "yes" : "no")
                                                   : json_incref(value));
        buffer_printf(texts, "%s\n", json_is_string(value) ? json_string_value(value) : "");
    }
    return true;
}

static bool read_record(struct change *change, struct error *error)
{
    struct api_call *call = change->call;
    struct namespaces *prefixes = api_value_read_prefixes(call, error);
    struct buffer texts = {0};
    const char *password = NULL;

    change->record = json_pack("{ss s{}}", "protocol", change->protocol->name, "keys");
    bool sound = prefixes && api_argument_text(call->arguments, "password", &password, error) &&
                 read_keys(call->arguments, json_object_get(change->record, "keys"), &texts, error);
    if (sound) {
        struct namespaces *used = namespaces_used_by(prefixes, buffer_text(&texts));

        json_object_update_new(change->record, json_pack("{ss* so}", "password", password, "namespaces",
                                                         namespaces_to_json(used)));
        namespaces_unref(used);
    }
    buffer_fini(&texts);
    namespaces_unref(prefixes);
    return sound;
}

static bool check_room(const struct api_call *call, struct error *error)
{
    json_t *added = broker_records(call->broker, RECORD_BRIDGE);
    bool is_taken = json_object_get(added, call->object) || is_configured(call->broker, call->object, NULL);
    size_t count = json_object_size(added);

    json_decref(added);
    if (is_taken)
        return error_set(error, ERROR_CONFLICT, "there is a bridge \"%.100s\" already; remove it first",
                         call->object);
    return count < MOST_ADDED || error_set(error, ERROR_QUOTA, "at most %d bridges can be added", MOST_ADDED);
}

static bool add_bridge(struct api_call *call, struct error *error)
{
    const struct offers *offers = call->module;
    struct change *change = change_new(call);
    size_t choice = 0;

    call->object = text_duplicate(api_argument_required(call->arguments, "name", error));
    if (!call->object || !api_argument_required(call->arguments, "protocol", error) ||
        !api_argument_choice(call->arguments, "protocol", protocol_names, &choice, error))
        return false;
    change->protocol = offers->protocols[choice];
    if (!change->protocol)
        return error_set(error, ERROR_UNSUPPORTED, "this wsnd was built without --with-%s",
                         protocol_names[choice]);
    if (!check_room(call, error) || !read_record(change, error))
        return false;
    change->title = text_format("%s %s", change->protocol->name, call->object);
    api_offload(call, admit, store_admitted);
    return true;
}

static bool remove_bridge(struct api_call *call, struct error *error)
{
    json_t *added = added_bridges(call->broker, NULL);
    const char *protocol = json_member_text(json_object_get(added, call->id), "protocol");
    bool is_in_file = is_configured(call->broker, call->id, protocol);
    struct change *change = change_new(call);

    change->title = protocol ? text_format("%s %s", protocol, call->id) : NULL;
    json_decref(added);
    if (!change->title && is_in_file)
        return error_set(error, ERROR_CONFLICT,
                         "the bridge \"%s\" is in the configuration file; remove it there, and reload",
                         call->id);
    if (!change->title)
        return error_set(error, ERROR_NOT_FOUND, "there is no bridge called \"%.100s\"", call->id);

    /* A section of the same name has taken its place, and its subscriptions with it. */
    char *text =
        is_in_file ? NULL : broker_record(call->broker, RECORD_ADDED_DECLARATIONS, change->title, NULL);
    change->declarations = text ? json_loads(text, 0, NULL) : NULL;
    free(text);
    call->object = text_duplicate(call->id);
    store(change, begin_subscriptions);
    return true;
}

void bridge_module_offer(const struct module_wiring *wiring, const struct bridge_protocol *protocol)
{
    struct offers *offers = module_state(wiring, &bridge_module);

    for (size_t i = 0; protocol_names[i]; i++)
        if (text_equal(protocol_names[i], protocol->name))
            offers->protocols[i] = protocol;
}

static void *create(const struct module_wiring *wiring, struct error *error)
{
    (void)wiring, (void)error;
    return memory_new(sizeof(struct offers));
}

/* There is no password_file: it would let a caller send any file of the broker's to an address of their own.
 */
static const struct api_route routes[] = {
    {"GET", API_PATH "/bridges", list_bridges, "", NULL, 0},
    {"POST", API_PATH "/bridges", add_bridge,
     "name protocol url user password ca certificate key send where policy receive into client_id version "
     "prefix "
     "format retain cameras home_assistant discovery_prefix keep_alive address accept jms_selector "
     "namespaces",
     "add bridge", 0},
    {"DELETE", API_PATH "/bridges/{id}", remove_bridge, "", "remove bridge", 0},
    {0},
};

const struct module bridge_module = {.create = create, .destroy = free, .routes = routes};
