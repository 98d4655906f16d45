/* Serves the files of wsdl/, which are built into the program. They are open to all, since client generators
 * fetch them without credentials. */
#pragma once

#include "wsn/consumer_form.h"
#include "wsn/server/options.h"

#define DESCRIPTION_PATH WSN_PATH "/wsdl"

/* Whether the query is "?wsdl" or "?singleWsdl", as any toolkit spells it. */
bool wsdl_files_is_asked(const struct http_request *request);

/* Answers with wsnd.wsdl, its ports and imports pointing at this broker. */
void wsdl_files_serve(const struct wsn_services *services, struct http_request *request);

/* The handler of DESCRIPTION_PATH, whose context is the services: the same for any file. */
void wsdl_files_serve_part(struct http_request *request, void *services);
