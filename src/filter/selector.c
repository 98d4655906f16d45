#include "filter/selector_private.h"

#include "base/hash_table.h"
#include "base/memory.h"
#include "base/text.h"
#include "filter/constraint.h"
#include "filter/xpath.h"

#include <sodium/utils.h>
#include <stdlib.h>
#include <string.h>

enum dialect {
    DIALECT_UNKNOWN,
    DIALECT_XPATH,
    DIALECT_ITEM_FILTER,
    DIALECT_ENVELOPE_1_1,
    DIALECT_ENVELOPE_1_2,
    DIALECT_CONSTRAINT,
    DIALECT_OMG
};

static enum dialect find_dialect(const char *uri)
{
    char *trimmed = uri ? text_trimmed(uri, strlen(uri)) : NULL;
    enum dialect dialect = DIALECT_UNKNOWN;

    if (!trimmed || !*trimmed || text_equal(trimmed, SELECTOR_DIALECT_XPATH))
        dialect = DIALECT_XPATH;
    else if (text_equal(trimmed, SELECTOR_DIALECT_ITEM_FILTER))
        dialect = DIALECT_ITEM_FILTER;
    else if (text_equal(trimmed, SELECTOR_DIALECT_ENVELOPE_1_1))
        dialect = DIALECT_ENVELOPE_1_1;
    else if (text_equal(trimmed, SELECTOR_DIALECT_ENVELOPE_1_2))
        dialect = DIALECT_ENVELOPE_1_2;
    else if (text_equal(trimmed, SELECTOR_DIALECT_CONSTRAINT))
        dialect = DIALECT_CONSTRAINT;
    else if (text_equal(trimmed, SELECTOR_DIALECT_OMG))
        dialect = DIALECT_OMG;
    free(trimmed);
    return dialect;
}

bool selector_dialect_known(const char *dialect)
{
    return find_dialect(dialect) != DIALECT_UNKNOWN;
}

static struct selector *selector_new(enum selector_form form, const void *body, size_t size,
                                     const struct buffer *key)
{
    struct selector *selector = memory_new(sizeof *selector + size);
    unsigned char digest[HASH_DIGEST_SIZE];

    atomic_init(&selector->references, 1);
    selector->form = (uint8_t)form;
    hash_digest(digest, key->data, key->size);
    sodium_bin2base64(selector->canonical, sizeof selector->canonical, digest, sizeof digest,
                      sodium_base64_VARIANT_ORIGINAL_NO_PADDING);
    memcpy(selector->body, body, size);
    return selector;
}

static bool is_far_step(const struct term *term)
{
    return term->kind == TERM_STEP && term->detail > AXIS_NAMESPACE;
}

static struct selector *selector_of_tree_take(struct term *tree, bool is_constraint)
{
    struct buffer key = {0};
    struct buffer packed = {0};

    buffer_append_byte(&key, is_constraint ? '$' : '/');
    term_write_key(tree, &key);
    struct selector *selector = term_pack(tree, &packed)
                                    ? selector_new(SELECTOR_PACKED, packed.data, packed.size, &key)
                                    : selector_new(SELECTOR_TREE, &tree, sizeof(struct term *), &key);
    selector->is_constraint = is_constraint;
    selector->is_plain_xpath = !is_constraint && xpath_is_plain(tree);
    selector->far_reaching = term_any(tree, is_far_step);
    if (selector->form == SELECTOR_PACKED)
        term_free(tree);
    buffer_fini(&key);
    buffer_fini(&packed);
    return selector;
}

struct selector *selector_compile(const char *dialect, const char *text, const struct namespaces *namespaces,
                                  struct error *error)
{
    enum dialect found = find_dialect(dialect);

    if (found == DIALECT_UNKNOWN) {
        error_set(error, ERROR_SELECTOR,
                  "the dialect \"%.200s\" is not known; use " SELECTOR_DIALECT_XPATH
                  " for XPath 1.0, or " SELECTOR_DIALECT_CONSTRAINT " for a constraint",
                  dialect);
        return NULL;
    }
    bool is_constraint = found == DIALECT_CONSTRAINT || found == DIALECT_OMG;
    struct term *tree = is_constraint ? constraint_parse(text, found == DIALECT_OMG, error)
                                      : xpath_parse(text, namespaces, found == DIALECT_ITEM_FILTER, error);
    if (!tree)
        return NULL;
    if ((found == DIALECT_ENVELOPE_1_1 || found == DIALECT_ENVELOPE_1_2) &&
        !xpath_leave_envelope(tree, found == DIALECT_ENVELOPE_1_2, error)) {
        term_free(tree);
        return NULL;
    }
    return selector_of_tree_take(tree, is_constraint);
}

