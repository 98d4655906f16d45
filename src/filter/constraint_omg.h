/* What the constraints of a CORBA filter have beyond the others. Private to src/filter.
 *
 * They see an event as a CORBA consumer would. An Any is the body of a structured event of the type "%ANY",
 * and any other payload has its root's namespace and name as its type, and its children as filterable data.
 * They know unions, repository ids and bare enumerators, by the attributes that docs/corba.md lists.
 *
 * Two forms serve to join the constraints of several filters into one selector. `{ CONSTRAINT }` is false
 * where the constraint fails, so a missing field spoils no other. `_event_type('DOMAIN', 'TYPE')` tests the
 * event's type, with "*" for any run of characters. */
#pragma once

#include "filter/field.h"
#include "filter/term.h"

/* The node from which a field's components lead. Moves `component` past one that leads nowhere else. */
const xmlNode *omg_start(const xmlNode *root, const struct term **component, struct meter *meter);

/* Whether a field of this name can have a value, though the document has no node of that name. */
bool omg_is_implied(const char *name);

/* That value, or a type's name or id; otherwise NULL. `node` is where the field has led, or NULL. */
const char *omg_field_text(const xmlNode *root, const xmlNode *node, const struct term *field);

const xmlNode *omg_union_member(const xmlNode *node, const struct term *label, struct meter *meter);
bool omg_is_default(const xmlNode *discriminator); /* which may be NULL */
bool omg_has_type(const xmlNode *root, const char *domain, const char *type, struct meter *meter);
