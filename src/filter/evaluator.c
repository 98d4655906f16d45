#include "filter/selector_private.h"

#include "base/memory.h"
#include "filter/constraint.h"
#include "filter/xpath.h"
#include "xml/document.h"
#include "xml/escape.h"

#include <stdlib.h>

enum {
    STEPS_PER_EVALUATION = 4
};

struct evaluator *evaluator_new(const struct settings *settings)
{
    struct evaluator *evaluator = memory_new(sizeof *evaluator);

    evaluator->settings = settings;
    return evaluator;
}

void evaluator_free(struct evaluator *evaluator)
{
    if (!evaluator)
        return;
    xpath_machine_free(evaluator->machine);
    free(evaluator);
}

/* The meter has overrun from the start if the selector is not to be tried under this budget. */
static struct meter open_meter(const struct selector *selector, const struct settings *settings,
                               const struct event *event, enum budget budget)
{
    if (budget == BUDGET_POOL)
        return (struct meter){.max_steps = settings->limits_max_filter_steps,
                              .max_time = settings->limits_max_filter_time * 1000000};
    return (struct meter){
        .max_steps = settings->limits_inline_filter_steps,
        .max_time = settings->limits_inline_filter_steps * METER_NANOSECONDS_PER_STEP,
        .overran = event->inline_work >= settings->limits_inline_filter_total_steps ||
                   (selector->far_reaching && (int64_t)event->size > settings->limits_inline_filter_size),
    };
}

static void close_meter(const struct meter *meter, struct event *event, enum budget budget)
{
    int64_t timed_steps = meter->time / METER_NANOSECONDS_PER_STEP;

    if (budget == BUDGET_INLINE)
        event->inline_work +=
            STEPS_PER_EVALUATION + (timed_steps > meter->steps ? timed_steps : meter->steps);
}

static xmlXPathObject *run_xpath(const struct selector *selector, struct evaluator *evaluator,
                                 struct event *event, struct meter *meter)
{
    struct term_room room;

    if (!evaluator->machine)
        evaluator->machine = xpath_machine_new();
    return xpath_machine_run(evaluator->machine, selector->canonical, selector_tree(selector, &room), event,
                             meter);
}

static enum filter_result evaluate_tree(const struct selector *selector, struct evaluator *evaluator,
                                        struct event *event, struct meter *meter)
{
    struct term_room room;
    bool holds = false;

    if (meter->overran)
        return FILTER_OVERRAN;
    if (!event_root(event))
        return event_lacks_document(event) ? FILTER_OVERRAN : FILTER_FALSE;
    if (selector->is_constraint) {
        holds = constraint_holds(selector_tree(selector, &room), event, meter);
    } else if (selector->is_plain_xpath) {
        holds = xpath_plain_holds(selector_tree(selector, &room), event_root(event), meter);
    } else {
        xmlXPathObject *value = run_xpath(selector, evaluator, event, meter);
        holds = value && xmlXPathCastToBoolean(value);
        xmlXPathFreeObject(value);
    }
    if (meter->overran)
        return FILTER_OVERRAN;
    return holds ? FILTER_TRUE : FILTER_FALSE;
}

/* On the pool all parts share one budget, so that many of them cannot keep a thread for long. */
static enum filter_result evaluate_on_pool(const struct selector *selector, struct evaluator *evaluator,
                                           struct event *event, struct meter *meter)
{
    if (selector->form != SELECTOR_BOTH)
        return evaluate_tree(selector, evaluator, event, meter);
    enum filter_result left = evaluate_on_pool(selector_part(selector, 0), evaluator, event, meter);
    return left == FILTER_TRUE ? evaluate_on_pool(selector_part(selector, 1), evaluator, event, meter) : left;
}

/* On a loop each part has its own, since a cheap part that is false settles it. */
static enum filter_result evaluate_both(const struct selector *selector, struct evaluator *evaluator,
                                        struct event *event)
{
    enum filter_result left = selector_evaluate(selector_part(selector, 0), evaluator, event, BUDGET_INLINE);

    if (left == FILTER_FALSE)
        return left;
    enum filter_result right = selector_evaluate(selector_part(selector, 1), evaluator, event, BUDGET_INLINE);
    return right == FILTER_TRUE ? left : right;
}

enum filter_result selector_evaluate(const struct selector *selector, struct evaluator *evaluator,
                                     struct event *event, enum budget budget)
{
    struct meter meter = open_meter(selector, evaluator->settings, event, budget);

    if (budget == BUDGET_POOL)
        return evaluate_on_pool(selector, evaluator, event, &meter);
    if (selector->form == SELECTOR_BOTH)
        return evaluate_both(selector, evaluator, event);
    if (meter.overran)
        return FILTER_OVERRAN;
    enum filter_result result = evaluate_tree(selector, evaluator, event, &meter);
    close_meter(&meter, event, budget);
    return result;
}

/* Stops soon after `output` has grown beyond `limit`. */
static void write_value(xmlXPathObject *value, struct buffer *output, size_t limit)
{
    if (value->type != XPATH_NODESET) {
        xmlChar *text = xmlXPathCastToString(value);
        xml_escape_text(output, text ? (const char *)text : "");
        xmlFree(text);
        return;
    }
    for (int i = 0; value->nodesetval && i < value->nodesetval->nodeNr && output->size <= limit; i++) {
        const xmlNode *node = value->nodesetval->nodeTab[i];
        if (node->type == XML_NAMESPACE_DECL)
            xml_escape_text(output, (const char *)((const xmlNs *)node)->href);
        else
            xml_node_write(output, node);
    }
}

bool selector_query(const struct selector *selector, struct evaluator *evaluator, struct event *event,
                    enum budget budget, struct buffer *output, struct error *error)
{
    struct meter meter = open_meter(selector, evaluator->settings, event, budget);
    size_t start = output->size;
    size_t limit = start + (size_t)evaluator->settings->limits_max_body_size;

    if (selector->form == SELECTOR_BOTH || selector->is_constraint)
        return error_set(error, ERROR_UNSUPPORTED, "a query must be XPath 1.0: " SELECTOR_DIALECT_XPATH);
    xmlXPathObject *value =
        !meter.overran && event_root(event) ? run_xpath(selector, evaluator, event, &meter) : NULL;
    close_meter(&meter, event, budget);
    if (meter.overran)
        return error_set(error, ERROR_TOO_LARGE, "the query is too costly; make it simpler");
    if (!value)
        return error_set(error, ERROR_SELECTOR, "the query cannot be evaluated");
    write_value(value, output, limit);
    xmlXPathFreeObject(value);
    if (output->size <= limit)
        return true;
    buffer_truncate(output, start);
    return error_set(error, ERROR_TOO_LARGE, "the result is larger than limits.max_body_size; ask for less");
}
