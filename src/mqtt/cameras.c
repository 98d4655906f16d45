/* What the MQTT broker retains for a camera has to be removed with the camera, perhaps after a restart or by
 * another node. So each camera has a stored ledger of those topics: {"layout": the prefixes that they were
 * made with, "states": {topic: whether it has a Key}, "entities": {discovery topic: entity}}.
 *
 * Twice a second the cameras are compared with what was said of them, and what differs becomes due. A new
 * connection assumes that the MQTT broker has kept nothing. It restates the stored properties too, but only
 * after the queue has run dry, and not those that the queue has mentioned: a stored value must not come
 * between older ones. */
#include "mqtt/cameras.h"

#include "base/json.h"
#include "base/list.h"
#include "base/map.h"
#include "base/text.h"
#include "core/handler.h"
#include "core/records.h"
#include "frontend/camera_property.h"
#include "frontend/camera_view.h"
#include "mqtt/home_assistant.h"

#include <stdlib.h>
#include <string.h>

#define RECORD_MQTT_CAMERAS "mqtt_camera:" /* and the bridge's name; by the camera's */

enum {
    REVIEW_INTERVAL = 500,
    MOST_BUSY_REVIEWS = 20, /* after which the properties are restated all the same */
    MOST_EXTRA_LOOKS = 2,   /* at the list of cameras, between two reviews */
    MOST_STATES = 2000,
    MOST_KEYED = 100,
    MOST_ENTITIES = 250,
    MOST_ORDERS = 500,
    SUBSCRIBING_TIME =
        1000, /* that Home Assistant gets between an entity's announcement and its first event */
    MOST_HELD = 1000
};

enum {
    DUE_WITHDRAWAL = 1,
    DUE_STATUS = 2,
    DUE_ENTITIES = 4,
    DUE_STATES = 8
};

struct camera {
    char *name;
    json_t *ledger; /* NULL while nothing is retained */
    bool unsaved;
    bool listed; /* it exists, and the section names it */
    bool online;
    bool restated;
    unsigned due;
    struct list due_link;
    json_t *device;    /* as it was announced */
    json_t *mentioned; /* until it is restated: the state topics that were sent, as keys */
    json_t *orders;    /* topics' keys to camera_view_item_order() */
};

/* An event for Home Assistant that waits for it to subscribe. */
struct held_event {
    struct list link;
    int64_t due;
    char *topic;
    char *payload;
};

struct mqtt_cameras {
    struct bridge *bridge;
    struct broker *broker;
    const struct mqtt_options *options;
    struct mqtt_sender *sender;
    char *kind;
    char *layout;
    struct map by_name;
    struct list due;
    struct timer review;
    bool busy; /* an event was sent since the last review */
    unsigned busy_reviews;
    unsigned extra_looks;
    struct list held;
    size_t held_count;
};

static void make_due(struct mqtt_cameras *cameras, struct camera *camera, unsigned due)
{
    if (!camera->due)
        list_append(&cameras->due, &camera->due_link);
    camera->due |= due;
    bridge_wake(cameras->bridge);
}

static struct camera *find_camera(struct mqtt_cameras *cameras, const char *name)
{
    struct camera *camera = map_get_text(&cameras->by_name, name);

    if (!camera) {
        camera = memory_new(sizeof *camera);
        camera->name = text_duplicate(name);
        camera->mentioned = json_object();
        camera->orders = json_object();
        list_init(&camera->due_link);
        map_put_text(&cameras->by_name, name, camera);
    }
    return camera;
}

static void free_camera(void *item)
{
    struct camera *camera = item;

    list_remove(&camera->due_link);
    json_decref(camera->ledger);
    json_decref(camera->device);
    json_decref(camera->mentioned);
    json_decref(camera->orders);
    free(camera->name);
    free(camera);
}

