/* Evaluates a constraint from the top of its tree. A field stays text until it meets another operand, whose
 * kind says how to read it. Numbers are doubles; where two integers round to the same double, their digits
 * decide. A failure anywhere is a value of its own, which passes up and makes the constraint false. */
#include "filter/constraint.h"

#include "base/text.h"
#include "filter/constraint_omg.h"
#include "filter/field.h"
#include "xml/times.h"
#include "xml/values.h"

#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum value_kind {
    VALUE_FAILED, /* a missing field, or an operand of the wrong kind: the whole constraint is false */
    VALUE_FIELD,  /* text from the event, which is read as the other operand requires */
    VALUE_STRING,
    VALUE_NUMBER,
    VALUE_TIME, /* seconds since 1970 */
    VALUE_BOOLEAN
};

struct value {
    enum value_kind kind;
    double number;
    const char *text;
    const char *literal; /* a number as it was written, without the minus signs before it */
    xmlChar *storage;
};

/* Where the components of a field have led. */
struct place {
    const xmlNode *node;
    const char *repeats; /* the name by which `node` was found, and its later siblings belong with it */
    bool by_index;
};

struct run {
    const xmlNode *root;
    const struct event *event;
    struct meter *meter;
};

static const struct value failed = {.kind = VALUE_FAILED};

static struct value evaluate(const struct run *run, const struct term *term);

static struct value boolean_value(bool truth)
{
    return (struct value){.kind = VALUE_BOOLEAN, .number = truth};
}

static struct value number_value(enum value_kind kind, double number)
{
    return isnan(number) ? failed : (struct value){.kind = kind, .number = number};
}

static struct value node_value(const struct run *run, const xmlNode *node)
{
    struct value value = {.kind = VALUE_FIELD};

    if (!node || field_is_null(node))
        return failed;
    value.text = field_text(node, &value.storage, run->meter);
    return value;
}

/* The value as a number, a time or a boolean; NaN if it is not one. */
static double read_as(const struct value *value, enum value_kind kind)
{
    bool truth = false;
    int64_t time = 0;

    if (value->kind == VALUE_FAILED)
        return NAN;
    if (!value->text)
        return (value->kind == VALUE_BOOLEAN) == (kind == VALUE_BOOLEAN) ? value->number : NAN;
    if (kind == VALUE_BOOLEAN)
        return xsd_parse_boolean(value->text, &truth, NULL) ? (double)truth : NAN;
    double number = constraint_number(value->text);
    if (isnan(number) && kind == VALUE_TIME && xsd_parse_time(value->text, &time, NULL))
        return (double)time / 1000;
    return number;
}

static bool holds_members(const xmlNode *node)
{
    return field_is_array(node) ||
           (field_is_structured(node) && field_names_properties((const char *)node->name));
}

/* The members of a sequence are those of an array or a list of properties, or else the elements that share a
 * name. */
static const xmlNode *first_member(const struct run *run, struct place place)
{
    return holds_members(place.node) ? field_seek(place.node->children, NULL, run->meter) : place.node;
}

static const xmlNode *next_member(const struct run *run, struct place place, const xmlNode *member)
{
    if (holds_members(place.node))
        return field_seek(member->next, NULL, run->meter);
    if (!place.repeats || member->type != XML_ELEMENT_NODE)
        return NULL;
    return field_seek(member->next, place.repeats, run->meter);
}

static struct place follow(const struct run *run, struct place place, const struct term *component)
{
    const xmlNode *node = NULL;

    if (component->kind == TERM_NAME && place.by_index && text_equal(component->text, "value") &&
        field_is_property(place.node))
        return (struct place){.node = place.node};
    if (component->kind == TERM_NAME)
        return (struct place){field_find(place.node, component->text, run->meter), component->text, false};
    if (component->kind == TERM_CASE)
        return (struct place){omg_union_member(place.node, component, run->meter), NULL, false};
    if (component->kind == TERM_INDEX) {
        node = first_member(run, place);
        for (long i = (long)component->number; node && i; i--)
            node = next_member(run, place, node);
    } else {
        node = field_seek(place.node->children, NULL, run->meter);
        for (long i = (long)component->number; node && i; i--)
            node = field_seek(node->next, NULL, run->meter);
    }
    return (struct place){node, NULL, component->kind == TERM_INDEX};
}

/* Stops before _length, _type_id and _repos_id. */
static struct place locate(const struct run *run, const struct term *field)
{
    struct place place = {.node = run->root};

    meter_check_time(run->meter);
    const struct term *component = field->first;
    if (field->test == FIELD_OMG)
        place.node = omg_start(run->root, &component, run->meter);
    for (; place.node && component && component->kind < TERM_LENGTH; component = component->next)
        place = follow(run, place, component);
    return place;
}

