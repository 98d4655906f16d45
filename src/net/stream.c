#include "net/stream.h"

#include "base/memory.h"
#include "net/reactor_private.h"
#include "net/tls_private.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <uv.h>

enum {
    MOST_PARTS = 1024, /* in one system call */
    RECORD_SIZE = 16384,
    MOST_UNSENT_BYTES = 64 * 1024,
    READS_PER_TURN = 4,
    RECORDS_PER_TURN = 16
};

enum state {
    CONNECTING,
    HANDSHAKING,
    OPEN,
    FAILED,
    CLOSED
};

/* A run of bytes that waits to be sent. */
struct segment {
    struct segment *next;
    const char *data;
    size_t size;
    char copy[];
};

struct stream {
    uv_poll_t poll;
    struct loop *loop;
    const struct stream_handler *handler;
    void *owner;
    SSL *session;
    struct segment *first;
    struct segment *last;
    size_t backlog;
    int descriptor;
    int events;      /* those being watched */
    int write_error; /* an errno */
    enum state state;
    bool paused;
    bool at_end;
    bool tls_wants_write;
    bool heard_http; /* in place of a handshake */
};

static void on_events(uv_poll_t *poll, int status, int events);

static int wanted_events(const struct stream *stream)
{
    if (stream->state == CONNECTING)
        return UV_WRITABLE;
    if (stream->state == HANDSHAKING)
        return stream->tls_wants_write ? UV_WRITABLE : UV_READABLE;
    if (stream->state != OPEN)
        return 0;
    return (stream->paused || stream->at_end ? 0 : UV_READABLE) |
           (stream->first || stream->write_error || stream->tls_wants_write ? UV_WRITABLE : 0);
}

/* A change costs system calls; a request and a reply that fit the socket's buffer make none. */
static void watch(struct stream *stream)
{
    int events = wanted_events(stream);

    if (stream->state != CLOSED && events != stream->events) {
        stream->events = events;
        uv_poll_start(&stream->poll, events, on_events);
    }
}

static void drop_sent(struct stream *stream, size_t size)
{
    stream->backlog -= size;
    while (stream->first && size >= stream->first->size) {
        struct segment *segment = stream->first;

        size -= segment->size;
        stream->first = segment->next;
        free(segment);
    }
    if (stream->first) {
        stream->first->data += size;
        stream->first->size -= size;
    }
}

static void fail(struct stream *stream, const char *problem)
{
    stream->state = FAILED;
    drop_sent(stream, stream->backlog);
    stream->handler->ended(stream->owner, problem);
}

static void fail_tls(struct stream *stream)
{
    struct error error;

    tls_describe_failure(stream->session, &error);
    fail(stream, error.text);
}

/* Parts are gathered into full records. A retry offers the same bytes or more, as OpenSSL demands. */
static size_t transmit_tls(struct stream *stream, const struct iovec *parts, size_t count)
{
    char record[RECORD_SIZE];
    size_t size = 0;

    for (size_t i = 0; i < count && size < sizeof record; i++) {
        size_t taken = parts[i].iov_len < sizeof record - size ? parts[i].iov_len : sizeof record - size;

        if (taken)
            memcpy(record + size, parts[i].iov_base, taken);
        size += taken;
    }
    if (!size)
        return 0;
    ERR_clear_error();
    int sent = SSL_write(stream->session, record, (int)size);
    if (sent > 0)
        return (size_t)sent;
    if (SSL_get_error(stream->session, sent) != SSL_ERROR_WANT_WRITE)
        stream->write_error = EPIPE;
    return 0;
}

static size_t transmit(struct stream *stream, const struct iovec *parts, size_t count)
{
    struct msghdr message = {.msg_iov = (struct iovec *)parts,
                             .msg_iovlen = count < MOST_PARTS ? count : MOST_PARTS};

    if (stream->session)
        return transmit_tls(stream, parts, message.msg_iovlen);

    ssize_t sent = count == 1 ? send(stream->descriptor, parts->iov_base, parts->iov_len, MSG_NOSIGNAL)
                              : sendmsg(stream->descriptor, &message, MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN && errno != EINTR)
        stream->write_error = errno;
    return sent < 0 ? 0 : (size_t)sent;
}

static void flush(struct stream *stream)
{
    for (int left = stream->session ? RECORDS_PER_TURN : 1; left && stream->first; left--) {
        struct iovec parts[MOST_PARTS];
        size_t count = 0;

        for (struct segment *segment = stream->first; segment && count < MOST_PARTS; segment = segment->next)
            parts[count++] = (struct iovec){(void *)segment->data, segment->size};
        size_t sent = transmit(stream, parts, count);
        drop_sent(stream, stream->write_error ? stream->backlog : sent);
        if (!sent)
            break;
    }
}

