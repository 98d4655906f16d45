/* A plan is a selector in disjunctive normal form, with all that cannot be looked up left out. Each
 * comparison of a path with a literal, and each test for presence, gives one clause. "or" joins the
 * alternatives of its operands, and knows nothing if one of them knows nothing. "and" multiplies them out,
 * or keeps the better operand alone where the product would be large. */
#include "filter/index_plan.h"

#include "base/memory.h"
#include "base/text.h"
#include "filter/constraint_omg.h"
#include "filter/field.h"
#include "filter/selector_private.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_PRODUCT = 16 /* alternatives that multiplying out "(a or b) and (c or d)" may make */
};

/* What is known of the nodes that a path reaches. */
struct subject {
    enum {
        SUBJECT_UNKNOWN,
        SUBJECT_DOCUMENT,
        SUBJECT_ROOT,
        SUBJECT_NAMED
    } kind;
    const char *name;
    const char *parent;
};

static const struct index_plan unknown = {0};

static struct index_plan plan_condition(const struct term *term, struct subject context, bool constraint);

static struct index_plan plan_of(struct clause clause)
{
    struct index_plan plan = {1, memory_new(sizeof(struct alternative))};

    plan.alternatives[0] = (struct alternative){.count = 1, .clauses = {clause}};
    return plan;
}

static bool same_values(const struct clause *left, const struct clause *right)
{
    return left->kind == right->kind && left->reading == right->reading &&
           text_equal(left->name, right->name) && text_equal(left->parent, right->parent);
}

static int rank(const struct clause *clause)
{
    return 2 * (int)clause->kind +
           (clause->kind == CLAUSE_RANGE && (isinf(clause->low) || isinf(clause->high)));
}

static void add_clause(struct alternative *alternative, struct clause clause)
{
    struct clause *clauses = alternative->clauses;

    for (size_t i = 0; clause.kind == CLAUSE_RANGE && i < alternative->count; i++) {
        if (same_values(&clauses[i], &clause)) {
            clause.low = fmax(clause.low, clauses[i].low);
            clause.high = fmin(clause.high, clauses[i].high);
            memmove(&clauses[i], &clauses[i + 1], (--alternative->count - i) * sizeof clause);
            break;
        }
    }
    size_t place = alternative->count;
    if (alternative->count < PLAN_MAX_CLAUSES)
        alternative->count++;
    for (; place && rank(&clauses[place - 1]) > rank(&clause); place--)
        if (place < PLAN_MAX_CLAUSES)
            clauses[place] = clauses[place - 1];
    if (place < PLAN_MAX_CLAUSES)
        clauses[place] = clause;
}

static int worst_rank(struct index_plan plan)
{
    int worst = 0;

    for (size_t i = 0; i < plan.count; i++)
        if (rank(plan.alternatives[i].clauses) > worst)
            worst = rank(plan.alternatives[i].clauses);
    return worst;
}

/* Takes both plans. */
static struct index_plan plan_both(struct index_plan left, struct index_plan right)
{
    size_t count = left.count * right.count;

    if (!count || (count > MAX_PRODUCT && left.count > 1 && right.count > 1)) {
        bool keep_left = !right.count || (left.count && worst_rank(left) <= worst_rank(right));
        free(keep_left ? right.alternatives : left.alternatives);
        return keep_left ? left : right;
    }
    struct index_plan plan = {count, memory_array(count, sizeof(struct alternative))};
    for (size_t i = 0; i < count; i++) {
        const struct alternative *other = &right.alternatives[i % right.count];
        plan.alternatives[i] = left.alternatives[i / right.count];
        for (size_t k = 0; k < other->count; k++)
            add_clause(&plan.alternatives[i], other->clauses[k]);
    }
    free(left.alternatives);
    free(right.alternatives);
    return plan;
}

/* Takes both plans. */
static struct index_plan plan_either(struct index_plan left, struct index_plan right)
{
    if (!left.count || !right.count) {
        free(left.alternatives);
        free(right.alternatives);
        return unknown;
    }
    left.alternatives =
        memory_resize(left.alternatives, left.count + right.count, sizeof(struct alternative));
    memcpy(left.alternatives + left.count, right.alternatives, right.count * sizeof(struct alternative));
    left.count += right.count;
    free(right.alternatives);
    return left;
}