static void save(const struct mqtt_cameras *cameras, struct camera *camera)
{
    char *text = camera->unsaved && camera->ledger ? json_dumps(camera->ledger, JSON_COMPACT) : NULL;
    const struct record_change change = {.kind = cameras->kind, .key = camera->name, .value = text};

    if (camera->unsaved)
        broker_change_records(cameras->broker, &change, 1, NULL);
    camera->unsaved = false;
    free(text);
}

static void withdraw(struct mqtt_cameras *cameras, struct camera *camera)
{
    static const char *const parts[] = {"entities", "states"};
    const char *topic;
    json_t *value;

    for (size_t i = 0; i < COUNT_OF(parts); i++)
        json_object_foreach (json_object_get(camera->ledger, parts[i]), topic, value)
            mqtt_sender_notify(cameras->sender, topic, "", true);
    json_decref(camera->ledger);
    camera->ledger = NULL;
    camera->unsaved = true;
}

/* What was retained under other prefixes goes first. */
static json_t *ledger_part(struct mqtt_cameras *cameras, struct camera *camera, const char *part)
{
    if (camera->ledger && !text_equal(json_member_text(camera->ledger, "layout"), cameras->layout))
        withdraw(cameras, camera);
    if (!camera->ledger)
        camera->ledger = json_pack("{ss s{} s{}}", "layout", cameras->layout, "states", "entities");
    return json_object_get(camera->ledger, part);
}

/* Cameras make a Key for each object that they track, and may never delete it. */
static void forget_oldest_keyed(struct mqtt_cameras *cameras, json_t *states)
{
    const char *oldest = NULL;
    size_t count = 0;
    const char *topic;
    json_t *keyed;

    json_object_foreach (states, topic, keyed)
        if (json_is_true(keyed) && !count++)
            oldest = topic;
    if (count <= MOST_KEYED)
        return;
    mqtt_sender_notify(cameras->sender, oldest, "", true);
    json_object_del(states, oldest);
}

/* Returns whether there is room to retain it. */
static bool note_state(struct mqtt_cameras *cameras, struct camera *camera, const char *topic, bool keyed)
{
    json_t *states = ledger_part(cameras, camera, "states");

    if (json_object_get(states, topic))
        return true;
    if (json_object_size(states) >= MOST_STATES)
        return false;
    json_object_set_new(states, topic, json_boolean(keyed));
    camera->unsaved = true;
    if (keyed)
        forget_oldest_keyed(cameras, states);
    return true;
}

static void announce(struct mqtt_cameras *cameras, const struct camera *camera, const char *topic,
                     const json_t *entity)
{
    char *config = home_assistant_config(cameras->options, camera->name, entity, camera->device);

    mqtt_sender_notify(cameras->sender, topic, config, true);
    free(config);
}

static bool has_name(json_t *entities, const json_t *name)
{
    const char *topic;
    json_t *entity;

    json_object_foreach (entities, topic, entity)
        if (json_equal(json_object_get(entity, "name"), name))
            return true;
    return false;
}

/* Returns whether it is new. */
static bool note_entity(struct mqtt_cameras *cameras, struct camera *camera, json_t *entity)
{
    json_t *entities = ledger_part(cameras, camera, "entities");
    char *topic = home_assistant_config_topic(cameras->options, entity);
    bool is_new = !json_object_get(entities, topic) && json_object_size(entities) < MOST_ENTITIES;

    if (is_new) {
        json_t *name = json_incref(json_object_get(entity, "name"));

        for (int number = 2; has_name(entities, json_object_get(entity, "name")); number++)
            json_object_set_new(entity, "name", json_sprintf("%s %d", json_string_value(name), number));
        json_decref(name);
        json_object_set(entities, topic, entity);
        camera->unsaved = true;
        announce(cameras, camera, topic, entity);
    }
    free(topic);
    return is_new;
}