static void keep(struct stream *stream, const char *data, size_t size, enum stream_bytes bytes)
{
    struct segment *segment = memory_resize(NULL, 1, sizeof *segment + (bytes == STREAM_COPY ? size : 0));

    segment->next = NULL;
    segment->data = bytes == STREAM_COPY ? memcpy(segment->copy, data, size) : data;
    segment->size = size;
    if (stream->first)
        stream->last->next = segment;
    else
        stream->first = segment;
    stream->last = segment;
    stream->backlog += size;
}

void stream_write(struct stream *stream, const struct iovec *parts, size_t count, enum stream_bytes bytes)
{
    if (stream->state != OPEN || stream->write_error)
        return;

    size_t sent = stream->first ? 0 : transmit(stream, parts, count);
    bool has_room = stream->session && sent == RECORD_SIZE;
    for (size_t i = 0; i < count && !stream->write_error; i++) {
        size_t skip = sent < parts[i].iov_len ? sent : parts[i].iov_len;

        if (skip < parts[i].iov_len)
            keep(stream, (const char *)parts[i].iov_base + skip, parts[i].iov_len - skip, bytes);
        sent -= skip;
    }
    if (has_room)
        flush(stream);
    watch(stream);
}

void stream_write_bytes(struct stream *stream, const void *data, size_t size)
{
    stream_write(stream, &(struct iovec){(void *)data, size}, 1, STREAM_COPY);
}

static void reach_end(struct stream *stream)
{
    stream->at_end = true;
    stream->handler->ended(stream->owner, NULL);
}

/* Each returns whether more is likely to be waiting. */
static bool read_plain(struct stream *stream, char *buffer)
{
    ssize_t size = recv(stream->descriptor, buffer, REACTOR_READ_SIZE, 0);

    if (size > 0)
        stream->handler->received(stream->owner, buffer, (size_t)size);
    else if (size == 0)
        reach_end(stream);
    else if (errno != EAGAIN && errno != EINTR)
        fail(stream, strerror(errno));
    return size == REACTOR_READ_SIZE;
}

/* The buffer holds a whole record and OpenSSL does not read ahead, so nothing waits where poll cannot see. */
static bool read_tls(struct stream *stream, char *buffer)
{
    ERR_clear_error();
    int size = SSL_read(stream->session, buffer, REACTOR_READ_SIZE);
    int reason = size > 0 ? SSL_ERROR_NONE : SSL_get_error(stream->session, size);

    stream->tls_wants_write = reason == SSL_ERROR_WANT_WRITE;
    if (size > 0)
        stream->handler->received(stream->owner, buffer, (size_t)size);
    else if (reason == SSL_ERROR_ZERO_RETURN)
        reach_end(stream);
    else if (reason != SSL_ERROR_WANT_READ && reason != SSL_ERROR_WANT_WRITE)
        fail_tls(stream);
    return size > 0 && (size == RECORD_SIZE || stream->write_error);
}

static void receive(struct stream *stream)
{
    char *buffer = reactor_read_buffer(stream->loop);

    for (int left = READS_PER_TURN; left && stream->state == OPEN && !stream->paused && !stream->at_end;
         left--)
        if (!(stream->session ? read_tls(stream, buffer) : read_plain(stream, buffer)))
            break;
}

static int pending_error(const struct stream *stream)
{
    int code = 0;
    socklen_t size = sizeof code;

    return getsockopt(stream->descriptor, SOL_SOCKET, SO_ERROR, &code, &size) == 0 ? code : errno;
}

static void become_open(struct stream *stream)
{
    stream->state = OPEN;
    stream->handler->opened(stream->owner);
}

static void finish_connecting(struct stream *stream)
{
    int code = pending_error(stream);

    if (code)
        fail(stream, strerror(code));
    else
        become_open(stream);
}

static void shake_hands(struct stream *stream)
{
    ERR_clear_error();
    int result = SSL_do_handshake(stream->session);
    int reason = SSL_get_error(stream->session, result);

    stream->tls_wants_write = reason == SSL_ERROR_WANT_WRITE;
    stream->heard_http = ERR_GET_REASON(ERR_peek_error()) == SSL_R_HTTP_REQUEST;
    if (result == 1)
        become_open(stream);
    else if (reason != SSL_ERROR_WANT_READ && reason != SSL_ERROR_WANT_WRITE)
        fail_tls(stream);
}

static void transfer(struct stream *stream, bool failed, int events)
{
    size_t backlog = stream->backlog;

    if (events & UV_WRITABLE)
        flush(stream);
    if (failed && !stream->write_error)
        stream->write_error = ECONNRESET;
    /* A peer that has stopped reading may have said why: that is read before the failure is told. */
    int write_error = stream->write_error;
    if (events & UV_READABLE || write_error || stream->tls_wants_write)
        receive(stream);
    if (stream->state != OPEN)
        return;
    if (write_error)
        fail(stream, strerror(write_error));
    else if (stream->backlog < backlog && stream->handler->sent)
        stream->handler->sent(stream->owner);
}

