/* Runs XPath in libxml2 under a meter. libxml2 counts operations, but one operation can take as long as the
 * square of the payload. So the text that it compiles (xpath_source.c) wraps each operand in a function from
 * here, which reads the processor clock, or refuses an operation whose operands are too large to start on. */
#include "filter/xpath.h"

#include "base/map.h"
#include "base/memory.h"
#include "base/text.h"
#include "xml/document.h"
#include "xml/versions.h"

#include <libxml/xpathInternals.h>
#include <stdlib.h>
#include <string.h>

enum {
    CACHE_SOURCE_SIZE = 256 * 1024, /* some 2,000 usual selectors, which compile to about 5 MB */
    SOURCE_BYTES_PER_STEP = 4,
    BYTES_PER_ID = 16
};

struct compiled {
    xmlXPathCompExpr *expression;
    size_t namespace_count;
    xmlNs *namespaces[];
};

struct xpath_machine {
    xmlXPathContext *context;
    struct map cache;
    size_t cached_size;

    /* Of the evaluation that is running. */
    struct meter *meter;
    size_t event_size;
    size_t merged_nodes;
};

static struct xpath_machine *machine_of(const xmlXPathParserContext *call)
{
    return call->context->userData;
}

/* Adds to libxml2's own count of steps, and stops the evaluation if any limit is passed. */
static bool charge(xmlXPathParserContext *call, size_t bytes)
{
    struct meter *meter = machine_of(call)->meter;

    call->context->opCount += bytes / METER_BYTES_PER_STEP;
    meter->overran |= call->context->opCount > call->context->opLimit;
    if (meter_check_time(meter))
        return true;
    /* libxml2 sets the error again if it goes on for another step. */
    call->context->opCount = call->context->opLimit;
    call->error = XPATH_OP_LIMIT_EXCEEDED;
    return false;
}

/* The nodes or bytes of a value on the stack; 0 is the top. */
static size_t size_at(const xmlXPathParserContext *call, int depth)
{
    const xmlXPathObject *value = depth < call->valueNr ? call->valueTab[call->valueNr - 1 - depth] : NULL;

    if (value && value->type == XPATH_STRING)
        return strlen((const char *)value->stringval);
    return value && value->type == XPATH_NODESET && value->nodesetval ? (size_t)value->nodesetval->nodeNr : 0;
}

/* This and the next three leave their argument on the stack as their result. */
static void check_time(xmlXPathParserContext *call, int count)
{
    charge(call, count && call->value->type == XPATH_STRING ? size_at(call, 0) : 0);
}

/* Wraps a right operand. The left one lies under it on the stack. */
static void check_pairs(xmlXPathParserContext *call, int count)
{
    meter_allow_pairs(machine_of(call)->meter, size_at(call, 0), size_at(call, 1));
    check_time(call, count);
}

/* Each node of the smaller set may be compared with all the text of the larger. */
static void check_comparison(xmlXPathParserContext *call, int count)
{
    struct xpath_machine *machine = machine_of(call);
    size_t fewer = size_at(call, 0) < size_at(call, 1) ? size_at(call, 0) : size_at(call, 1);

    meter_allow_pairs(machine->meter, fewer, machine->event_size / METER_BYTES_PER_STEP);
    check_pairs(call, count);
}

static void check_ids(xmlXPathParserContext *call, int count)
{
    struct xpath_machine *machine = machine_of(call);

    meter_allow_pairs(machine->meter, machine->event_size / BYTES_PER_ID, machine->event_size / BYTES_PER_ID);
    check_time(call, count);
}

/* A predicate that always holds, on a step whose nodes libxml2 then looks for among all that it has so far.
 */
static void check_merge(xmlXPathParserContext *call, int count)
{
    struct xpath_machine *machine = machine_of(call);

    (void)count;
    if (call->context->proximityPosition == 1) {
        size_t found = (size_t)call->context->contextSize;
        size_t most = machine->event_size / 2;
        meter_allow_pairs(machine->meter, found, machine->merged_nodes < most ? machine->merged_nodes : most);
        machine->merged_nodes += found;
        charge(call, 0);
    }
    valuePush(call, xmlXPathNewBoolean(1));
}

/* The four string functions that follow take quadratic time in libxml2, and linear time here. */
static void concatenate(xmlXPathParserContext *call, int count)
{
    struct buffer result = {0};

    for (int i = call->valueNr - count; i < call->valueNr && !call->error; i++) {
        char *part = (char *)xmlXPathCastToString(call->valueTab[i]);
        if (part && charge(call, strlen(part)))
            buffer_append_text(&result, part);
        xmlFree(part);
    }
    while (count--)
        xmlXPathFreeObject(valuePop(call));
    valuePush(call, xmlXPathNewCString(buffer_text(&result)));
    buffer_fini(&result);
}

enum search_result {
    SEARCH_FOUND,
    SEARCH_BEFORE,
    SEARCH_AFTER
};

