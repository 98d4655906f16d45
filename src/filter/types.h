/* The event types that the operator's XML Schemas define.
 *
 * A name is "{uri}local", with "{}" for no namespace, and stands for the global element and the named type
 * that are so called. A registry is immutable, and threads may share it: a reload builds a new
 * one. NULL is the empty registry wherever one is read. */
#pragma once

#include "filter/selector.h"
#include "filter/structured.h"

struct event_types;

/* Loads every *.xsd of `folder`; NULL gives an empty registry. A schema may import and include the other
 * files of the folder, and nothing else. An error reads "file:line: cause". */
struct event_types *event_types_load(const char *folder, struct error *error);
void event_types_free(struct event_types *types);

/* Fails as ERROR_FILTER, with the nearest name. */
bool event_types_known(const struct event_types *types, const char *name, struct error *error);

/* Visits, once each and nearest first, the names that the event is an instance of: its root element, its
 * xsi:type if that derives from the element's type, their base types, and the heads of its substitution
 * group. Reads the first tag only. The names live as long as the registry. */
void event_types_of(const struct event_types *types, const struct event *event,
                    void (*visit)(const char *name, void *context), void *context);
bool event_types_is(const struct event_types *types, const struct event *event, const char *name);

/* Visits the qualities of service that the event's type declares in xs:appinfo or inherits, each name once,
 * from the nearest ancestor that has it. Returns false if `visit` did. */
bool event_types_qualities(const struct event_types *types, const struct event *event, quality_visit *visit,
                           void *context, struct error *error);

/* Visits every declared quality, so that a bad one is refused at the start; the error gets "file:line: ". */
bool event_types_check_qualities(const struct event_types *types, quality_visit *visit, void *context,
                                 struct error *error);

/* Fails as ERROR_SELECTOR, with the nearest name, if the selector names a field that neither the type `name`
 * nor any of its subtypes can have; as event_types_known() for an unknown type. */
bool event_types_check_selector(const struct event_types *types, const char *name,
                                const struct selector *selector, struct error *error);

/* Fails as ERROR_PAYLOAD, with the validator's message. Any thread. */
bool event_types_validate(const struct event_types *types, struct event *event, struct error *error);

/* A new array, in order of name, of {"name", "kind": "element" or "type", "abstract", "base": a type or null,
 * "head": an element or null, "fields": [names], "qualities": {name: value}, "file"}. The "base" of an
 * element is its type. Fields and qualities include inherited ones. */
json_t *event_types_to_json(const struct event_types *types);
