/* A file of wsdl/ and all that it imports as one document, which is what ?singleWsdl asks for. Any thread. */
#pragma once

#include "base/embedded.h"

/* `file` is a WSDL among embedded_wsdl. The caller frees the text. */
char *wsdl_single(const struct embedded_file *file);
