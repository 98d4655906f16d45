/* A non-blocking TCP connection, plain or TLS, on one loop.
 *
 * It reads into the loop's shared buffer and writes at once, so a stream with nothing to send holds no
 * buffer. A handler's functions never run inside a stream_...() call, nor after stream_close(). */
#pragma once

#include "base/loop.h"
#include "net/address.h"
#include "net/tls.h"

#include <sys/uio.h>

struct stream;

struct stream_handler {
    void (*opened)(void *owner); /* a connect or a TLS handshake has finished */
    void (*received)(void *owner, const char *data, size_t size);
    void (*sent)(void *owner); /* optional: the backlog has shrunk */

    /* With no `problem` the peer has closed its side, and ours still works. With one, close the stream. */
    void (*ended)(void *owner, const char *problem);
};

enum stream_bytes {
    STREAM_COPY,
    STREAM_BORROW, /* they stay valid until the backlog is empty, or the stream is closed */
};

/* Takes a connected socket, and closes it if it fails. Set a handler before the loop turns. */
struct stream *stream_adopt(struct loop *loop, int descriptor);
struct stream *stream_connect(struct loop *loop, const struct address *address, uint16_t port,
                              struct error *error);

/* Drops the backlog. Accepts NULL. */
void stream_close(struct stream *stream);

void stream_set_handler(struct stream *stream, const struct stream_handler *handler, void *owner);

/* Starts a handshake: as a client that expects `host`, or with NULL as a server. Write only once opened. */
bool stream_start_tls(struct stream *stream, struct tls *tls, const char *host);

/* After a failed handshake: whether the client sent plain HTTP. If so the stream is now open, without TLS. */
bool stream_fall_back(struct stream *stream);

/* The name in the peer's verified certificate, or NULL. The caller frees it. */
char *stream_peer_name(const struct stream *stream);
char *stream_peer_subject(const struct stream *stream); /* likewise its whole subject: see net/subject.h */

/* Fails if that certificate has been revoked since the handshake. */
bool stream_check_peer(const struct stream *stream, struct error *error);

/* Sends what the socket takes now, and keeps the rest as backlog. A failure is told later, by `ended`. */
void stream_write(struct stream *stream, const struct iovec *parts, size_t count, enum stream_bytes bytes);
void stream_write_bytes(struct stream *stream, const void *data, size_t size); /* copied */
size_t stream_backlog(const struct stream *stream);

/* The backlog and what the kernel still holds. It costs a system call, but shrinks as the peer reads, whereas
 * the backlog stands still until much of the kernel's buffer is free. */
size_t stream_undelivered(const struct stream *stream);

/* Whether a write has failed, so that the peer has not got everything. */
bool stream_is_broken(const struct stream *stream);

/* Has TCP acknowledge now what was received. Call it when more is awaited and no reply will carry the
 * acknowledgement: the kernel would delay it by 40 ms, and a peer with Nagle's algorithm sends nothing small
 * until it comes. */
void stream_acknowledge(struct stream *stream);

void stream_pause_reading(struct stream *stream, bool paused);

/* With no backlog: closes our side. What is received from then on is only fit to be dropped. */
void stream_finish(struct stream *stream);