/* For a field that the payload lacks: the header of its name after `previous`, if it is a plain $name. */
static const struct message_header *next_header(const struct run *run, const struct term *field,
                                                const struct message_header *previous)
{
    if (field->detail != FIELD_OR_HEADER || field->first->next ||
        !meter_add_steps(run->meter, run->event->header_count))
        return NULL;
    return event_next_header(run->event, field->first->text, previous);
}

static struct value header_value(const struct run *run, const struct message_header *header)
{
    if (!header || !meter_add_steps(run->meter, header->size / METER_BYTES_PER_STEP))
        return failed;
    return (struct value){.kind = VALUE_FIELD, .text = header->value};
}

static struct value type_of(const xmlNode *node)
{
    const char *name =
        node->type == XML_ELEMENT_NODE ? field_attribute(node, SCHEMA_INSTANCE_NAMESPACE, "type") : NULL;

    if (!name)
        name = (const char *)node->name;
    return (struct value){.kind = VALUE_STRING, .text = strchr(name, ':') ? strchr(name, ':') + 1 : name};
}

static struct value evaluate_field(const struct run *run, const struct term *field)
{
    struct place place = locate(run, field);
    double length = 0;
    const char *told = field->test == FIELD_OMG ? omg_field_text(run->root, place.node, field) : NULL;

    if (told)
        return (struct value){.kind = VALUE_STRING, .text = told};
    if (!place.node)
        return header_value(run, next_header(run, field, NULL));
    if (field->type == TYPE_NODES)
        return node_value(run, place.node);
    if (field->type == TYPE_STRING)
        return type_of(place.node);
    for (const xmlNode *member = first_member(run, place); member; member = next_member(run, place, member))
        length++;
    return number_value(VALUE_NUMBER, length);
}

static bool in_order(enum operation operation, int order)
{
    switch (operation) {
    case OPERATION_EQUAL:
        return order == 0;
    case OPERATION_UNEQUAL:
        return order != 0;
    case OPERATION_LESS:
        return order < 0;
    case OPERATION_LESS_EQUAL:
        return order <= 0;
    case OPERATION_GREATER:
        return order > 0;
    default:
        return order >= 0;
    }
}

/* How both operands are read: the kinds are declared from the weakest claim to the strongest. */
static enum value_kind common_kind(const struct value *left, const struct value *right)
{
    return left->kind > right->kind ? left->kind : right->kind;
}

/* The size of an integer that fits in 64 bits. It may end in ".0", as a decimal does. */
static bool read_magnitude(const struct value *value, uint64_t *magnitude)
{
    const char *digits = value->text ? value->text : value->literal;
    char *end = NULL;

    if (!digits)
        return false;
    errno = 0;
    *magnitude = strtoull(digits + strspn(digits, " \t\r\n+-"), &end, 10);
    if (*end == '.')
        end += 1 + strspn(end + 1, "0");
    return !errno && !end[strspn(end, " \t\r\n")];
}

/* The order of two values that both read as `rounded`. */
static int order_exactly(const struct value *left, const struct value *right, double rounded)
{
    uint64_t first = 0;
    uint64_t second = 0;

    if (fabs(rounded) < ldexp(1, DBL_MANT_DIG) || !read_magnitude(left, &first) ||
        !read_magnitude(right, &second))
        return 0;
    return ((first > second) - (first < second)) * (rounded < 0 ? -1 : 1);
}

static struct value compare(enum operation operation, const struct value *left, const struct value *right)
{
    enum value_kind kind = common_kind(left, right);

    if (left->kind == VALUE_FAILED || right->kind == VALUE_FAILED)
        return failed;
    if (kind != VALUE_STRING || operation > OPERATION_UNEQUAL) {
        double first = read_as(left, kind);
        double second = read_as(right, kind);
        if (first == second)
            return boolean_value(in_order(operation, order_exactly(left, right, first)));
        if (!isnan(first) && !isnan(second))
            return boolean_value(in_order(operation, (first > second) - (first < second)));
    }
    return left->text && right->text ? boolean_value(in_order(operation, strcmp(left->text, right->text)))
                                     : failed;
}

/* In arithmetic a condition counts as 1 or 0. */
static double read_operand(const struct value *value, enum value_kind kind)
{
    return value->kind == VALUE_BOOLEAN ? value->number : read_as(value, kind);
}

static struct value calculate(enum operation operation, const struct value *left, const struct value *right)
{
    enum value_kind kind = common_kind(left, right) == VALUE_TIME ? VALUE_TIME : VALUE_NUMBER;
    double first = read_operand(left, kind);
    double second = read_operand(right, kind);

    switch (operation) {
    case OPERATION_ADD:
        return number_value(kind, first + second);
    case OPERATION_SUBTRACT:
        return number_value(kind, first - second);
    case OPERATION_MULTIPLY:
        return number_value(VALUE_NUMBER, first * second);
    default:
        return second == 0 ? failed : number_value(VALUE_NUMBER, first / second);
    }
}