struct selector *selector_both(const struct selector *left, const struct selector *right)
{
    struct buffer key = {0};

    if (!left || !right)
        return selector_ref(left ? left : right);
    struct selector *const parts[] = {selector_ref(left), selector_ref(right)};
    buffer_printf(&key, "&%s%s", left->canonical, right->canonical);
    struct selector *selector = selector_new(SELECTOR_BOTH, parts, sizeof parts, &key);
    buffer_fini(&key);
    return selector;
}

const struct term *selector_tree(const struct selector *selector, struct term_room *room)
{
    return selector->form == SELECTOR_TREE ? selector->body[0].tree
                                           : term_unpack((const char *)selector->body, room);
}

struct selector *selector_ref(const struct selector *selector)
{
    struct selector *shared = (struct selector *)selector;

    if (shared)
        atomic_fetch_add_explicit(&shared->references, 1, memory_order_relaxed);
    return shared;
}

void selector_unref(struct selector *selector)
{
    if (!selector || atomic_fetch_sub_explicit(&selector->references, 1, memory_order_acq_rel) != 1)
        return;
    if (selector->form == SELECTOR_TREE)
        term_free(selector->body[0].tree);
    for (size_t i = 0; selector->form == SELECTOR_BOTH && i < 2; i++)
        selector_unref(selector->body[i].part);
    free(selector);
}

const char *selector_canonical(const struct selector *selector)
{
    return selector->canonical;
}

static bool is_now(const struct term *term)
{
    return term->kind == TERM_NOW;
}

bool selector_uses_time(const struct selector *selector)
{
    struct term_room room;

    if (selector->form == SELECTOR_BOTH)
        return selector_uses_time(selector_part(selector, 0)) ||
               selector_uses_time(selector_part(selector, 1));
    return term_any(selector_tree(selector, &room), is_now);
}

/* Whether a term can lead out of the subtree in which it starts. */
static bool escapes(const struct term *term)
{
    return (term->kind == TERM_STEP && term->detail > AXIS_DESCENDANT_OR_SELF) ||
           (term->kind == TERM_PATH && term->detail == PATH_FROM_DOCUMENT) ||
           (term->kind == TERM_FUNCTION && text_equal(term->text, "id"));
}

static bool path_may_read(const struct term *path, const char *name)
{
    const struct term *step = path->first;

    TERM_EACH (part, path)
        if (term_any(part, escapes))
            return true;
    if (path->detail == PATH_FROM_PRIMARY || !step)
        return true;
    if (path->detail == PATH_FROM_DOCUMENT) {
        if (step->detail != AXIS_CHILD || step->first)
            return true;
        step = step->next;
    }
    while (step && step->detail == AXIS_SELF && !step->first)
        step = step->next;
    if (step && step->detail == AXIS_ATTRIBUTE)
        return false;
    return !step || step->detail != AXIS_CHILD || step->test != TEST_NAME || text_equal(step->text, name);
}

static bool term_may_read(const struct term *term, const char *name)
{
    if (term->kind == TERM_FIELD)
        return term->test == FIELD_OMG || !term->first || term->first->kind != TERM_NAME ||
               text_equal(term->first->text, name);
    if (term->kind == TERM_PATH)
        return path_may_read(term, name);
    if (term->kind == TERM_FILTER || escapes(term))
        return true;
    TERM_EACH (child, term)
        if (term_may_read(child, name))
            return true;
    return false;
}

bool selector_may_read(const struct selector *selector, const char *name)
{
    struct term_room room;

    if (selector->form == SELECTOR_BOTH)
        return selector_may_read(selector_part(selector, 0), name) ||
               selector_may_read(selector_part(selector, 1), name);
    return term_may_read(selector_tree(selector, &room), name);
}
