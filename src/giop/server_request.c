/* A request, from its header to its answer. */
#include "giop/server_private.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_PARKED = 1024 /* on one connection */
};

struct request {
    struct giop_request public;
    struct connection *connection;
    struct list link;
    struct giop_message *message;
    uint32_t id;
    enum giop_status status;
    bool is_parked;
    bool is_cancelled;
    void (*cancelled)(void *context);
    void *context;
    char key[];
};

void giop_send_message(struct connection *connection, struct cdr_writer *head, struct cdr_slice body)
{
    giop_finish(head, body.size);
    if (connection->state < LINGERING)
        stream_write(connection->arrival.stream,
                     (struct iovec[]){{head->bytes.data, head->bytes.size}, {(void *)body.data, body.size}},
                     body.size ? 2 : 1, STREAM_COPY);
    buffer_fini(&head->bytes);
}

static void free_request(struct request *request)
{
    struct connection *connection = request->connection;

    list_remove(&request->link);
    --*(request->is_parked ? &connection->parked_count : &connection->in_hand_count);
    connection->request_bytes -= request->message->body.size;
    connection->server->unanswered--;
    connection->has_oneway &= !request->public.oneway;
    giop_message_free(request->message);
    buffer_fini(&request->public.results.bytes);
    free(request);
}

static void answer(struct giop_request *public, const char *detail)
{
    struct request *request = CONTAINER_OF(public, struct request, public);
    struct connection *connection = request->connection;

    if (!public->oneway) {
        struct cdr_writer head = {.format = public->results.format};

        giop_begin_reply(&head, request->id, request->status, detail);
        giop_send_message(connection, &head, cdr_written(&public->results));
    }
    free_request(request);
    timer_start(connection->arrival.loop, &connection->review, 0);
}

static void restart_results(struct giop_request *request, enum giop_status status, const char *id)
{
    CONTAINER_OF(request, struct request, public)->status = status;
    request->results.failure = CDR_SOUND;
    buffer_truncate(&request->results.bytes, 0);
    cdr_write_identifier(&request->results, id);
}

void giop_begin_exception(struct giop_request *request, const char *id)
{
    restart_results(request, GIOP_STATUS_USER_EXCEPTION, id);
}

void giop_reply_exception(struct giop_request *request, enum giop_exception exception,
                          enum giop_completion completion, const char *reason)
{
    restart_results(request, GIOP_STATUS_SYSTEM_EXCEPTION, giop_exception_id(exception));
    cdr_write_ulong(&request->results, 0); /* the minor code */
    cdr_write_ulong(&request->results, completion);
    answer(request, reason);
}

void giop_reply(struct giop_request *request)
{
    if (request->results.failure)
        giop_reply_exception(request, giop_exception_of_failure(request->results.failure), GIOP_COMPLETED_YES,
                             request->results.problem);
    else
        answer(request, NULL);
}

bool giop_reject_arguments(struct giop_request *request)
{
    if (!request->arguments.failure)
        return false;
    giop_reply_exception(request, giop_exception_of_failure(request->arguments.failure), GIOP_COMPLETED_NO,
                         request->arguments.problem);
    return true;
}

bool giop_park(struct giop_request *public, void (*cancelled)(void *context), void *context)
{
    struct request *request = CONTAINER_OF(public, struct request, public);
    struct connection *connection = request->connection;

    if (public->oneway || request->is_cancelled || connection->state != SERVING ||
        (!request->is_parked && connection->parked_count == MOST_PARKED))
        return false;
    request->cancelled = cancelled;
    request->context = context;
    if (!request->is_parked) {
        request->is_parked = true;
        connection->in_hand_count--;
        connection->parked_count++;
        list_remove(&request->link);
        list_append(&connection->parked, &request->link);
        timer_start(connection->arrival.loop, &connection->review, 0);
    }
    return true;
}

static void cancel(struct request *request)
{
    struct connection *connection = request->connection;

    request->is_cancelled = true;
    if (!request->is_parked)
        return;
    request->is_parked = false;
    connection->parked_count--;
    connection->in_hand_count++;
    list_remove(&request->link);
    list_append(&connection->in_hand, &request->link);
    request->cancelled(request->context);
}

static struct request *find_request(struct list *requests, uint32_t id)
{
    LIST_EACH (link, requests)
        if (CONTAINER_OF(link, struct request, link)->id == id)
            return CONTAINER_OF(link, struct request, link);
    return NULL;
}

void giop_take_cancel(struct connection *connection, struct cdr_reader *reader)
{
    uint32_t id = cdr_read_ulong(reader);
    struct request *request = find_request(&connection->parked, id);

    if (request || (request = find_request(&connection->in_hand, id)))
        cancel(request);
}

static bool agree_on_code_sets(struct connection *connection, const struct giop_request_header *header)
{
    if (!header->has_code_sets)
        return true;
    connection->format.utf8 = header->char_set == GIOP_CODE_SET_UTF8;
    return (connection->format.utf8 || header->char_set == GIOP_CODE_SET_LATIN1 ||
            header->char_set == GIOP_CODE_SET_ASCII) &&
           (!header->wchar_set || header->wchar_set == GIOP_CODE_SET_UTF16 ||
            header->wchar_set == GIOP_CODE_SET_UCS2);
}

void giop_take_request(struct connection *connection, struct giop_message *message, struct cdr_reader *reader,
                       const struct giop_request_header *header)
{
    struct giop_server *server = connection->server;
    struct request *request = memory_new(sizeof *request + header->key_size + 1);
    bool agreed = agree_on_code_sets(connection, header);
    struct error error;

    reader->source.format.utf8 = connection->format.utf8 && message->format.minor > 0;
    if (message->oversized) {
        reader->failure = CDR_SOUND;
        cdr_fail(reader, CDR_MALFORMED, connection->framer.problem);
    }
    memcpy(request->key, header->key, header->key_size);
    request->public = (struct giop_request){.loop = connection->arrival.loop,
                                            .peer = connection->arrival.peer,
                                            .peer_name = connection->peer_name,
                                            .peer_subject = connection->peer_subject,
                                            .key = request->key,
                                            .key_size = header->key_size,
                                            .operation = header->operation,
                                            .paths = header->paths,
                                            .oneway = header->oneway,
                                            .arguments = *reader,
                                            .results.format = reader->source.format};
    request->connection = connection;
    request->message = message;
    request->id = header->id;
    list_append(&connection->in_hand, &request->link);
    connection->in_hand_count++;
    connection->request_bytes += message->body.size;
    connection->has_oneway = header->oneway;
    server->unanswered++;
    if (connection->peer_subject && !stream_check_peer(connection->arrival.stream, &error))
        giop_reply_exception(&request->public, GIOP_NO_PERMISSION, GIOP_COMPLETED_NO, error.text);
    else if (!agreed)
        giop_reply_exception(&request->public, GIOP_CODESET_INCOMPATIBLE, GIOP_COMPLETED_NO,
                             "use UTF-8 or ISO 8859-1, and UTF-16");
    else if (!giop_reject_arguments(&request->public))
        server->options.handle(&request->public, server->options.context);
}

void giop_cancel_parked(struct connection *connection)
{
    while (connection->parked_count)
        cancel(CONTAINER_OF(connection->parked.next, struct request, link));
}

void giop_free_requests(struct connection *connection)
{
    list_append_all(&connection->in_hand, &connection->parked);
    LIST_EACH (link, &connection->in_hand)
        free_request(CONTAINER_OF(link, struct request, link));
}
