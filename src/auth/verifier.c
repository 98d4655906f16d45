#include "auth/verifier.h"

#include "base/list.h"
#include "base/map.h"
#include "base/random.h"
#include "base/text.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_WAITING_HASHES = 256,
    MAX_WAITING_VERDICTS = 16384
};

struct hashing {
    struct job job;
    struct list link;
    struct verifier *verifier;
    struct loop *loop;
    char *user;
    char *password;
    char *hash;
    bool decoy;
    bool right;
    bool skipped;
    char fingerprint[SECRET_HEX_SIZE];
    struct verdict *verdicts;
};

struct verifier {
    struct pool *pool;
    struct metrics *metrics;
    char salt[RANDOM_ID_SIZE];
    atomic_bool stopped;

    pthread_mutex_t lock;  /* over the rest */
    struct map remembered; /* from a user's name to the fingerprint of the last right guess */
    struct map waiting;    /* from a fingerprint to its hashing */
    struct list queue;     /* the first is running */
    size_t verdict_count;  /* not yet posted */
    pthread_cond_t all_posted;
};

struct verifier *verifier_new(struct pool *pool, struct metrics *metrics)
{
    struct verifier *verifier = memory_new(sizeof *verifier);

    verifier->pool = pool;
    verifier->metrics = metrics;
    random_id(verifier->salt);
    pthread_mutex_init(&verifier->lock, NULL);
    pthread_cond_init(&verifier->all_posted, NULL);
    list_init(&verifier->queue);
    return verifier;
}

void verifier_free(struct verifier *verifier)
{
    if (!verifier)
        return;
    map_fini(&verifier->remembered, free);
    map_fini(&verifier->waiting, NULL);
    pthread_cond_destroy(&verifier->all_posted);
    pthread_mutex_destroy(&verifier->lock);
    free(verifier);
}

void verifier_stop(struct verifier *verifier)
{
    pthread_mutex_lock(&verifier->lock);
    verifier->stopped = true;
    while (verifier->verdict_count)
        pthread_cond_wait(&verifier->all_posted, &verifier->lock);
    pthread_mutex_unlock(&verifier->lock);
}

bool verifier_remembers(struct verifier *verifier, struct guess *guess)
{
    secret_fingerprint(guess->fingerprint, (const char *[]){verifier->salt, guess->decoy ? "decoy" : "real",
                                                            guess->user, guess->hash, guess->password, NULL});
    pthread_mutex_lock(&verifier->lock);

    const char *known = map_get_text(&verifier->remembered, guess->user);
    bool same = known && secret_equal(known, guess->fingerprint);

    pthread_mutex_unlock(&verifier->lock);
    return same;
}

/* On a pool thread. It starts the next hash itself, so that no loop can hold up the queue. */
static void run_hashing(struct job *job)
{
    struct hashing *hashing = CONTAINER_OF(job, struct hashing, job);
    struct verifier *verifier = hashing->verifier;
    struct hashing *next = NULL;

    hashing->skipped = verifier->stopped;
    if (!hashing->skipped) {
        hashing->right = secret_hash_matches(hashing->hash, hashing->password) && !hashing->decoy;
        metrics_add(verifier->metrics, METRIC_PASSWORD_HASHES, 1);
    }

    pthread_mutex_lock(&verifier->lock);
    if (hashing->right)
        free(map_put_text(&verifier->remembered, hashing->user, text_duplicate(hashing->fingerprint)));
    map_remove_text(&verifier->waiting, hashing->fingerprint);
    list_remove(&hashing->link);
    if (!list_empty(&verifier->queue))
        next = CONTAINER_OF(verifier->queue.next, struct hashing, link);
    pthread_mutex_unlock(&verifier->lock);
    if (next)
        pool_submit(verifier->pool, next->loop, &next->job);
}

static void finish_hashing(struct job *job)
{
    struct hashing *hashing = CONTAINER_OF(job, struct hashing, job);
    struct verifier *verifier = hashing->verifier;
    size_t count = 0;

    for (struct verdict *verdict = hashing->verdicts, *next; verdict; verdict = next, count++) {
        next = verdict->next;
        verdict->right = hashing->right;
        verdict->skipped = hashing->skipped;
        loop_post(verdict->loop, &verdict->task);
    }
    pthread_mutex_lock(&verifier->lock);
    verifier->verdict_count -= count;
    if (!verifier->verdict_count)
        pthread_cond_signal(&verifier->all_posted);
    pthread_mutex_unlock(&verifier->lock);
    free(hashing->user);
    secret_free(hashing->password);
    free(hashing->hash);
    free(hashing);
}

static struct hashing *enqueue(struct verifier *verifier, const struct guess *guess, struct loop *loop)
{
    struct hashing *hashing = memory_new(sizeof *hashing);

    *hashing = (struct hashing){
        .job = {.work = run_hashing, .done = finish_hashing},
        .verifier = verifier,
        .loop = loop,
        .user = text_duplicate(guess->user),
        .password = text_duplicate(guess->password),
        .hash = text_duplicate(guess->hash),
        .decoy = guess->decoy,
    };
    memcpy(hashing->fingerprint, guess->fingerprint, sizeof hashing->fingerprint);
    map_put_text(&verifier->waiting, hashing->fingerprint, hashing);
    list_append(&verifier->queue, &hashing->link);
    return hashing;
}

enum verifier_answer verifier_submit(struct verifier *verifier, const struct guess *guess,
                                     struct verdict *verdict)
{
    pthread_mutex_lock(&verifier->lock);

    struct hashing *hashing = map_get_text(&verifier->waiting, guess->fingerprint);
    enum verifier_answer answer = hashing ? VERIFIER_JOINED : VERIFIER_QUEUED;
    bool idle = list_empty(&verifier->queue);

    if (verifier->stopped || verifier->verdict_count == MAX_WAITING_VERDICTS ||
        (!hashing && verifier->waiting.count == MAX_WAITING_HASHES)) {
        pthread_mutex_unlock(&verifier->lock);
        return VERIFIER_FULL;
    }
    if (!hashing)
        hashing = enqueue(verifier, guess, verdict->loop);
    verdict->next = hashing->verdicts;
    hashing->verdicts = verdict;
    verifier->verdict_count++;
    pthread_mutex_unlock(&verifier->lock);
    if (idle)
        pool_submit(verifier->pool, hashing->loop, &hashing->job);
    return answer;
}
