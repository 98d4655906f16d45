#include "admin/console.h"

#include "base/embedded.h"
#include "base/memory.h"
#include "base/text.h"

extern const struct embedded_file embedded_console[];

static const struct {
    const char *ending;
    const char *type;
} media_types[] = {
    {".html", "text/html; charset=utf-8"},
    {".css", "text/css; charset=utf-8"},
    {".js", "text/javascript; charset=utf-8"},
    {".svg", "image/svg+xml"},
};

/* With Trusted Types required and no policy allowed, a script cannot turn text into markup at all. */
static const struct http_header headers[] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; "
     "trusted-types 'none'"},
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "same-origin"},
    {"Cache-Control", "no-cache"},
};

static const char *media_type_of(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(media_types); i++)
        if (text_ends(name, media_types[i].ending))
            return media_types[i].type;
    return "application/octet-stream";
}

static void serve_file(struct http_request *request, const char *name)
{
    const struct embedded_file *file = embedded_find(embedded_console, *name ? name : "index.html");

    if (!file) {
        http_reply_text(request, 404, "the console has no such file");
        return;
    }
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        http_reply_header(request, headers[i].name, headers[i].value);
    http_reply(request, 200, media_type_of(file->name), file->data, file->size);
}

static void serve(struct http_request *request, void *context)
{
    (void)context;
    if (!text_equal(request->method, "GET")) {
        http_reply_header(request, "Allow", "GET, HEAD");
        http_reply_text(request, 405, "the console takes GET");
    } else if (!*request->rest) {
        /* Relative, so that it holds behind a proxy that adds a prefix. */
        http_reply_header(request, "Location", "console/");
        http_reply_text(request, 301, "the console is at /console/");
    } else {
        serve_file(request, request->rest + 1);
    }
}

void console_route(struct http_listener *listener)
{
    http_listener_route(listener, &(struct http_route){.prefix = "/console", .handle = serve});
}
