/* A resource from the text of its record, and that record again from the resource. A start reads a million of
 * them, so the text is read in place. */
#include "core/resource.h"

#include "base/log.h"
#include "base/memory.h"
#include "base/text.h"
#include "core/catalog/compiled_filter.h"
#include "core/catalog/intern.h"
#include "core/catalog/record_packing.h"
#include "core/catalog/resource_state.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_DEPTH = 2048 /* as jansson's */
};

/* The first four are strings. */
enum member {
    OWNER,
    CONSUMER,
    SINK,
    PULL_POINT,
    FILTER,
    POLICY,
    DEFAULTS,
    FORM,
    QUEUE,
    CREATED,
    EXPIRES,
    SINGLE,
    PAUSED,
    PAUSED_AT,
    SUSPENDED,
    ENDED,
    LOCAL,
    ONE_COPY,
    ENDS_QUIETLY,
    IDLE_TIMEOUT,
    SAMPLING,
    FILTER_SINCE,
    FORMER_FILTERS,
    REPLAY,
    HANDLER,
    MEMBER_COUNT
};

static const char *const member_names[MEMBER_COUNT] = {
    [OWNER] = "owner",
    [CONSUMER] = "consumer",
    [SINK] = "sink",
    [PULL_POINT] = "pull_point",
    [FILTER] = "filter",
    [POLICY] = "policy",
    [DEFAULTS] = "defaults",
    [FORM] = "form",
    [QUEUE] = "queue",
    [CREATED] = "created",
    [EXPIRES] = "expires",
    [SINGLE] = "single",
    [PAUSED] = "paused",
    [PAUSED_AT] = "paused_at",
    [SUSPENDED] = "suspended",
    [ENDED] = "ended",
    [LOCAL] = "local",
    [ONE_COPY] = "one_copy",
    [ENDS_QUIETLY] = "ends_quietly",
    [IDLE_TIMEOUT] = "idle_timeout",
    [SAMPLING] = "sampling",
    [FILTER_SINCE] = "filter_since",
    [FORMER_FILTERS] = "former_filters",
    [REPLAY] = "replay",
    [HANDLER] = "handler",
};

/* The fields whose values the packed record leaves out. */
struct known_fields {
    struct known_values values;
    struct buffer consumer;
    char numbers[RECORD_KNOWN_VALUES - 1][TEXT_NUMBER_SIZE];
};

static void known_fields_init(struct known_fields *known, const struct resource *resource)
{
    const uint64_t numbers[] = {resource->queue, (uint64_t)resource->created, (uint64_t)resource->expires};

    known->consumer = (struct buffer){0};
    if (resource->consumer)
        span_quote(&known->consumer, resource->consumer, strlen(resource->consumer));
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        known->values.texts[i] = text_number(known->numbers[i], numbers[i]);
    known->values.texts[COUNT_OF(numbers)] = buffer_text(&known->consumer);
}

/* For free(). */
static char *text_of(const struct resource *resource)
{
    struct known_fields known;

    known_fields_init(&known, resource);
    char *text = record_unpack(resource->outline, resource->texts, &known.values);
    buffer_fini(&known.consumer);
    return text;
}

json_t *resource_record(const struct resource *resource)
{
    char *text = text_of(resource);
    json_t *record = json_loads(text, 0, NULL);

    free(text);
    /* The change that set the filter, or began the replay, could not know its own position. */
    if (resource->filter_since)
        json_object_set_new(record, "filter_since", json_integer((json_int_t)resource->filter_since));
    if (resource->replay_until)
        json_object_set_new(json_object_get(record, "replay"), "until",
                            json_integer((json_int_t)resource->replay_until));
    return record ? record : json_object();
}

json_t *resource_form(const struct resource *resource)
{
    char *text = text_of(resource);
    struct span member = span_member(span_at(text), member_names[FORM]);
    json_t *form = member.size ? json_loadb(member.data, member.size, 0, NULL) : NULL;

    free(text);
    return form;
}

bool resource_may_mention(const struct resource *resource, const char *text)
{
    return strcasestr(resource->texts, text) || strcasestr(resource->outline, text);
}

int64_t resource_record_size(const struct resource *resource)
{
    return (int64_t)(strlen(resource->outline) + strlen(resource->texts) +
                     (resource->consumer ? 2 * strlen(resource->consumer) : 0));
}

static bool has_same_filter(const struct resource *previous, struct span filter)
{
    char *text = text_of(previous);
    struct span old = span_member(span_at(text), member_names[FILTER]);
    bool same = old.size == filter.size && (!old.size || memcmp(old.data, filter.data, old.size) == 0);

    free(text);
    return same;
}

static struct compiled_filter *read_filter(const struct resource *resource, struct span filter,
                                           const struct resource *previous)
{
    struct error error;

    if (previous && has_same_filter(previous, filter))
        return compiled_filter_ref(previous->filter);
    struct compiled_filter *compiled = compiled_filter_read(filter, NULL, &error);
    if (compiled)
        return compiled;
    log_error("%s %.8s matches nothing, since its stored filter cannot be read: %s",
              resource_noun(resource->kind), resource->id, error.text);
    return compiled_filter_broken();
}

