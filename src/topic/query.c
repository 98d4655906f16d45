/* A query is parsed and evaluated as a filter's XPath is. What is particular to topics is whether it is
 * local: its steps only go down, and its predicates only look at the node and upwards, without asking for a
 * position. Such a query gives the same answer on one topic's ancestors as on the whole topic set. */
#include "topic/query.h"

#include "base/memory.h"
#include "base/text.h"
#include "filter/xpath.h"
#include "topic/key.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* Processor time, in nanoseconds. */
    LOCAL_BUDGET = 10 * 1000 * 1000,
    WHOLE_SET_BUDGET = 200 * 1000 * 1000,

    NANOSECONDS_PER_FASTEST_STEP = 10, /* so that time runs out before the steps do */
    BYTES_PER_ELEMENT = 4              /* the meter takes a document's size, and these have no text */
};

struct query {
    atomic_uint references;
    bool is_local;
    char *text;
    struct term *tree;
    char *canonical;
    struct namespaces *namespaces;
};

static bool looks_only_up(const struct term *term);

/* Whether `first` and the predicates after it are all local. One that gives a number asks for a position. */
static bool predicates_are_local(const struct term *first)
{
    for (const struct term *predicate = first; predicate; predicate = predicate->next)
        if (predicate->type == TYPE_NUMBER || !looks_only_up(predicate))
            return false;
    return true;
}

static bool looks_only_up(const struct term *term)
{
    if (term->kind == TERM_STEP)
        return (term->detail == AXIS_SELF || term->detail == AXIS_ATTRIBUTE || term->detail == AXIS_PARENT ||
                term->detail == AXIS_ANCESTOR || term->detail == AXIS_ANCESTOR_OR_SELF) &&
               predicates_are_local(term->first);
    if (term->kind == TERM_PATH && term->detail == PATH_FROM_DOCUMENT)
        return false;
    if (term->kind == TERM_FUNCTION && (text_equal(term->text, "position") ||
                                        text_equal(term->text, "last") || text_equal(term->text, "id")))
        return false;
    TERM_EACH (child, term)
        if (!looks_only_up(child))
            return false;
    return true;
}

static bool goes_only_down(const struct term *term)
{
    if (term->kind == TERM_STEP)
        return (term->detail == AXIS_SELF || term->detail == AXIS_CHILD || term->detail == AXIS_DESCENDANT ||
                term->detail == AXIS_DESCENDANT_OR_SELF) &&
               predicates_are_local(term->first);
    if (term->kind == TERM_FILTER)
        return goes_only_down(term->first) && predicates_are_local(term->first->next);
    if (term->kind != TERM_PATH && term->kind != TERM_UNION)
        return term->type != TYPE_NODES; /* a value selects no topic */
    TERM_EACH (child, term)
        if (!goes_only_down(child))
            return false;
    return true;
}

struct query *query_new(const char *text, const struct namespaces *namespaces, struct error *error)
{
    struct error cause = {0};
    struct term *tree = xpath_parse(text, namespaces, false, &cause);
    if (!tree) {
        error_set(error, ERROR_TOPIC_EXPRESSION, "\"%.200s\" is not an XPath topic expression: %s", text,
                  cause.text);
        return NULL;
    }
    struct query *query = memory_new(sizeof *query);
    atomic_init(&query->references, 1);
    query->text = text_duplicate(text);
    query->tree = tree;
    query->is_local = goes_only_down(tree);
    query->namespaces = namespaces_with(namespaces, "", "");

    struct buffer canonical = {0};
    buffer_printf(&canonical, "?(%s)", text);
    namespaces_write(query->namespaces, &canonical);
    query->canonical = buffer_take(&canonical);
    return query;
}

struct query *query_ref(struct query *query)
{
    if (query)
        atomic_fetch_add_explicit(&query->references, 1, memory_order_relaxed);
    return query;
}

void query_unref(struct query *query)
{
    if (!query || atomic_fetch_sub_explicit(&query->references, 1, memory_order_acq_rel) > 1)
        return;
    free(query->text);
    term_free(query->tree);
    free(query->canonical);
    namespaces_unref(query->namespaces);
    free(query);
}

const char *query_text(const struct query *query)
{
    return query->text;
}

const struct namespaces *query_namespaces(const struct query *query)
{
    return query->namespaces;
}

const char *query_canonical(const struct query *query)
{
    return query->canonical;
}

bool query_is_local(const struct query *query)
{
    return query->is_local;
}

bool query_names_system(const struct query *query)
{
    return strstr(query->canonical, TOPIC_SYSTEM_NAMESPACE) != NULL;
}

static pthread_once_t machine_once = PTHREAD_ONCE_INIT;
static pthread_key_t machine_key;

static void free_machine(void *machine)
{
    xpath_machine_free(machine);
}

static void create_machine_key(void)
{
    if (pthread_key_create(&machine_key, free_machine) != 0)
        abort();
}

/* A local query runs for each message, and to compile it costs more than to run it. */
static struct xpath_machine *thread_machine(void)
{
    pthread_once(&machine_once, create_machine_key);
    struct xpath_machine *machine = pthread_getspecific(machine_key);
    if (!machine) {
        machine = xpath_machine_new();
        pthread_setspecific(machine_key, machine);
    }
    return machine;
}

xmlXPathObject *query_run(const struct query *query, xmlDoc *document, size_t elements, struct error *error)
{
    int64_t budget = query->is_local ? LOCAL_BUDGET : WHOLE_SET_BUDGET;
    struct meter meter = {.max_steps = budget / NANOSECONDS_PER_FASTEST_STEP, .max_time = budget};
    struct event event;

    event_init_document(&event, document, elements * BYTES_PER_ELEMENT, 0);
    xmlXPathObject *result =
        xpath_machine_run(thread_machine(), query->canonical, query->tree, &event, &meter);
    event_fini(&event);
    if (!result)
        error_set(error, ERROR_TOPIC_EXPRESSION, "the XPath topic expression \"%.200s\" %s", query->text,
                  meter.overran ? "costs too much; simplify it, or use the Full dialect"
                                : "cannot be evaluated");
    return result;
}
