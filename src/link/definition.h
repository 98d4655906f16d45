/* What defines a link, checked and as JSON, whether it comes from a [link NAME] section or is added to a
 * running broker. src/link runs the links; the management API stores the added ones.
 *
 * The members are the keys of the section that were given, with "on_demand" and "sign" as booleans and "mode"
 * and "soap" always present; "namespaces", the prefixes that its expressions use; and, in place of
 * "password_file", an added link's "password". Never show a record. Reading its files blocks. */
#pragma once

#include "frontend/module.h"
#include "topic/expression.h"

/* The kind of the records of added links, and of the statuses of all. The key is the link's name. */
#define RECORD_LINK "link"

/* Errors name the file and line. */
json_t *link_definition_from_section(const struct section *section, const struct namespaces *namespaces,
                                     struct error *error);

/* The record to store for a link that is to be added. Fails as ERROR_CONFLICT if the name is taken, and
 * otherwise as ERROR_INVALID. */
json_t *link_definition_admit(const struct module_wiring *wiring, const char *name, json_t *request,
                              struct error *error);

/* Refuses a link that signs, unless the broker can. */
bool link_definition_check_sign(const json_t *record, bool can_sign, struct error *error);

/* These read one part of a record. Each succeeds, and leaves its result alone, if there is no such part. */
bool link_definition_topics(const json_t *record, struct topic_expression **topics, struct error *error);
bool link_definition_policy(const json_t *record, struct qos_policy *policy, struct error *error);
bool link_definition_password(const json_t *record, char **password, struct error *error);
bool link_definition_tls(const json_t *record, struct tls **tls, struct error *error);
