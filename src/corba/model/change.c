/* Building a change. change_commit.c carries it out. */
#include "corba/model/change.h"

#include "base/memory.h"
#include "base/random.h"
#include "base/text.h"
#include "corba/model/qos.h"

#include <inttypes.h>
#include <stdlib.h>

static void edit_free(void *pointer)
{
    struct corba_edit *edit = pointer;

    corba_object_unref(edit->before);
    json_decref(edit->after);
    free(edit);
}

void corba_change_clear(struct corba_change *change)
{
    map_fini(&change->edits, edit_free);
    json_decref(change->proxies);
    json_decref(change->types_before[0]);
    json_decref(change->types_before[1]);
    *change = (struct corba_change){.service = change->service};
}

static struct corba_edit *edit_of(struct corba_change *change, const char *key,
                                  const struct corba_object *before)
{
    struct corba_edit *edit = map_get_text(&change->edits, key);

    if (edit)
        return edit;
    edit = memory_new(sizeof *edit);
    edit->before = corba_object_ref(before);
    edit->after = before ? json_deep_copy(before->record) : json_object();
    map_put_text(&change->edits, key, edit);
    return edit;
}

json_t *corba_change_edit(struct corba_change *change, const struct corba_object *object)
{
    return edit_of(change, object->key, object)->after;
}

static void set_text(json_t *record, const char *name, const char *text)
{
    if (text)
        json_object_set_new(record, name, json_string(text));
}

/* With no `key`, one that cannot be guessed. The record holds its key, which is what the result borrows. */
static struct corba_made add(struct corba_change *change, const char *key, enum corba_kind kind,
                             int32_t number, const char *owner)
{
    char id[RANDOM_ID_SIZE];

    random_id(id);
    json_t *record = edit_of(change, key ? key : id, NULL)->after;
    set_text(record, "kind", corba_kind_names[kind]);
    set_text(record, "key", key ? key : id);
    set_text(record, "owner", owner);
    json_object_set_new(record, "number", json_integer(number));
    return (struct corba_made){json_member_text(record, "key"), record, number};
}

struct corba_made corba_change_add_factory(struct corba_change *change)
{
    return add(change, CORBA_FACTORY_KEY, CORBA_FACTORY, 0, NULL);
}

struct corba_made corba_change_add_channel(struct corba_change *change, const struct corba_object *factory,
                                           const char *name, const char *topic, const char *owner, bool typed)
{
    int32_t number = corba_record_next_number(corba_change_edit(change, factory));
    struct corba_made channel = add(change, name, CORBA_CHANNEL, number, owner);

    json_object_set_new(channel.record, "topic",
                        topic ? json_string(topic) : json_sprintf("corba/channel%" PRId32, number));
    json_object_set_new(channel.record, "configured", json_boolean(name));
    json_object_set_new(channel.record, "typed", json_boolean(typed));
    for (enum corba_kind kind = CORBA_CONSUMER_ADMIN; kind <= CORBA_SUPPLIER_ADMIN; kind++) {
        struct corba_made admin = add(change, NULL, kind, 0, owner);

        set_text(admin.record, "parent", channel.key);
        set_text(admin.record, "channel", channel.key);
        set_text(channel.record, corba_kind_names[kind], admin.key);
    }
    return channel;
}

static struct corba_made add_child(struct corba_change *change, const char *key, enum corba_kind kind,
                                   const struct corba_lineage *parents, const char *owner)
{
    int32_t number = corba_record_next_number(corba_change_edit(change, parents->channel));
    struct corba_made made = add(change, key, kind, number, owner);

    set_text(made.record, "parent", parents->admin ? parents->admin->key : parents->channel->key);
    set_text(made.record, "channel", parents->channel->key);
    if (kind != CORBA_FILTER && kind != CORBA_MAPPING_FILTER)
        json_object_set_new(made.record, "qos", corba_qos_inherited(parents, change->service->settings));
    if (kind == CORBA_CONSUMER_ADMIN || kind == CORBA_PROXY_SUPPLIER) {
        json_object_del(json_object_get(made.record, "qos"), corba_property_rules[CORBA_PRIORITY].name);
        json_object_del(json_object_get(made.record, "qos"), corba_property_rules[CORBA_TIMEOUT].name);
    }
    return made;
}

struct corba_made corba_change_add(struct corba_change *change, enum corba_kind kind,
                                   const struct corba_lineage *parents, const char *owner)
{
    return add_child(change, NULL, kind, parents, owner);
}

void corba_change_add_given(struct corba_change *change, enum corba_kind kind,
                            const struct corba_lineage *parents, const json_t *given)
{
    json_object_update_new(add_child(change, json_member_text(given, "key"), kind, parents, NULL).record,
                           json_deep_copy(given));
}

static void remove_alone(struct corba_change *change, const struct corba_object *object)
{
    struct corba_edit *edit = edit_of(change, object->key, object);

    json_decref(edit->after);
    edit->after = NULL;
}

static bool is_under(const struct corba_object *object, const void *key)
{
    return text_equal(object->parent, key) || text_equal(object->channel, key);
}

void corba_change_remove(struct corba_change *change, const struct corba_object *object)
{
    struct corba_directory *directory = change->service->directory;

    remove_alone(change, object);
    if (object->kind != CORBA_CHANNEL && !corba_is_admin(object))
        return;
    /* The channel is read first: a proxy that is made after that has changed it. */
    struct corba_object *channel = corba_directory_find(directory, object->channel);
    struct corba_objects below = corba_directory_select(directory, is_under, object->key);
    if (channel)
        edit_of(change, channel->key, channel);
    for (size_t i = 0; i < below.count; i++)
        remove_alone(change, below.items[i]);
    corba_objects_fini(&below);
    corba_object_unref(channel);
}

struct errand {
    struct corba_change change;
    struct completion committed;
    struct completion *completion;
    corba_builder *build;
    json_t *given;
    char *key;
    unsigned conflicts;
};

static void attempt(struct errand *errand)
{
    struct corba_object *object = corba_directory_find(errand->change.service->directory, errand->key);

    if (object)
        errand->build(&errand->change, object, errand->given);
    corba_change_commit(&errand->change, &errand->committed);
    corba_object_unref(object);
}

static void on_committed(struct completion *completion)
{
    struct errand *errand = CONTAINER_OF(completion, struct errand, committed);

    corba_change_clear(&errand->change);
    if (completion->error.code == ERROR_CONFLICT && ++errand->conflicts < CORBA_MOST_CONFLICTS) {
        attempt(errand);
        return;
    }
    completion_post(errand->completion, &completion->error);
    atomic_fetch_sub(errand->change.service->busy, 1);
    json_decref(errand->given);
    free(errand->key);
    free(errand);
}

void corba_change_object_take(const struct corba_service *service, struct loop *loop, const char *key,
                              corba_builder *build, json_t *given, struct completion *completion)
{
    struct errand *errand = memory_new(sizeof *errand);

    *errand = (struct errand){.change.service = service,
                              .committed = {.loop = loop, .done = on_committed},
                              .completion = completion,
                              .build = build,
                              .given = given,
                              .key = text_duplicate(key)};
    atomic_fetch_add(service->busy, 1);
    attempt(errand);
}

void corba_build_removal(struct corba_change *change, const struct corba_object *object, const json_t *given)
{
    (void)given;
    corba_change_remove(change, object);
}

void corba_build_silent_removal(struct corba_change *change, const struct corba_object *object,
                                const json_t *given)
{
    corba_build_removal(change, object, given);
    change->leaving = object->key;
}
