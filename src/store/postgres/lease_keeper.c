/* Renews the node's lease while the store's thread cannot: during a long transaction, a reload of the
 * catalog, or a hook that waits for a lock. The store's thread normally renews it, and the keeper only
 * watches. Once a renewal is overdue, the keeper makes it on a connection of its own, which it closes when it
 * is no longer needed. It gives up on a thread that has made no renewal for LONGEST_KEEPING, so that the
 * slots of a node that is stuck do pass on. A frozen process has a frozen keeper, and loses its slots after
 * one lease. */
#include "store/postgres/postgres.h"

#include "base/memory.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    LONGEST_KEEPING = 120000,
    LOOKS_PER_RENEWAL = 4,
};

struct lease_keeper {
    struct engine *engine;
    pthread_t thread;

    /* The keeper's thread. */
    struct postgres session;
    struct metrics unused;

    /* Under `lock`. Times are steady, and from before the request. */
    pthread_mutex_t lock;
    pthread_cond_t stop;
    bool stopping;
    uint64_t epoch; /* 0 while the node has no lease */
    int64_t renewed_at;
    int64_t renewed_by_store_at;
};

/* The lease is taken to be a renewal short, so that it ends here before it does in the database. */
static void extend(struct lease_keeper *keeper, int64_t asked_at)
{
    const struct postgres *session = &keeper->session;

    if (asked_at > keeper->renewed_at)
        keeper->renewed_at = asked_at;
    keeper->engine->lease_end = keeper->renewed_at + session->lease - postgres_renewal_interval(session);
}

static bool renew(struct postgres *session, uint64_t epoch)
{
    if (!session->connection && !postgres_connect(session))
        return false;
    postgres_send(session, PG_KEEP_LEASE, "ii", epoch, session->lease);
    return postgres_run(session) && PQntuples(session->results[0]) == 1;
}

/* Under the lock, which it lets go meanwhile. */
static void look(struct lease_keeper *keeper)
{
    struct postgres *session = &keeper->session;
    int64_t now = clock_steady(keeper->engine->clock);
    int64_t overdue = now - postgres_renewal_interval(session) * 5 / 4;
    uint64_t epoch = keeper->epoch;

    if (!epoch || keeper->renewed_by_store_at > overdue ||
        now - keeper->renewed_by_store_at > LONGEST_KEEPING) {
        postgres_disconnect(session);
        return;
    }
    if (keeper->renewed_at > overdue)
        return;
    pthread_mutex_unlock(&keeper->lock);
    bool renewed = renew(session, epoch);
    pthread_mutex_lock(&keeper->lock);
    if (renewed && keeper->epoch == epoch)
        extend(keeper, now);
}

static void *run(void *argument)
{
    struct lease_keeper *keeper = argument;
    int64_t pause = postgres_renewal_interval(&keeper->session) / LOOKS_PER_RENEWAL;

    pthread_mutex_lock(&keeper->lock);
    while (!keeper->stopping) {
        struct timespec until;

        clock_gettime(CLOCK_MONOTONIC, &until);
        int64_t nanoseconds = until.tv_nsec + pause * 1000000;
        until.tv_sec += nanoseconds / 1000000000;
        until.tv_nsec = nanoseconds % 1000000000;
        pthread_cond_clockwait(&keeper->stop, &keeper->lock, CLOCK_MONOTONIC, &until);
        if (!keeper->stopping)
            look(keeper);
    }
    pthread_mutex_unlock(&keeper->lock);
    postgres_disconnect(&keeper->session);
    return NULL;
}

static void destroy(struct lease_keeper *keeper)
{
    pthread_cond_destroy(&keeper->stop);
    pthread_mutex_destroy(&keeper->lock);
    free(keeper);
}

struct lease_keeper *lease_keeper_new(struct postgres *node, struct error *error)
{
    struct lease_keeper *keeper = memory_new(sizeof *keeper);
    struct postgres *session = &keeper->session;

    keeper->engine = &node->engine;
    keeper->renewed_at = INT64_MIN;
    session->engine.clock = node->engine.clock;
    memcpy(session->engine.identity, node->engine.identity, sizeof session->engine.identity);
    session->metrics = &keeper->unused;
    session->url = node->url;
    session->lease = node->lease;
    pthread_mutex_init(&keeper->lock, NULL);
    pthread_cond_init(&keeper->stop, NULL);
    int failure = pthread_create(&keeper->thread, NULL, run, keeper);
    if (failure) {
        error_set(error, ERROR_SYSTEM, "cannot start the thread that keeps the lease: %s", strerror(failure));
        destroy(keeper);
        return NULL;
    }
    pthread_setname_np(keeper->thread, "lease");
    return keeper;
}

void lease_keeper_note_renewal(struct lease_keeper *keeper, uint64_t epoch, int64_t asked_at)
{
    pthread_mutex_lock(&keeper->lock);
    keeper->epoch = epoch;
    keeper->renewed_by_store_at = asked_at;
    extend(keeper, asked_at);
    pthread_mutex_unlock(&keeper->lock);
}

void lease_keeper_give_up(struct lease_keeper *keeper)
{
    if (!keeper)
        return;
    pthread_mutex_lock(&keeper->lock);
    keeper->epoch = 0;
    keeper->engine->lease_end = INT64_MIN;
    pthread_mutex_unlock(&keeper->lock);
}

void lease_keeper_free(struct lease_keeper *keeper)
{
    if (!keeper)
        return;
    pthread_mutex_lock(&keeper->lock);
    keeper->stopping = true;
    pthread_cond_signal(&keeper->stop);
    pthread_mutex_unlock(&keeper->lock);
    pthread_join(keeper->thread, NULL);
    destroy(keeper);
}