static struct value find_header(const struct run *run, const struct value *wanted, const struct term *field)
{
    const struct message_header *header = next_header(run, field, NULL);
    struct value found = failed;

    for (; header && found.number == 0; header = next_header(run, field, header)) {
        struct value value = header_value(run, header);
        found = boolean_value(compare(OPERATION_EQUAL, wanted, &value).number != 0);
    }
    return found;
}

static struct value find_member(const struct run *run, const struct value *wanted, const struct term *field)
{
    struct place place = locate(run, field);
    size_t cost = wanted->text ? strlen(wanted->text) / METER_BYTES_PER_STEP : 0;
    bool found = false;

    if (!place.node)
        return find_header(run, wanted, field);
    for (const xmlNode *member = first_member(run, place);
         member && !found && meter_add_steps(run->meter, cost); member = next_member(run, place, member)) {
        struct value value = node_value(run, member);
        found = compare(OPERATION_EQUAL, wanted, &value).number != 0;
        xmlFree(value.storage);
    }
    return boolean_value(found);
}

static struct value evaluate_pair(const struct run *run, const struct term *term)
{
    struct value left = evaluate(run, term->first);
    struct value right = failed;
    struct value result = failed;

    if (left.kind == VALUE_FAILED)
        return failed;
    if (term->kind == TERM_IN)
        result = find_member(run, &left, term->first->next);
    else
        right = evaluate(run, term->first->next);
    if (term->kind == TERM_COMPARE)
        result = compare(term->detail, &left, &right);
    else if (term->kind == TERM_ARITHMETIC)
        result = calculate(term->detail, &left, &right);
    else if (left.text && right.text)
        result = boolean_value(strstr(right.text, left.text) != NULL);
    xmlFree(left.storage);
    xmlFree(right.storage);
    return result;
}

static double evaluate_as(const struct run *run, const struct term *term, enum value_kind kind)
{
    struct value value = evaluate(run, term);
    double result = read_as(&value, kind);

    xmlFree(value.storage);
    return result;
}

/* From the left, and only as far as is needed: that is how `exist` guards a field. */
static struct value evaluate_logic(const struct run *run, const struct term *term)
{
    double undecided = term->kind == TERM_AND;

    TERM_EACH (operand, term) {
        double truth = evaluate_as(run, operand, VALUE_BOOLEAN);
        if (truth != undecided)
            return number_value(VALUE_BOOLEAN, truth);
    }
    return number_value(VALUE_BOOLEAN, undecided);
}

static struct value negate(const struct run *run, const struct term *operand)
{
    struct value value = evaluate(run, operand);
    struct value negated = number_value(VALUE_NUMBER, -read_operand(&value, VALUE_NUMBER));

    negated.literal = value.literal;
    xmlFree(value.storage);
    return negated;
}

static bool exists(const struct run *run, const struct term *field)
{
    const xmlNode *node = locate(run, field).node;

    return node ? !field_is_null(node) : next_header(run, field, NULL) != NULL;
}

static struct value evaluate(const struct run *run, const struct term *term)
{
    if (!meter_add_steps(run->meter, 1))
        return failed;
    switch (term->kind) {
    case TERM_OR:
    case TERM_AND:
        return evaluate_logic(run, term);
    case TERM_NOT:
        return number_value(VALUE_BOOLEAN, 1 - evaluate_as(run, term->first, VALUE_BOOLEAN));
    case TERM_NEGATE:
        return negate(run, term->first);
    case TERM_STRING:
        return (struct value){.kind = VALUE_STRING, .text = term->text};
    case TERM_NUMBER:
        return (struct value){.kind = VALUE_NUMBER, .number = term->number, .literal = term->text};
    case TERM_BOOLEAN:
        return number_value(VALUE_BOOLEAN, term->number);
    case TERM_NOW:
        return number_value(VALUE_TIME, (double)run->event->now / 1000);
    case TERM_FIELD:
        return evaluate_field(run, term);
    case TERM_GUARD:
        return boolean_value(evaluate_as(run, term->first, VALUE_BOOLEAN) == 1);
    case TERM_DEFAULT:
        return boolean_value(omg_is_default(locate(run, term->first).node));
    case TERM_EVENT_TYPE:
        return boolean_value(omg_has_type(run->root, term->first->text, term->first->next->text, run->meter));
    case TERM_EXIST:
        return boolean_value(exists(run, term->first));
    default:
        return evaluate_pair(run, term);
    }
}

bool constraint_holds(const struct term *tree, struct event *event, struct meter *meter)
{
    struct run run = {event_root(event), event, meter};

    return evaluate_as(&run, tree, VALUE_BOOLEAN) == 1;
}
