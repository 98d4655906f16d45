#include "link/upstream_client.h"

#include "base/text.h"
#include "wsn/server/request.h"
#include "xml/times.h"

#include <string.h>
#include <sys/param.h>

enum {
    FIRST_RETRY = 100,
    SHORTEST_LEASE = 500
};

struct client_request upstream_client_request(const struct module_wiring *wiring, struct loop *loop,
                                              struct source *source, const struct reference *to)
{
    /* The operator vouches for the host in the file, and not for others that the far side may name. */
    struct url *url = url_parse(to->address, NULL);
    bool trusted = source->configured && url && text_equal(url->origin, source->url->origin);

    url_free(url);
    return (struct client_request){
        .http = wiring->client,
        .loop = loop,
        .pool = wiring->pool,
        .to = to,
        .envelope = source->envelope,
        .version = source->version,
        .soap_action = source->soap_action,
        .action_memo = &source->action_memo,
        .user = source->user,
        .password = source->user ? source->password : NULL,
        .security = module_state(wiring, &security_module),
        .sign = source->sign,
        .tls = source->tls,
        .trusted = trusted,
        .timeout = wiring->settings->delivery_timeout,
    };
}

bool upstream_client_read_reference(const struct source *source, const struct client_reply *reply,
                                    struct reference *reference, struct error *error)
{
    if (!client_read_reference(reply, reference, error))
        return false;

    struct url *url = url_parse(reference->address, error);
    bool sound = url && (url->secure || !source->url->secure ||
                         error_set(error, ERROR_INVALID, "it is not HTTPS; set that broker's public URL"));
    url_free(url);
    if (sound)
        return true;
    reference_fini(reference);
    return error_prefix(error, "the far side gave an address that cannot be used: ");
}

bool upstream_client_is_wsnd(const struct reference *resource)
{
    enum resource_kind kind;
    char id[RANDOM_ID_SIZE];

    for (const char *path = resource->address; path && (path = strstr(path, WSN_PATH "/")); path++)
        if (wsn_path_parse(path, &kind, id) && *id)
            return true;
    return false;
}

enum upstream_client_answer upstream_client_classify(const struct client_reply *reply,
                                                     const struct reference *resource)
{
    if (reply->outcome == CLIENT_SUCCESS)
        return ANSWER_DONE;
    if (text_equal(reply->fault_name, "ResourceUnknownFault"))
        return ANSWER_GONE;

    /* A wsnd offers every operation, and says so when a resource is gone. Anything else, such as a proxy's
     * 404, must not make us give up the messages that wait there. */
    if (upstream_client_is_wsnd(resource))
        return ANSWER_FAILED;
    if (reply->error.code == ERROR_NOT_FOUND)
        return ANSWER_GONE;
    int status = reply->http->status;
    bool declined = status / 100 == 2 || status == 400 || status == 405 || status == 500 || status == 501;
    return declined && reply->outcome != CLIENT_FAILED ? ANSWER_DECLINED : ANSWER_FAILED;
}

bool upstream_client_refuses_lease(const struct client_reply *reply)
{
    return text_starts(reply->fault_name, "Unacceptable") &&
           text_ends(reply->fault_name, "TerminationTimeFault");
}

int64_t upstream_client_shorter_lease(const struct client_reply *reply, int64_t asked)
{
    const char *now = xml_child_text(reply->fault.detail, NULL, "Timestamp");
    const char *latest = xml_child_text(reply->fault.detail, NULL, "MaximumTime");
    int64_t start;
    int64_t end;
    bool stated = now && latest && xsd_parse_time(now, &start, NULL) && xsd_parse_time(latest, &end, NULL) &&
                  end - start < asked;
    int64_t shorter = stated ? end - start : asked / 2;
    return shorter >= SHORTEST_LEASE ? shorter : 0;
}

int64_t upstream_client_retry_delay(const struct settings *settings, unsigned failures,
                                    const struct client_reply *reply)
{
    int64_t longest = settings->federation_longest_retry;
    int64_t delay = random_backoff(failures, MIN(FIRST_RETRY, longest), longest);

    return reply ? MAX(delay, reply->http->retry_after) : delay;
}