static void search(xmlXPathParserContext *call, enum search_result wanted)
{
    char *part = (char *)xmlXPathPopString(call);
    char *whole = (char *)xmlXPathPopString(call);
    char *place = part && whole ? strstr(whole, part) : NULL;

    if (wanted == SEARCH_FOUND) {
        valuePush(call, xmlXPathNewBoolean(place != NULL));
    } else if (!place) {
        valuePush(call, xmlXPathNewCString(""));
    } else if (wanted == SEARCH_AFTER) {
        valuePush(call, xmlXPathNewCString(place + strlen(part)));
    } else {
        *place = '\0';
        valuePush(call, xmlXPathNewCString(whole));
    }
    xmlFree(part);
    xmlFree(whole);
}

static void contains(xmlXPathParserContext *call, int count)
{
    (void)count;
    search(call, SEARCH_FOUND);
}

static void substring_before(xmlXPathParserContext *call, int count)
{
    (void)count;
    search(call, SEARCH_BEFORE);
}

static void substring_after(xmlXPathParserContext *call, int count)
{
    (void)count;
    search(call, SEARCH_AFTER);
}

static void note_error(void *context, xml_report *error)
{
    struct xpath_machine *machine = context;
    int code = error->code - XML_XPATH_EXPRESSION_OK;

    /* Running out of room says nothing about the result, so it must not pass for "false". */
    if (code == XPATH_OP_LIMIT_EXCEEDED || code == XPATH_RECURSION_LIMIT_EXCEEDED ||
        code == XPATH_MEMORY_ERROR || error->code == XML_ERR_NO_MEMORY)
        machine->meter->overran = true;
}

struct xpath_machine *xpath_machine_new(void)
{
    static const struct {
        const char *name;
        xmlXPathFunction function;
    } functions[] = {
        {"meter-time", check_time},
        {"meter-pairs", check_pairs},
        {"meter-comparison", check_comparison},
        {"meter-ids", check_ids},
        {"meter-merge", check_merge},
        {"meter-concat", concatenate},
        {"meter-contains", contains},
        {"meter-substring-before", substring_before},
        {"meter-substring-after", substring_after},
    };
    struct xpath_machine *machine = memory_new(sizeof *machine);

    xml_library_init_thread();
    machine->context = xmlXPathNewContext(NULL);
    if (!machine->context)
        abort();
    xmlXPathSetErrorHandler(machine->context, note_error, machine);
    xmlXPathContextSetCache(machine->context, 1, -1, 0);
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        xmlXPathRegisterFunc(machine->context, BAD_CAST functions[i].name, functions[i].function);
    xpath_number_register(machine->context);
    return machine;
}

static void compiled_free(void *pointer)
{
    struct compiled *compiled = pointer;

    xmlXPathFreeCompExpr(compiled->expression);
    for (size_t i = 0; i < compiled->namespace_count; i++)
        xmlFreeNs(compiled->namespaces[i]);
    free(compiled);
}

void xpath_machine_free(struct xpath_machine *machine)
{
    if (!machine)
        return;
    map_fini(&machine->cache, compiled_free);
    xmlXPathFreeContext(machine->context);
    free(machine);
}

static struct compiled *compile(struct xpath_machine *machine, const char *key, const struct term *tree)
{
    struct xpath_source source;

    xpath_source_init(&source, tree);
    struct compiled *compiled = memory_new(sizeof *compiled + source.uri_count * sizeof(xmlNs *));
    compiled->expression = xmlXPathCompile(BAD_CAST source.text.data);
    compiled->namespace_count = source.uri_count;
    for (size_t i = 0; i < source.uri_count; i++) {
        char *prefix = text_format("n%zu", i);
        compiled->namespaces[i] = xmlNewNs(NULL, BAD_CAST source.uris[i], BAD_CAST prefix);
        free(prefix);
        machine->cached_size += strlen(source.uris[i]);
    }
    if (machine->cached_size > CACHE_SOURCE_SIZE) {
        map_fini(&machine->cache, compiled_free);
        machine->cached_size = 0;
    }
    machine->cached_size += source.text.size;
    map_put_text(&machine->cache, key, compiled);
    meter_add_steps(machine->meter, source.text.size / SOURCE_BYTES_PER_STEP);
    xpath_source_fini(&source);
    return compiled;
}

xmlXPathObject *xpath_machine_run(struct xpath_machine *machine, const char *key, const struct term *tree,
                                  struct event *event, struct meter *meter)
{
    xmlXPathContext *context = machine->context;
    struct compiled *compiled = map_get_text(&machine->cache, key);

    machine->meter = meter;
    machine->event_size = event->size;
    machine->merged_nodes = 0;
    if (!compiled)
        compiled = compile(machine, key, tree);
    if (!compiled->expression || meter->overran)
        return NULL;

    context->node = event_root(event);
    context->doc = context->node->doc;
    context->contextSize = context->proximityPosition = 1;
    context->namespaces = compiled->namespaces;
    context->nsNr = (int)compiled->namespace_count;
    context->opLimit = (unsigned long)meter->max_steps;
    context->opCount = (unsigned long)meter->steps;
    context->depth = 0;
    xmlXPathObject *value = xmlXPathCompiledEval(compiled->expression, context);
    meter->steps = (int64_t)context->opCount;
    if (meter->started)
        meter_check_time(meter);
    if (!meter->overran)
        return value;
    xmlXPathFreeObject(value);
    return NULL;
}
