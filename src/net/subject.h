/* The names in X.509 certificates, in one spelling that strcmp() can compare: "CN=site-b,O=Example", most
 * specific part first as in RFC 4514, in UTF-8. Pure functions; the results are for free(). */
#pragma once

#include "base/error.h"

#include <openssl/types.h>

/* NULL if a value is not text. */
char *subject_spell(const X509_NAME *name);

/* NULL unless the name has exactly one common name, and that has no NUL in it. */
char *subject_common_name(const X509_NAME *name);

/* Reads a name as OpenSSL, Java or Windows prints it: "CN=a,O=b", "O = b, CN = a" or "/O=b/CN=a". They
 * disagree on the direction, so it gives the spelling of both. */
bool subject_parse(const char *text, char *spellings[2], struct error *error);