static struct subject named_within(struct subject parent, const char *name)
{
    struct subject subject = {SUBJECT_NAMED, name, PARENT_ANY};

    if (parent.kind == SUBJECT_ROOT)
        subject.parent = PARENT_ROOT;
    else if (parent.kind == SUBJECT_NAMED && !text_equal(parent.name, PARENT_ROOT))
        subject.parent = parent.name;
    return subject;
}

static struct subject take_step(struct subject from, const struct term *step)
{
    const struct subject anywhere = {SUBJECT_UNKNOWN, NULL, NULL};

    if (step->detail == AXIS_SELF)
        return from;
    if (from.kind == SUBJECT_DOCUMENT && step->detail == AXIS_CHILD && step->test <= TEST_ANY_NAME)
        return (struct subject){SUBJECT_ROOT, NULL, NULL};
    /* The index takes each text node of an element as one more value of that element. */
    if (from.kind == SUBJECT_NAMED && step->detail == AXIS_CHILD && step->test == TEST_TEXT)
        return from;
    if (step->test != TEST_NAME || step->detail == AXIS_NAMESPACE)
        return anywhere;
    return named_within(step->detail <= AXIS_ATTRIBUTE ? from : anywhere, step->text);
}

/* Follows an XPath, and adds to `*plan` what its predicates demand if it is to reach any node. */
static struct subject follow_path(const struct term *path, struct subject subject, struct index_plan *plan)
{
    if (path->detail != PATH_FROM_CONTEXT)
        subject =
            (struct subject){.kind = path->detail == PATH_FROM_DOCUMENT ? SUBJECT_DOCUMENT : SUBJECT_UNKNOWN};
    TERM_EACH (step, path) {
        if (step->kind != TERM_STEP)
            continue;
        subject = take_step(subject, step);
        TERM_EACH (predicate, step)
            *plan = plan_both(*plan, plan_condition(predicate, subject, false));
    }
    return subject;
}

static struct subject follow_field(const struct term *field)
{
    struct subject subject = {SUBJECT_ROOT, NULL, NULL};
    bool after_name = false;

    TERM_EACH (component, field) {
        if (component->kind == TERM_NAME) {
            subject = named_within(subject, component->text);
        } else if (component->kind == TERM_INDEX && after_name && !component->next) {
            /* The members of a JSON array go by its name, one level further down. */
            subject.parent = PARENT_ANY;
        } else {
            subject.kind = SUBJECT_UNKNOWN;
        }
        /* The properties of a structured event go by their own names, not by their list's or by "value". */
        if (component->kind == TERM_NAME && field_names_properties(component->text) &&
            (!component->next || component->next->kind != TERM_NAME))
            return (struct subject){0};
        after_name = component->kind == TERM_NAME;
    }
    if (field->test == FIELD_OMG && subject.kind == SUBJECT_NAMED)
        return omg_is_implied(subject.name) ? (struct subject){0}
                                            : named_within((struct subject){0}, subject.name);
    return subject;
}

static bool is_reference(const struct term *term)
{
    return term->kind == TERM_PATH || term->kind == TERM_FIELD;
}

static struct subject follow(const struct term *term, struct subject context, struct index_plan *plan)
{
    return term->kind == TERM_PATH ? follow_path(term, context, plan) : follow_field(term);
}

static bool is_literal(const struct term *term)
{
    return term->kind == TERM_STRING || term->kind == TERM_NUMBER ||
           (term->kind == TERM_NEGATE && term->first->kind == TERM_NUMBER);
}

