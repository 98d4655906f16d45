#include "onvif/camera_state.h"

#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "frontend/camera_property.h"
#include "onvif/camera_report.h"

#include <stdlib.h>
#include <string.h>

/* Each record of RECORD_CAMERA_PROPERTIES is that of camera_property_to_json(), with "epoch", "value",
 * "order" if it is keyed, "on_since" if it is detecting, and "implied". */

enum {
    MAX_PROPERTIES = 1000,
    MAX_KEYED = 100,
    MAX_PROPERTY_SIZE = 64 * 1024,
    MAX_KEY_SIZE = 2048
};

struct keyed {
    const char *key;
    json_int_t order;
};

static json_int_t number(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static void add_message(struct state_draft *draft, struct message *message)
{
    if (!message)
        return;
    draft->messages =
        memory_reserve(draft->messages, &draft->capacity, draft->count + 1, sizeof(struct message *));
    draft->messages[draft->count++] = message;
}

static json_t *stored_properties(const struct state_draft *draft)
{
    return broker_records(draft->camera->wiring->broker, draft->kind);
}

/* As it will be after the draft so far; NULL if there is none. The caller releases it. */
static json_t *find_record(const struct state_draft *draft, const char *key)
{
    json_t *drafted = json_object_get(draft->properties, key);
    if (drafted)
        return json_is_null(drafted) ? NULL : json_incref(drafted);
    char *text = broker_record(draft->camera->wiring->broker, draft->kind, key, NULL);
    json_t *record = text ? json_loads(text, 0, NULL) : NULL;
    free(text);
    return record;
}

static json_t *make_record(struct state_draft *draft, const struct message_parts *event,
                           const struct camera_property *property)
{
    json_t *record = camera_property_to_json(event);
    json_object_set_new(record, "epoch", json_integer(draft->epoch));
    json_object_set_new(record, "value", json_string(property->value));
    if (property->keyed)
        json_object_set_new(record, "order", json_integer(++draft->order));
    if (property->detecting)
        json_object_set_new(record, "on_since", json_integer(clock_wall(draft->camera->wiring->clock)));
    if (property->implied)
        json_object_set_new(record, "implied", json_true());
    return record;
}

/* Returns whether the event tells what is known already. One that alters a known value, as after a reboot, is
 * a change whatever the camera calls it, so that clears `restated`. */
static bool note_property(struct state_draft *draft, const struct message_parts *event,
                          struct camera_property *property)
{
    bool can_name = strlen(property->key) <= MAX_KEY_SIZE;
    bool can_keep = can_name && event->payload_size <= MAX_PROPERTY_SIZE;
    json_t *before = can_name ? find_record(draft, property->key) : NULL;
    bool alters = before && !text_equal(json_member_text(before, "value"), property->value);
    bool repeats = !property->deleted && before && number(before, "epoch") == draft->epoch && !alters;
    if (alters && (!property->deleted || number(before, "on_since")))
        property->restated = false;
    if (can_keep && !property->deleted) {
        json_object_set_new(draft->properties, property->key, make_record(draft, event, property));
        draft->grown = draft->grown || !before;
    } else if (before) {
        json_object_set_new(draft->properties, property->key, json_null());
    }
    draft->overflowed = draft->overflowed || (!can_keep && !property->deleted);
    json_decref(before);
    return repeats;
}

static int compare_ages(const void *left, const void *right)
{
    json_int_t first = ((const struct keyed *)left)->order;
    json_int_t second = ((const struct keyed *)right)->order;
    return (first > second) - (first < second);
}

/* 0 unless it is keyed. `entry` is a drafted record, or the text of a stored one. */
static json_int_t order_of(const json_t *entry)
{
    if (!json_is_string(entry))
        return number(entry, "order");
    const char *text = json_string_value(entry);
    json_t *record = strstr(text, "\"order\":") ? json_loads(text, 0, NULL) : NULL;
    json_int_t order = number(record, "order");
    json_decref(record);
    return order;
}

/* Cameras make a Key for each object that they track, and may never delete it. So the oldest keyed properties
 * give way, and only when there are none is a new property turned away. */
static void make_room(struct state_draft *draft)
{
    json_t *stored = stored_properties(draft);
    json_t *all = json_copy(stored);
    json_object_update(all, draft->properties);
    struct keyed *keyed = memory_array(json_object_size(all), sizeof *keyed);
    size_t keyed_count = 0;
    size_t total = 0;
    const char *key;
    json_t *entry;
    json_object_foreach (all, key, entry) {
        total += !json_is_null(entry);
        keyed[keyed_count] = (struct keyed){key, order_of(entry)};
        keyed_count += keyed[keyed_count].order != 0;
    }
    qsort(keyed, keyed_count, sizeof *keyed, compare_ages);
    for (size_t i = 0; i < keyed_count && (keyed_count - i > MAX_KEYED || total > MAX_PROPERTIES); i++) {
        json_object_set_new(draft->properties, keyed[i].key, json_null());
        total--;
    }
    void *next;
    json_object_foreach_safe(draft->properties, next, key, entry)
    {
        if (total > MAX_PROPERTIES && !json_is_null(entry) && !json_object_get(stored, key)) {
            json_object_del(draft->properties, key);
            draft->overflowed = true;
            total--;
        }
    }
    free(keyed);
    json_decref(all);
    json_decref(stored);
}

void state_draft_events(struct state_draft *draft, struct message *const *events, size_t count)
{
    const struct camera *camera = draft->camera;
    for (size_t i = 0; i < count; i++) {
        struct message_parts parts = events[i]->parts;
        struct camera_property property;
        bool is_dropped = false;
        if (camera_property_read(&property, &parts)) {
            if (!property.implied || camera->auto_off)
                is_dropped = note_property(draft, &parts, &property) && camera->drop_repeats;
            camera_property_fini(&property);
        }
        parts.producer = camera->producer;
        parts.headers = draft->headers;
        parts.header_count = property.restated ? 2 : 1;
        draft->repeats += is_dropped;
        if (!is_dropped)
            add_message(draft, message_new(&parts, NULL, NULL));
    }
    if (draft->grown)
        make_room(draft);
    draft->guarded = json_object_size(draft->properties) || draft->heard != draft->epoch;
    draft->heard = draft->epoch;
    draft->last_events = camera_report_note_events(camera, draft->messages, draft->count);
}

void state_draft_replay(struct state_draft *draft)
{
    draft->origin.header_count = 2;
    json_t *stored = stored_properties(draft);
    const char *key;
    json_t *text;
    json_object_foreach (stored, key, text) {
        json_t *record = json_loads(json_string_value(text), 0, NULL);
        if (number(record, "epoch") == draft->epoch && !json_object_get(record, "implied"))
            add_message(draft, camera_property_initialized(record, &draft->origin));
        json_decref(record);
    }
    json_decref(stored);
    draft->guarded = draft->count > 0;
}

void state_draft_doubt(struct state_draft *draft)
{
    draft->epoch++;
    draft->guarded = true;
}

static bool has_expired(struct state_draft *draft, const json_t *record, int64_t now)
{
    int64_t since = number(record, "on_since");
    int64_t due = since + draft->camera->auto_off;
    if (since && due > now && due < draft->next_expiry)
        draft->next_expiry = due;
    return since && due <= now;
}

/* It stays known, as off. */
static json_t *record_of_end(struct state_draft *draft, const json_t *before, const struct message *ended)
{
    struct camera_property property;
    if (!ended || !camera_property_read(&property, &ended->parts))
        return json_null();
    property.implied = json_object_get(before, "implied") != NULL;
    json_t *record = make_record(draft, &ended->parts, &property);
    json_object_set(record, "epoch", json_object_get(before, "epoch"));
    camera_property_fini(&property);
    return record;
}

void state_draft_endings(struct state_draft *draft, enum ending ending, bool singly, const char *unannounced)
{
    int64_t now = clock_wall(draft->camera->wiring->clock);
    bool expires = ending == ENDING_EXPIRED;
    json_t *stored = stored_properties(draft);
    const char *key;
    json_t *text;
    json_object_foreach (stored, key, text) {
        json_t *record = json_loads(json_string_value(text), 0, NULL);
        if (expires ? has_expired(draft, record, now) : number(record, "epoch") != draft->epoch) {
            struct message *ended =
                text_equal(key, unannounced)
                    ? NULL
                    : camera_property_ended(record, &draft->origin, expires ? "Changed" : "Deleted", now);
            add_message(draft, ended);
            json_object_set_new(draft->properties, key,
                                expires ? record_of_end(draft, record, ended) : json_null());
        }
        json_decref(record);
        if (singly && json_object_size(draft->properties))
            break;
    }
    json_decref(stored);
    draft->guarded = json_object_size(draft->properties) > 0;
}

/* The state record comes last, so whoever reads it first sees properties at least as new. */
void state_draft_seal(struct state_draft *draft, struct publication *publication)
{
    publication->messages = draft->messages;
    publication->count = draft->count;
    const char *key;
    json_t *record;
    draft->changes = memory_array(json_object_size(draft->properties) + 2, sizeof *draft->changes);
    if (draft->last_events)
        draft->changes[draft->change_count++] =
            (struct record_change){.kind = RECORD_CAMERA_EVENTS,
                                   .key = draft->camera->name,
                                   .value = json_dumps(draft->last_events, JSON_COMPACT)};
    json_object_foreach (draft->properties, key, record) {
        const char *value = json_is_null(record) ? NULL : json_dumps(record, JSON_COMPACT);
        draft->changes[draft->change_count++] =
            (struct record_change){.kind = draft->kind, .key = key, .value = value};
    }
    if (draft->guarded) {
        const char *state = text_format("{\"epoch\":%lld,\"heard\":%lld,\"order\":%lld}", draft->epoch,
                                        draft->heard, draft->order);
        draft->changes[draft->change_count++] =
            (struct record_change){RECORD_CAMERA_STATE, draft->camera->name, state, true, draft->version};
    }
    publication->changes = draft->changes;
    publication->change_count = draft->change_count;
}

void state_draft_init(struct state_draft *draft, const struct camera *camera)
{
    uint64_t version = 0;
    json_t *state = camera_record(camera, RECORD_CAMERA_STATE, &version);
    *draft = (struct state_draft){
        .next_expiry = TIME_NEVER,
        .properties = json_object(),
        .camera = camera,
        .origin = {.producer = camera->producer, .headers = draft->headers, .header_count = 1},
        .headers = {message_own_header(HEADER_CAMERA, camera->name),
                    message_own_header(HEADER_NO_CHANGE, "yes")},
        .kind = text_format(RECORD_CAMERA_PROPERTIES "%s", camera->name),
        .version = version,
        .epoch = number(state, "epoch"),
        .heard = number(state, "heard"),
        .order = number(state, "order"),
    };
    json_decref(state);
}

void state_draft_fini(struct state_draft *draft)
{
    for (size_t i = 0; i < draft->count; i++)
        message_unref(draft->messages[i]);
    for (size_t i = 0; i < draft->change_count; i++)
        free((char *)draft->changes[i].value);
    free(draft->messages);
    free(draft->changes);
    free(draft->kind);
    json_decref(draft->properties);
    json_decref(draft->last_events);
    *draft = (struct state_draft){0};
}

bool camera_state_has_heard(const struct camera *camera)
{
    json_t *state = camera_record(camera, RECORD_CAMERA_STATE, NULL);
    bool heard = number(state, "heard") == number(state, "epoch");
    json_decref(state);
    return heard;
}
