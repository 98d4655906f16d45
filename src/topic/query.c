#include "topic/query.h"

#include "base/memory.h"
#include "base/text.h"
#include "topic/key.h"
#include "xml/encoding.h"

#include <ctype.h>
#include <libxml/xpathInternals.h>
#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    MAX_NESTING = 64,

    /* A short local query gets this far on a count of operations alone. */
    SHORT_QUERY_SIZE = 256,
    QUICK_OPERATIONS = 1024,

    /* Processor time, in milliseconds. */
    LOCAL_BUDGET = 10,
    WHOLE_SET_BUDGET = 200
};

struct query {
    atomic_uint references;
    bool is_local;
    char *text;
    char *program; /* in parentheses, which keeps libxml2 from its streaming evaluator: that has no limit */
    char *canonical;
    struct namespaces *namespaces;
};

static const struct function {
    const char *name;
    unsigned least;
    unsigned most;
    bool is_local; /* gives no number, which a predicate would take for a position */
} functions[] = {
    {"boolean", 1, 1, true},
    {"ceiling", 1, 1, false},
    {"comment", 0, 0, false},
    {"concat", 2, UINT32_MAX, true},
    {"contains", 2, 2, true},
    {"count", 1, 1, false},
    {"false", 0, 0, true},
    {"floor", 1, 1, false},
    {"id", 1, 1, false},
    {"lang", 1, 1, true},
    {"last", 0, 0, false},
    {"local-name", 0, 1, true},
    {"name", 0, 1, true},
    {"namespace-uri", 0, 1, true},
    {"node", 0, 0, true},
    {"normalize-space", 0, 1, true},
    {"not", 1, 1, true},
    {"number", 0, 1, false},
    {"position", 0, 0, false},
    {"processing-instruction", 0, 1, false},
    {"round", 1, 1, false},
    {"starts-with", 2, 2, true},
    {"string", 0, 1, true},
    {"string-length", 0, 1, false},
    {"substring", 2, 3, false},
    {"substring-after", 2, 2, true},
    {"substring-before", 2, 2, true},
    {"sum", 1, 1, false},
    {"text", 0, 0, false},
    {"translate", 3, 3, true},
    {"true", 0, 0, true},
};

/* One pass over the tokens finds what libxml2 would only find while evaluating, and whether the query is
 * local: its steps only go down, and its predicates only look at the node and upwards, without counting. */
struct inspection {
    const char *at;
    const char *end;
    const struct namespaces *namespaces;
    struct error *error;
    struct bracket {
        char closer;
        const struct function *function;
        unsigned commas;
        const char *content;
    } brackets[MAX_NESTING];
    size_t nesting;
    size_t predicates;
    bool after_operand; /* so a name or "*" is an operator */
    bool after_axis;
    bool is_local;
};

static const char *past_spaces(const char *text)
{
    while (xml_is_space(*text))
        text++;
    return text;
}

static bool is_word(const char *text, size_t size, const char *word)
{
    return strlen(word) == size && memcmp(text, word, size) == 0;
}

static bool open_bracket(struct inspection *inspection, const struct function *function)
{
    if (inspection->nesting == MAX_NESTING)
        return error_set(inspection->error, ERROR_TOPIC_EXPRESSION, "it nests more than %d deep",
                         MAX_NESTING);
    char closer = *inspection->at++ == '[' ? ']' : ')';
    inspection->predicates += closer == ']';
    inspection->brackets[inspection->nesting++] =
        (struct bracket){closer, function, 0, past_spaces(inspection->at)};
    inspection->after_operand = false;
    return true;
}

static bool close_bracket(struct inspection *inspection)
{
    const struct bracket *bracket = inspection->nesting ? &inspection->brackets[--inspection->nesting] : NULL;
    if (!bracket || bracket->closer != *inspection->at)
        return error_set(inspection->error, ERROR_TOPIC_EXPRESSION, "a \"%c\" closes nothing",
                         *inspection->at);
    unsigned arguments = bracket->content == inspection->at ? 0 : bracket->commas + 1;
    if (bracket->function && (arguments < bracket->function->least || arguments > bracket->function->most))
        return error_set(inspection->error, ERROR_TOPIC_EXPRESSION, "%s() has the wrong number of arguments",
                         bracket->function->name);
    inspection->predicates -= *inspection->at++ == ']';
    inspection->after_operand = true;
    return true;
}

static void inspect_node_test(struct inspection *inspection)
{
    inspection->is_local &= inspection->predicates == 0 || inspection->after_axis;
    inspection->after_axis = false;
    inspection->after_operand = true;
}