static void on_events(uv_poll_t *poll, int status, int events)
{
    struct stream *stream = CONTAINER_OF(poll, struct stream, poll);

    if (status < 0)
        stream->events = 0; /* libuv has stopped watching */
    if (stream->state == CONNECTING)
        finish_connecting(stream);
    else if (stream->state == HANDSHAKING)
        shake_hands(stream);
    else if (stream->state == OPEN)
        transfer(stream, status < 0, events);
    watch(stream);
}

static struct stream *stream_new(struct loop *loop, int descriptor, enum state state)
{
    struct stream *stream = memory_new(sizeof *stream);
    int yes = 1;

    if (uv_poll_init_socket(reactor_uv_loop(loop), &stream->poll, descriptor) != 0) {
        close(descriptor);
        free(stream);
        return NULL;
    }
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
    stream->loop = loop;
    stream->descriptor = descriptor;
    stream->state = state;
    watch(stream);
    return stream;
}

struct stream *stream_adopt(struct loop *loop, int descriptor)
{
    return stream_new(loop, descriptor, OPEN);
}

struct stream *stream_connect(struct loop *loop, const struct address *address, uint16_t port,
                              struct error *error)
{
    struct sockaddr_storage target;
    socklen_t size = address_to_socket(address, port, &target);
    int descriptor = socket(target.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (descriptor < 0 ||
        (connect(descriptor, (struct sockaddr *)&target, size) != 0 && errno != EINPROGRESS)) {
        error_set(error, ERROR_UNAVAILABLE, "%s", strerror(errno));
        if (descriptor >= 0)
            close(descriptor);
        return NULL;
    }

    /* Or the kernel would keep megabytes of a shared message for each peer that does not read. What has been
     * sent and awaits its acknowledgement does not count, so a long link is not slowed. */
    setsockopt(descriptor, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){MOST_UNSENT_BYTES}, sizeof(int));
    struct stream *stream = stream_new(loop, descriptor, CONNECTING);
    if (!stream)
        error_set(error, ERROR_SYSTEM, "the socket cannot be watched");
    return stream;
}

static void end_tls(struct stream *stream)
{
    if (!stream->session)
        return;
    if (stream->state == OPEN && !stream->first && !stream->write_error)
        SSL_shutdown(stream->session);
    SSL_free(stream->session);
    ERR_clear_error();
    stream->session = NULL;
    stream->tls_wants_write = false;
}

static void on_closed(uv_handle_t *handle)
{
    free(CONTAINER_OF(handle, struct stream, poll));
}

void stream_close(struct stream *stream)
{
    if (!stream)
        return;
    end_tls(stream);
    drop_sent(stream, stream->backlog);
    stream->state = CLOSED;
    uv_close((uv_handle_t *)&stream->poll, on_closed);
    close(stream->descriptor);
}

void stream_set_handler(struct stream *stream, const struct stream_handler *handler, void *owner)
{
    stream->handler = handler;
    stream->owner = owner;
}

bool stream_start_tls(struct stream *stream, struct tls *tls, const char *host)
{
    stream->session = tls_session_new(tls, host);
    stream->state = stream->session && SSL_set_fd(stream->session, stream->descriptor) ? HANDSHAKING : FAILED;
    stream->tls_wants_write = host != NULL; /* the client speaks first */
    watch(stream);
    return stream->state == HANDSHAKING;
}

bool stream_fall_back(struct stream *stream)
{
    if (!stream->heard_http)
        return false;
    end_tls(stream);
    stream->state = OPEN;
    return true;
}

char *stream_peer_name(const struct stream *stream)
{
    return stream->session ? tls_peer_name(stream->session) : NULL;
}

char *stream_peer_subject(const struct stream *stream)
{
    return stream->session ? tls_peer_subject(stream->session) : NULL;
}

bool stream_check_peer(const struct stream *stream, struct error *error)
{
    return !stream->session || tls_check_peer(stream->session, error);
}

size_t stream_backlog(const struct stream *stream)
{
    return stream->backlog;
}

size_t stream_undelivered(const struct stream *stream)
{
    int held = 0;

    return stream->backlog + (ioctl(stream->descriptor, SIOCOUTQ, &held) == 0 ? (size_t)held : 0);
}

bool stream_is_broken(const struct stream *stream)
{
    return stream->write_error != 0;
}

void stream_acknowledge(struct stream *stream)
{
    setsockopt(stream->descriptor, IPPROTO_TCP, TCP_QUICKACK, &(int){1}, sizeof(int));
}

void stream_pause_reading(struct stream *stream, bool paused)
{
    stream->paused = paused;
    watch(stream);
}

void stream_finish(struct stream *stream)
{
    end_tls(stream);
    shutdown(stream->descriptor, SHUT_WR);
    stream_pause_reading(stream, false);
}
