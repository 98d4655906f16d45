/* The XML Schema files of one folder, as documents and as one compiled schema. Private to src/filter. */
#pragma once

#include "base/error.h"

#include <libxml/xmlschemas.h>

#define SCHEMA_NAMESPACE "http://www.w3.org/2001/XMLSchema"
#define SCHEMA_ANY_TYPE "{" SCHEMA_NAMESPACE "}anyType"

struct schema_file {
    char *path;
    const char *name; /* the last part of the path */
    xmlDoc *document;
    char *uri;    /* its target namespace, or "" */
    bool adopted; /* it has none of its own, and `uri` is that of the first file that includes it */
};

struct schemas {
    struct schema_file *files;
    size_t count;
    xmlSchema *compiled; /* NULL if there are no files */
};

/* Zero-initialise `schemas`, and finish it even after a failure. Blocks. */
bool schemas_load(struct schemas *schemas, const char *folder, struct error *error);
void schemas_fini(struct schemas *schemas);

const struct schema_file *schema_file_of(const xmlNode *node);
bool schema_is(const xmlNode *node, const char *name);

/* The first child element of XML Schema's own with this name, or NULL. */
const xmlNode *schema_child(const xmlNode *node, const char *name);

/* For free(), or NULL: "{uri}local" for the QName in an attribute. */
char *schema_reference(const xmlNode *node, const char *attribute);

/* Puts "file:line: " in front of the error. Returns false. */
bool schema_blame(const xmlNode *node, struct error *error);

/* Sets the error to a message of libxml2's, without its line end. */
void schema_error(struct error *error, enum error_code code, const xmlError *cause);