static void release_events(struct mqtt_cameras *cameras, int64_t now)
{
    LIST_EACH (link, &cameras->held) {
        struct held_event *event = CONTAINER_OF(link, struct held_event, link);

        if (event->due > now && cameras->held_count <= MOST_HELD)
            return;
        if (cameras->sender)
            mqtt_sender_notify(cameras->sender, event->topic, event->payload, false);
        list_remove(link);
        cameras->held_count--;
        free(event->topic);
        free(event->payload);
        free(event);
    }
}

/* Home Assistant ignores a retained event, so one that came right after its entity would be missed. */
static void fire(struct mqtt_cameras *cameras, const json_t *entity, const struct message *message,
                 bool is_new)
{
    struct held_event *event = memory_new(sizeof *event);
    int64_t now = clock_steady(bridge_wiring(cameras->bridge)->clock);

    event->due = now + (is_new ? SUBSCRIBING_TIME : 0);
    event->topic = text_duplicate(json_member_text(entity, "state_topic"));
    event->payload = home_assistant_event(message);
    list_append(&cameras->held, &event->link);
    cameras->held_count++;
    release_events(cameras, now);
}

static char *topic_of(struct mqtt_cameras *cameras, struct camera *camera,
                      const struct mqtt_camera_event *event, const struct message_parts *parts)
{
    json_t *order = parts->topic ? json_object_get(camera->orders, parts->topic) : NULL;
    struct buffer rest = {0};

    if (!order && parts->topic && json_object_size(camera->orders) < MOST_ORDERS &&
        json_object_size(event->source) + json_object_size(event->key) > 1) {
        order = camera_view_item_order(cameras->broker, camera->name, parts->topic);
        json_object_set_new(camera->orders, parts->topic, order);
    }
    mqtt_camera_event_write_topic(&rest, event, parts, order);
    char *topic = mqtt_options_camera_topic(cameras->options, camera->name, rest.data);
    buffer_fini(&rest);
    return topic;
}

static void tell_home_assistant(struct mqtt_cameras *cameras, struct camera *camera,
                                struct mqtt_camera_event *event, const struct message *message,
                                const char *onvif_topic)
{
    char *without_key = NULL;

    if (!event->is_state && json_object_size(event->key)) {
        json_object_clear(event->key);
        onvif_topic = without_key = topic_of(cameras, camera, event, &message->parts);
    }
    json_t *entities =
        home_assistant_entities(cameras->options, camera->name, event, message->parts.topic, onvif_topic);
    for (size_t i = 0; i < json_array_size(entities); i++) {
        bool is_new = note_entity(cameras, camera, json_array_get(entities, i));

        if (!event->is_state && !event->restated)
            fire(cameras, json_array_get(entities, i), message, is_new);
    }
    json_decref(entities);
    free(without_key);
}

/* A departure without a ticket is a stored property. */
static void send_event(struct mqtt_cameras *cameras, struct camera *camera,
                       const struct bridge_departure *departure)
{
    const struct message *message = departure->message;
    struct mqtt_camera_event event;

    mqtt_camera_event_read(&event, &message->parts);
    char *topic = topic_of(cameras, camera, &event, &message->parts);
    if (departure->ticket || !json_object_get(camera->mentioned, topic)) {
        bool retain = event.is_state && !event.deleted &&
                      note_state(cameras, camera, topic, json_object_size(event.key));

        if (event.is_state && departure->ticket && !camera->restated &&
            json_object_size(camera->mentioned) < MOST_STATES)
            json_object_set_new(camera->mentioned, topic, json_true());
        if (cameras->options->discovery_prefix && message->parts.topic)
            tell_home_assistant(cameras, camera, &event, message, topic);
        if (event.deleted) {
            camera->unsaved |= json_object_del(ledger_part(cameras, camera, "states"), topic) == 0;
            mqtt_sender_send_removal(cameras->sender, departure, topic);
        } else {
            mqtt_sender_send(cameras->sender, departure, topic, true, retain);
        }
    }
    mqtt_camera_event_fini(&event);
    free(topic);
}

