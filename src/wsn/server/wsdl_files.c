#include "wsn/server/wsdl_files.h"

#include "base/embedded.h"
#include "base/text.h"
#include "wsn/server/wsdl_single.h"
#include "xml/escape.h"

#include <stdlib.h>
#include <strings.h>

#define DEFAULT_BASE_URL "http://127.0.0.1:8420"
#define LOCATION "ocation=\"" /* of both location and schemaLocation */

static bool query_starts(const struct http_request *request, const char *word)
{
    return request->query && strncasecmp(request->query, word, strlen(word)) == 0;
}

bool wsdl_files_is_asked(const struct http_request *request)
{
    return query_starts(request, "wsdl") || query_starts(request, "singleWsdl");
}

static void serve(const struct wsn_services *services, struct http_request *request,
                  const struct embedded_file *file)
{
    char *base = wsn_base_url(services, request);
    char *single =
        query_starts(request, "singleWsdl") && text_ends(file->name, ".wsdl") ? wsdl_single(file) : NULL;
    struct buffer text = {0};
    const char *rest = single ? single : file->data;
    for (const char *found; (found = strstr(rest, LOCATION));) {
        found += strlen(LOCATION);
        buffer_append(&text, rest, (size_t)(found - rest));
        rest = found;
        if (text_starts(rest, DEFAULT_BASE_URL)) {
            xml_escape_attribute(&text, base);
            rest += strlen(DEFAULT_BASE_URL);
        } else if (!text_starts(rest, "http://")) { /* a consumer's address is not ours */
            xml_escape_attribute(&text, base);
            buffer_append_text(&text, DESCRIPTION_PATH "/");
        }
    }
    buffer_append_text(&text, rest);
    http_reply(request, 200, "text/xml; charset=utf-8", text.data, text.size);
    buffer_fini(&text);
    free(single);
    free(base);
}

void wsdl_files_serve(const struct wsn_services *services, struct http_request *request)
{
    serve(services, request, embedded_find(embedded_wsdl, "wsnd.wsdl"));
}

void wsdl_files_serve_part(struct http_request *request, void *services)
{
    const struct embedded_file *file =
        *request->rest ? embedded_find(embedded_wsdl, request->rest + 1) : NULL;
    if (!file) {
        http_reply_text(request, 404, "there is no such file; start at " WSN_PATH "?wsdl");
    } else if (!text_equal(request->method, "GET")) {
        http_reply_header(request, "Allow", "GET, HEAD");
        http_reply_text(request, 405, "this file can only be read");
    } else {
        serve(services, request, file);
    }
}