static struct index_plan plan_value(struct subject subject, enum operation operation,
                                    const struct term *literal, bool constraint)
{
    double number = literal->kind == TERM_NEGATE ? -literal->first->number : literal->number;
    struct clause clause = {.name = subject.name, .parent = subject.parent};

    if (subject.kind != SUBJECT_NAMED || operation == OPERATION_UNEQUAL)
        return unknown;
    if (operation == OPERATION_EQUAL && literal->kind == TERM_STRING) {
        clause.kind = CLAUSE_TEXT;
        clause.text = literal->text;
        return plan_of(clause);
    }
    if (isnan(number))
        return unknown;
    if (constraint)
        clause.reading = literal->kind == TERM_STRING ? READING_DECIMAL_OR_TEXT : READING_DECIMAL;
    clause.kind = operation == OPERATION_EQUAL ? CLAUSE_NUMBER : CLAUSE_RANGE;
    clause.low = operation == OPERATION_LESS || operation == OPERATION_LESS_EQUAL ? -INFINITY : number;
    clause.high = operation >= OPERATION_GREATER ? INFINITY : number;
    return plan_of(clause);
}

static enum operation mirrored(enum operation operation)
{
    if (operation <= OPERATION_UNEQUAL)
        return operation;
    return operation >= OPERATION_GREATER ? operation - 2 : operation + 2;
}

/* number(path) compares as the path's first node does, and so does string(path) with text that is not empty.
 */
static const struct term *without_conversion(const struct term *term, const struct term *literal)
{
    if (term->kind != TERM_FUNCTION)
        return term;
    bool same = literal->kind == TERM_STRING ? text_equal(term->text, "string") && *literal->text
                                             : text_equal(term->text, "number");
    return same ? term->first : term;
}

static struct index_plan plan_comparison(const struct term *term, struct subject context, bool constraint)
{
    bool reversed = is_literal(term->first);
    const struct term *literal = reversed ? term->first : term->first->next;
    const struct term *reference = without_conversion(reversed ? term->first->next : term->first, literal);
    enum operation operation = reversed ? mirrored(term->detail) : term->detail;
    struct index_plan plan = unknown;

    if (!is_literal(literal) || !is_reference(reference))
        return unknown;
    /* A conversion gives "" or NaN for no node, which is unequal to the literal. */
    if (operation == OPERATION_UNEQUAL && reference != term->first && reference != term->first->next)
        return unknown;
    struct subject subject = follow(reference, context, &plan);
    const struct term *last = term_last(reference);
    if (term->kind == TERM_IN)
        subject = last && last->kind == TERM_NAME ? named_within((struct subject){0}, last->text)
                                                  : (struct subject){0};
    return plan_both(plan, plan_value(subject, operation, literal, constraint));
}

static struct index_plan plan_presence(const struct term *reference, struct subject context)
{
    struct index_plan plan = unknown;
    struct subject subject = follow(reference, context, &plan);

    if (subject.kind != SUBJECT_NAMED)
        return plan;
    return plan_both(plan, plan_of((struct clause){
                               .kind = CLAUSE_PRESENT, .name = subject.name, .parent = subject.parent}));
}

static struct index_plan plan_condition(const struct term *term, struct subject context, bool constraint)
{
    struct index_plan plan = unknown;

    switch (term->kind) {
    case TERM_AND:
        TERM_EACH (operand, term)
            plan = plan_both(plan, plan_condition(operand, context, constraint));
        return plan;
    case TERM_OR:
    case TERM_UNION:
        plan = plan_condition(term->first, context, constraint);
        for (const struct term *operand = term->first->next; operand && plan.count; operand = operand->next)
            plan = plan_either(plan, plan_condition(operand, context, constraint));
        return plan;
    case TERM_COMPARE:
    case TERM_IN:
        return plan_comparison(term, context, constraint);
    case TERM_PATH:
    case TERM_FIELD:
        return plan_presence(term, context);
    case TERM_EXIST:
    case TERM_GUARD:
        return plan_condition(term->first, context, constraint);
    case TERM_FUNCTION:
        return text_equal(term->text, "boolean") ? plan_condition(term->first, context, constraint) : unknown;
    default:
        return unknown;
    }
}

struct index_plan index_plan_selector(const struct selector *selector)
{
    struct term_room room;

    if (selector->form == SELECTOR_BOTH)
        return plan_both(index_plan_selector(selector_part(selector, 0)),
                         index_plan_selector(selector_part(selector, 1)));
    return plan_condition(selector_tree(selector, &room), (struct subject){.kind = SUBJECT_ROOT},
                          selector->is_constraint);
}