static void set_qualities(struct qos_policy *policy, struct span object)
{
    for (struct span key, value = {0}; span_next(object, &key, &value);) {
        char *name = span_text(key);
        char *text = span_text(value);

        if (text)
            qos_policy_set(policy, name, text, NULL);
        free(name);
        free(text);
    }
}

static void read_policy(struct resource *resource, const struct span *members,
                        const struct settings *settings)
{
    struct qos_policy policy;

    memset(&policy, 0, sizeof policy); /* its padding too, since equal bytes are shared */
    set_qualities(&policy, members[DEFAULTS]);
    set_qualities(&policy, members[POLICY]);
    resource->batch_asked = policy.max_batch != 0;
    qos_policy_complete(&policy, settings);
    resource->policy = intern(&policy, sizeof policy);
}

/* Those that are numbers or flags. */
static void read_plain_fields(struct resource *resource, const struct span *members)
{
    struct span replay_end = span_member(members[REPLAY], "until");

    resource->created = span_integer(members[CREATED]);
    resource->expires =
        span_kind(members[EXPIRES]) == SPAN_NUMBER ? span_integer(members[EXPIRES]) : TIME_NEVER;
    resource->queue = (uint64_t)span_integer(members[QUEUE]);
    resource->paused_at = (uint64_t)span_integer(members[PAUSED_AT]);
    resource->filter_since = (uint64_t)span_integer(members[FILTER_SINCE]);
    if (!resource->filter_since && members[FORMER_FILTERS].size)
        resource->filter_since = resource->version;
    if (members[REPLAY].size)
        resource->replay_until = replay_end.size ? (uint64_t)span_integer(replay_end) : resource->version;
    resource->paused = span_is_true(members[PAUSED]);
    resource->suspended = span_is_true(members[SUSPENDED]);
    resource->ended = span_is_true(members[ENDED]);
    resource->single = span_is_true(members[SINGLE]);
    resource->local = span_is_true(members[LOCAL]);
    resource->one_copy = span_is_true(members[ONE_COPY]);
    resource->ends_quietly = span_is_true(members[ENDS_QUIETLY]);
    resource->idle_timeout = (int32_t)span_integer(members[IDLE_TIMEOUT]);
    resource->sampling = span_is_true(members[SAMPLING]);
    resource->on_demand =
        resource->kind == RESOURCE_REGISTRATION && span_is_true(span_member(members[FORM], "demand"));
    resource->handler = (struct handler_role){(int32_t)span_integer(span_member(members[HANDLER], "rank")),
                                              span_kind(members[HANDLER]) == SPAN_OBJECT,
                                              span_is_true(span_member(members[HANDLER], "in_front")),
                                              span_is_true(span_member(members[HANDLER], "retired"))};
}

/* One block holds the fields of `draft`, the record's values and the strings. */
static struct resource *with_texts(struct resource *draft, struct span record, const struct span *members)
{
    struct known_fields known;
    struct buffer outline = {0};
    struct buffer texts = {0};
    size_t starts[PULL_POINT + 1] = {0};
    char *consumer = span_text(members[CONSUMER]);

    draft->consumer = consumer;
    known_fields_init(&known, draft);
    buffer_reserve(&outline, record.size);
    record_pack(record.data, &known.values, &outline, &texts);
    for (enum member each = OWNER; each <= PULL_POINT; each++) {
        if (span_kind(members[each]) != SPAN_STRING)
            continue;
        buffer_append_byte(&texts, '\0');
        starts[each] = texts.size;
        span_decode(&texts, members[each]);
    }

    struct resource *resource = memory_new(FLEXIBLE_SIZE(struct resource, texts, texts.size + 1));
    const char **const strings[] = {&resource->owner, &resource->consumer, &resource->sink,
                                    &resource->pull_point};

    *resource = *draft;
    memcpy(resource->texts, buffer_text(&texts), texts.size + 1);
    for (enum member each = OWNER; each <= PULL_POINT; each++)
        *strings[each] = starts[each] ? resource->texts + starts[each] : NULL;
    resource->outline = intern(outline.data, outline.size);
    buffer_fini(&known.consumer);
    buffer_fini(&outline);
    buffer_fini(&texts);
    free(consumer);
    return resource;
}

struct resource *resource_decode(enum resource_kind kind, const char *id, const char *text, uint64_t version,
                                 const struct resource *previous, const struct settings *settings)
{
    struct resource draft = {.kind = kind, .version = version, .references = 1};
    struct span members[MEMBER_COUNT];
    struct span record;

    if (!span_parse(&record, text, strlen(text), MAX_DEPTH, NULL))
        record = span_at("{}");
    span_members(record, member_names, MEMBER_COUNT, members);
    text_copy(draft.id, sizeof draft.id, id);
    read_plain_fields(&draft, members);
    read_policy(&draft, members, settings);
    draft.filter = read_filter(&draft, members[FILTER], previous);
    draft.has_literal_topics = compiled_filter_find_literal_topics(draft.filter, NULL);
    draft.state = resource_state_ref(previous ? previous->state : memory_new(sizeof *draft.state));
    return with_texts(&draft, record, members);
}