static void restate(struct mqtt_cameras *cameras, struct camera *camera)
{
    json_t *properties = camera_view_properties(cameras->broker, camera->name);

    for (size_t i = 0; i < json_array_size(properties); i++) {
        struct message *message =
            camera_property_initialized(json_array_get(properties, i), &(struct message_parts){0});

        if (message && !broker_has_handler_in_front(cameras->broker, message->parts.topic))
            send_event(
                cameras, camera,
                &(struct bridge_departure){.message = message, .path = broker_identity(cameras->broker)});
        message_unref(message);
    }
    camera->restated = true;
    json_object_clear(camera->mentioned);
    json_decref(properties);
}

static void announce_all(struct mqtt_cameras *cameras, struct camera *camera)
{
    json_t *connection = home_assistant_connection(cameras->options, camera->name);
    const char *topic;
    json_t *entity;

    json_object_foreach (ledger_part(cameras, camera, "entities"), topic, entity)
        announce(cameras, camera, topic, entity);
    note_entity(cameras, camera, connection);
    json_decref(connection);
}

static void send_status(struct mqtt_cameras *cameras, struct camera *camera)
{
    char *topic = mqtt_options_camera_topic(cameras->options, camera->name, "status");

    note_state(cameras, camera, topic, false);
    mqtt_sender_notify(cameras->sender, topic, camera->online ? MQTT_ONLINE : MQTT_OFFLINE, true);
    free(topic);
}

static void do_what_is_due(struct mqtt_cameras *cameras, struct camera *camera)
{
    unsigned due = camera->listed ? camera->due & ~(unsigned)DUE_WITHDRAWAL : camera->due & DUE_WITHDRAWAL;

    camera->due = 0;
    list_remove(&camera->due_link);
    if (due & DUE_WITHDRAWAL)
        withdraw(cameras, camera);
    if (due & DUE_STATUS)
        send_status(cameras, camera);
    if ((due & DUE_ENTITIES) && cameras->options->discovery_prefix)
        announce_all(cameras, camera);
    if (due & DUE_STATES)
        restate(cameras, camera);
}

void mqtt_cameras_serve(struct mqtt_cameras *cameras)
{
    while (!list_empty(&cameras->due) && mqtt_sender_has_room(cameras->sender))
        do_what_is_due(cameras, CONTAINER_OF(cameras->due.next, struct camera, due_link));
}

static void note_listed(struct mqtt_cameras *cameras, struct camera *camera, bool online)
{
    if (camera->listed && camera->online == online)
        return;
    json_t *device = camera_view_device(cameras->broker, camera->name);
    bool is_same = camera->listed && (device == camera->device || json_equal(device, camera->device));

    json_decref(camera->device);
    camera->device = device;
    camera->listed = true;
    camera->online = online;
    json_object_clear(camera->orders);
    make_due(cameras, camera, DUE_STATUS | (is_same ? 0 : DUE_ENTITIES));
}

static void compare_with_list(struct mqtt_cameras *cameras)
{
    const json_t *wanted = cameras->options->cameras;
    json_t *list = json_array_size(wanted) ? camera_view_list(cameras->broker) : NULL;
    const char *name;
    json_t *online;

    json_object_foreach (list, name, online)
        if (mqtt_list_has(wanted, "*") || mqtt_list_has(wanted, name))
            note_listed(cameras, find_camera(cameras, name), json_is_true(online));
    MAP_EACH (each, &cameras->by_name) {
        struct camera *camera = each->value;

        camera->listed = camera->listed && json_object_get(list, camera->name);
        if (!camera->listed && camera->ledger)
            make_due(cameras, camera, DUE_WITHDRAWAL);
    }
    json_decref(list);
}