static void inspect_axis(struct inspection *inspection, const char *name, size_t size)
{
    bool goes_down = is_word(name, size, "child") || text_starts(name, "descendant");
    bool goes_up =
        is_word(name, size, "parent") || text_starts(name, "ancestor") || is_word(name, size, "attribute");
    inspection->is_local &= is_word(name, size, "self") || (inspection->predicates ? goes_up : goes_down);
    inspection->after_axis = true;
}

static bool inspect_call(struct inspection *inspection, const char *name, size_t size)
{
    for (const struct function *function = functions; function < functions + COUNT_OF(functions);
         function++) {
        if (!is_word(name, size, function->name))
            continue;
        if (is_word(name, size, "node"))
            inspect_node_test(inspection);
        inspection->is_local &= function->is_local;
        return open_bracket(inspection, function);
    }
    return error_set(inspection->error, ERROR_TOPIC_EXPRESSION, "XPath 1.0 has no function %.*s()", (int)size,
                     name);
}

/* The name, of `size` bytes, comes next. */
static bool inspect_name(struct inspection *inspection, size_t size)
{
    const char *name = inspection->at;
    if (inspection->after_operand) {
        if (!is_word(name, size, "and") && !is_word(name, size, "or") && !is_word(name, size, "div") &&
            !is_word(name, size, "mod"))
            return error_set(inspection->error, ERROR_TOPIC_EXPRESSION,
                             "an operator must come before \"%.*s\"", (int)size, name);
        inspection->is_local &= *name == 'a' || *name == 'o';
        inspection->after_operand = false;
        inspection->at += size;
        return true;
    }
    if (name[size] == ':' && name[size + 1] != ':') {
        if (!namespaces_lookup_sized(inspection->namespaces, name, size))
            return error_set(inspection->error, ERROR_TOPIC_EXPRESSION,
                             "prefix \"%.*s\" is not declared; add xmlns:%.*s=\"...\" to its element",
                             (int)size, name, (int)size, name);
        const char *local = name + size + 1;
        size += 1 + (*local == '*' ? 1 : xml_ncname_span(local, (size_t)(inspection->end - local)));
    }
    inspection->at = past_spaces(name + size);
    if (*inspection->at == '(')
        return inspect_call(inspection, name, size);
    if (text_starts(inspection->at, "::")) {
        inspection->at += 2;
        inspect_axis(inspection, name, size);
    } else {
        inspect_node_test(inspection);
    }
    return true;
}

static void inspect_symbol(struct inspection *inspection)
{
    char symbol = *inspection->at++;
    bool in_predicate = inspection->predicates > 0;
    if (symbol == '*' && !inspection->after_operand) {
        inspect_node_test(inspection);
        return;
    }
    if (symbol == '@')
        inspect_axis(inspection, "attribute", strlen("attribute"));
    else if (symbol == '/')
        inspection->is_local &= !in_predicate || inspection->after_operand;
    else if (symbol == '.')
        inspection->is_local &= in_predicate || *inspection->at != '.';
    else if (symbol == ',' && inspection->nesting > 0)
        inspection->brackets[inspection->nesting - 1].commas++;
    else if (!strchr("=!|", symbol))
        inspection->is_local = false;
    inspection->after_operand = symbol == '.' || isdigit((unsigned char)symbol);
}

static bool inspect_token(struct inspection *inspection)
{
    const char *at = inspection->at;
    size_t name_size = xml_ncname_span(at, (size_t)(inspection->end - at));
    if (name_size > 0)
        return inspect_name(inspection, name_size);
    if (*at == '(' || *at == '[')
        return open_bracket(inspection, NULL);
    if (*at == ')' || *at == ']')
        return close_bracket(inspection);
    if (*at == '$')
        return error_set(inspection->error, ERROR_TOPIC_EXPRESSION,
                         "there are no variables; write the value itself");
    if (*at == '"' || *at == '\'') {
        const char *close = strchr(at + 1, *at);
        if (!close)
            return error_set(inspection->error, ERROR_TOPIC_EXPRESSION, "a quote is not closed");
        inspection->at = close + 1;
        inspection->after_operand = true;
    } else {
        inspect_symbol(inspection);
    }
    return true;
}

static bool inspect(struct query *query, struct error *error)
{
    struct inspection inspection = {.at = query->text,
                                    .end = query->text + strlen(query->text),
                                    .namespaces = query->namespaces,
                                    .error = error,
                                    .is_local = true};
    while (*(inspection.at = past_spaces(inspection.at)))
        if (!inspect_token(&inspection))
            return false;
    query->is_local = inspection.is_local;
    return inspection.nesting == 0 || error_set(error, ERROR_TOPIC_EXPRESSION, "a \"%c\" is missing",
                                                inspection.brackets[inspection.nesting - 1].closer);
}

/* The code stays in the context's lastError. The cast lets one handler fit every version of libxml2. */
static void keep_quiet(void *context, const xmlError *error)
{
    (void)context;
    (void)error;
}

