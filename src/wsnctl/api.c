#include "wsnctl/api.h"

#include "base/text.h"
#include "topic/key.h"
#include "wsnctl/output.h"
#include "wsnctl/prefixes.h"

#include <stdlib.h>
#include <string.h>

struct answer {
    const struct session *session;
    struct error *error;
    struct buffer *bytes; /* if set, gets the body of a success, whose value is then null */
    json_t *value;
    bool arrived;
};

static void on_response(const struct http_response *response, void *context)
{
    struct answer *answer = context;
    answer->arrived = true;
    if (response->outcome != HTTP_ANSWERED) {
        error_set(answer->error, ERROR_UNAVAILABLE, "%s", response->problem);
        session_advise(answer->session, response->outcome == HTTP_UNREACHABLE, answer->error);
        return;
    }

    int status = response->status;
    if (response->truncated) {
        error_set(answer->error, ERROR_TOO_LARGE, "the broker's reply is too large; ask for less");
        return;
    }
    if (answer->bytes && status / 100 == 2) {
        buffer_append(answer->bytes, response->body, response->body_size);
        answer->value = json_null();
        return;
    }
    json_t *value = response->body_size
                        ? json_loadb(response->body, response->body_size, JSON_DECODE_ANY, NULL)
                        : json_null();
    if (value && status / 100 == 2) {
        answer->value = value;
        return;
    }
    const char *sentence = json_string_value(json_object_get(json_object_get(value, "error"), "message"));
    enum error_code code =
        client_code_of_status(status, status / 100 == 4 ? ERROR_INVALID : ERROR_UNAVAILABLE);
    if (sentence)
        error_set(answer->error, code, "%s", sentence);
    else
        error_set(answer->error, code, "%s answered HTTP %d %s, and not as wsnd's API does",
                  answer->session->url, status, http_reason(status));
    session_advise(answer->session, false, answer->error);
    json_decref(value);
}

static json_t *exchange(struct session *session, const char *method, const char *path, const json_t *body,
                        struct buffer *bytes, struct error *error)
{
    char *address = text_format("%s" API_PATH "%s", session->url, path);
    struct url *url = url_parse(address, error);
    free(address);
    if (!url)
        return NULL;

    const struct client_request *request = &session->request;
    char *text = body ? json_dumps(body, JSON_COMPACT | JSON_ENCODE_ANY) : NULL;
    struct answer answer = {.session = session, .error = error, .bytes = bytes};
    const struct http_call call = {
        .method = method,
        .url = url,
        .content_type = text_equal(method, "GET") ? NULL : "application/json",
        .body = &(struct iovec){text, text ? strlen(text) : 0},
        .body_count = text != NULL,
        .user = request->user,
        .password = request->password,
        .trusted = true,
        .timeout = request->timeout,
        .max_reply_size = request->max_reply_size,
        .done = on_response,
        .context = &answer,
    };
    http_client_send(request->http, request->loop, &call);
    reactor_run(session->reactor, &answer.arrived, TIME_NEVER);
    free(text);
    url_free(url);
    return answer.value;
}

json_t *api_call(struct session *session, const char *method, const char *path, const json_t *body,
                 struct error *error)
{
    return exchange(session, method, path, body, NULL, error);
}

bool api_fetch(struct session *session, const char *path, struct buffer *bytes, struct error *error)
{
    return exchange(session, "GET", path, NULL, bytes, error) != NULL;
}

bool api_change(struct session *session, const char *method, const char *path, const json_t *body,
                struct error *error)
{
    json_t *reply = api_call(session, method, path, body, error);
    if (!reply)
        return false;
    if (session->json)
        output_json_take(json_is_null(reply) ? json_object() : json_incref(reply));
    json_decref(reply);
    return true;
}

void api_add_parameter(struct buffer *path, const char *name, const char *value)
{
    if (!value)
        return;
    buffer_printf(path, "%c%s=", strchr(buffer_text(path), '?') ? '&' : '?', name);
    url_encode(path, value, "");
}

char *api_topic_key(struct session *session, const char *text, struct error *error)
{
    if (strpbrk(text, "{<") && topic_key_is_valid(text))
        return text_duplicate(text);
    struct namespaces *used = prefixes_for(session, text, error);
    const struct topic_source source = {.text = text, .namespaces = used};
    char *key = used ? topic_key_parse(&source, NULL, NULL, error) : NULL;
    namespaces_unref(used);
    return key;
}

char *api_id(const char *word)
{
    const char *start = strrchr(word, '/') ? strrchr(word, '/') + 1 : word;
    char *id = text_trimmed(start, strlen(start));
    struct buffer encoded = {0};

    /* An empty one would turn the path into that of the whole list. */
    url_encode(&encoded, *id ? id : "-", "");
    free(id);
    return buffer_take(&encoded);
}