/* An event can come before a review has seen that its camera is up, and should not find it "offline". */
void mqtt_cameras_send(struct mqtt_cameras *cameras, const struct bridge_departure *departure)
{
    struct camera *camera = find_camera(cameras, message_own_text(&departure->message->parts, HEADER_CAMERA));

    if (!camera->online && cameras->extra_looks < MOST_EXTRA_LOOKS) {
        cameras->extra_looks++;
        compare_with_list(cameras);
    }
    if (camera->due & (DUE_STATUS | DUE_ENTITIES))
        do_what_is_due(cameras, camera);
    cameras->busy = true;
    send_event(cameras, camera, departure);
}

/* A withdrawn camera keeps its stored ledger until the MQTT broker has answered for the removals. */
static void on_review(struct timer *timer)
{
    struct mqtt_cameras *cameras = CONTAINER_OF(timer, struct mqtt_cameras, review);
    bool is_quiet = !cameras->busy || ++cameras->busy_reviews > MOST_BUSY_REVIEWS;

    MAP_EACH (each, &cameras->by_name) {
        struct camera *camera = each->value;

        if (camera->listed || !mqtt_sender_has_notices(cameras->sender))
            save(cameras, camera);
        if (camera->listed && !camera->restated && is_quiet)
            make_due(cameras, camera, DUE_STATES);
        if (!camera->listed && !camera->ledger && !camera->unsaved)
            free_camera(map_remove_text(&cameras->by_name, each->key));
    }
    cameras->busy = false;
    cameras->extra_looks = 0;
    compare_with_list(cameras);
    release_events(cameras, clock_steady(bridge_wiring(cameras->bridge)->clock));
    if (cameras->by_name.count || json_array_size(cameras->options->cameras))
        timer_start(bridge_loop(cameras->bridge), timer, REVIEW_INTERVAL);
}

void mqtt_cameras_announce(struct mqtt_cameras *cameras)
{
    MAP_EACH (each, &cameras->by_name)
        make_due(cameras, each->value, DUE_STATUS | DUE_ENTITIES);
}

void mqtt_cameras_withdraw(struct mqtt_cameras *cameras)
{
    MAP_EACH (each, &cameras->by_name) {
        withdraw(cameras, each->value);
        save(cameras, each->value);
    }
}

struct mqtt_cameras *mqtt_cameras_new(struct bridge *bridge, struct mqtt_sender *sender)
{
    struct mqtt_cameras *cameras = memory_new(sizeof *cameras);
    const struct mqtt_options *options = mqtt_options_of(bridge);
    const char *name;
    json_t *text;

    cameras->bridge = bridge;
    cameras->broker = bridge_wiring(bridge)->broker;
    cameras->options = options;
    cameras->sender = sender;
    cameras->kind = text_format(RECORD_MQTT_CAMERAS "%s", bridge_definition(bridge)->name);
    cameras->layout =
        text_format("%s#%s", options->prefix, options->discovery_prefix ? options->discovery_prefix : "");
    cameras->review.fire = on_review;
    list_init(&cameras->due);
    list_init(&cameras->held);

    json_t *ledgers = broker_records(cameras->broker, cameras->kind);
    json_object_foreach (ledgers, name, text)
        find_camera(cameras, name)->ledger = json_loads(json_string_value(text), 0, NULL);
    json_decref(ledgers);
    compare_with_list(cameras);
    timer_start(bridge_loop(bridge), &cameras->review, REVIEW_INTERVAL);
    return cameras;
}

void mqtt_cameras_free(struct mqtt_cameras *cameras)
{
    if (!cameras)
        return;
    MAP_EACH (each, &cameras->by_name)
        if (((struct camera *)each->value)->listed)
            save(cameras, each->value);
    cameras->sender = NULL;
    release_events(cameras, TIME_NEVER);
    timer_stop(bridge_loop(cameras->bridge), &cameras->review);
    map_fini(&cameras->by_name, free_camera);
    free(cameras->layout);
    free(cameras->kind);
    free(cameras);
}