static xmlXPathContext *context_new(const struct query *query, xmlDoc *document)
{
    xmlXPathContext *context = xmlXPathNewContext(document);
    if (!context)
        abort();
    context->error = (xmlStructuredErrorFunc)keep_quiet;
    for (size_t i = 0; i < namespaces_count(query->namespaces); i++) {
        const struct namespace_binding *binding = namespaces_at(query->namespaces, i);
        xmlXPathRegisterNs(context, (const xmlChar *)binding->prefix, (const xmlChar *)binding->uri);
    }
    return context;
}

static bool check_syntax(const struct query *query, struct error *error)
{
    xmlXPathContext *context = context_new(query, NULL);
    xmlXPathCompExpr *compiled = xmlXPathCtxtCompile(context, (const xmlChar *)query->program);
    bool sound = compiled != NULL;
    if (!sound)
        error_set(error, ERROR_TOPIC_EXPRESSION, "there is a syntax error near column %d",
                  context->lastError.int1);
    xmlXPathFreeCompExpr(compiled);
    xmlXPathFreeContext(context);
    return sound;
}

struct query *query_new(const char *text, const struct namespaces *namespaces, struct error *error)
{
    struct query *query = memory_new(sizeof *query);
    atomic_init(&query->references, 1);
    query->text = text_duplicate(text);
    query->program = text_format("(%s)", text);
    query->namespaces = namespaces_with(namespaces, "", "");
    if (!inspect(query, error) || !check_syntax(query, error)) {
        error_prefix(error, "\"%.200s\" is not an XPath topic expression: ", text);
        query_unref(query);
        return NULL;
    }
    struct buffer canonical = {0};
    buffer_append_byte(&canonical, '?');
    buffer_append_text(&canonical, query->program);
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
    free(query->program);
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

/* libxml2 stops only at a count of operations, and one operation may walk the whole document. So a second
 * thread watches the evaluating one's processor clock, and takes the allowance away when the time is up. */
struct watchdog {
    xmlXPathContext *context;
    clockid_t clock;
    int64_t deadline;
    sem_t finished;
};

static int64_t milliseconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void *watch(void *argument)
{
    struct watchdog *watchdog = argument;
    for (int64_t left; (left = watchdog->deadline - milliseconds_on(watchdog->clock)) > 0;) {
        int64_t wake = milliseconds_on(CLOCK_MONOTONIC) + left + 1;
        struct timespec until = {.tv_sec = wake / 1000, .tv_nsec = wake % 1000 * 1000000};
        if (sem_clockwait(&watchdog->finished, CLOCK_MONOTONIC, &until) == 0)
            return NULL;
    }
    __atomic_store_n(&watchdog->context->opLimit, 1, __ATOMIC_RELAXED);
    return NULL;
}

static void rewind_context(xmlXPathContext *context, unsigned long operations)
{
    context->node = xmlDocGetRootElement(context->doc);
    context->opLimit = operations;
    context->opCount = 0;
    context->depth = 0;
}

static xmlXPathObject *run_watched(const struct query *query, xmlXPathContext *context)
{
    struct watchdog watchdog = {.context = context};
    pthread_getcpuclockid(pthread_self(), &watchdog.clock);
    watchdog.deadline = milliseconds_on(watchdog.clock) + (query->is_local ? LOCAL_BUDGET : WHOLE_SET_BUDGET);
    sem_init(&watchdog.finished, 0, 0);
    rewind_context(context, ULONG_MAX);

    pthread_t thread;
    bool is_watched = pthread_create(&thread, NULL, watch, &watchdog) == 0;
    if (!is_watched)
        context->opLimit = QUICK_OPERATIONS;
    xmlXPathObject *result = xmlXPathEval((const xmlChar *)query->program, context);
    sem_post(&watchdog.finished);
    if (is_watched)
        pthread_join(thread, NULL);
    sem_destroy(&watchdog.finished);
    return result;
}

xmlXPathObject *query_run(const struct query *query, xmlDoc *document, struct error *error)
{
    xmlXPathContext *context = context_new(query, document);
    xmlXPathObject *result = NULL;
    if (query->is_local && strlen(query->text) <= SHORT_QUERY_SIZE) {
        rewind_context(context, QUICK_OPERATIONS);
        result = xmlXPathEval((const xmlChar *)query->program, context);
    }
    if (!result)
        result = run_watched(query, context);
    if (!result)
        error_set(error, ERROR_TOPIC_EXPRESSION, "the XPath topic expression \"%.200s\" %s", query->text,
                  context->opLimit == ULONG_MAX ? "uses a value where topics are needed"
                                                : "costs too much; simplify it, or use the Full dialect");
    xmlXPathFreeContext(context);
    return result;
}
