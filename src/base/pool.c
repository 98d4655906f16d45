#include "base/pool.h"

#include "base/list.h"
#include "base/map.h"
#include "base/text.h"

#include <pthread.h>
#include <stdlib.h>

/* The waiting jobs of one owner. It exists only while there are any. */
struct line {
    struct list turn;
    char *owner;
    struct task *first;
    struct task **end;
};

struct lane {
    pthread_t *threads;
    size_t thread_count;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct map lines; /* by owner */
    struct list turns;
    bool stopping;
};

struct pool {
    struct lane ordinary;
    struct lane costly;
};

static void finish(struct task *task)
{
    struct job *job = CONTAINER_OF(task, struct job, task);

    job->done(job);
}

static void perform(struct job *job)
{
    job->work(job);
    loop_post(job->loop, &job->task);
}

static void enqueue(struct lane *lane, const char *owner, struct job *job)
{
    struct line *line = map_get_text(&lane->lines, owner);

    if (!line) {
        line = memory_new(sizeof *line);
        line->owner = text_duplicate(owner);
        line->end = &line->first;
        map_put_text(&lane->lines, owner, line);
        list_append(&lane->turns, &line->turn);
    }
    *line->end = &job->task;
    line->end = &job->task.next;
}

static struct job *dequeue(struct lane *lane)
{
    struct line *line = CONTAINER_OF(lane->turns.next, struct line, turn);
    struct task *task = line->first;

    line->first = task->next;
    list_remove(&line->turn);
    if (line->first) {
        list_append(&lane->turns, &line->turn);
    } else {
        map_remove_text(&lane->lines, line->owner);
        free(line->owner);
        free(line);
    }
    return CONTAINER_OF(task, struct job, task);
}

static void *serve(void *argument)
{
    struct lane *lane = argument;

    pthread_mutex_lock(&lane->lock);
    while (lane->lines.count || !lane->stopping) {
        if (!lane->lines.count) {
            pthread_cond_wait(&lane->changed, &lane->lock);
            continue;
        }
        struct job *job = dequeue(lane);
        pthread_mutex_unlock(&lane->lock);
        perform(job);
        pthread_mutex_lock(&lane->lock);
    }
    pthread_mutex_unlock(&lane->lock);
    return NULL;
}

static void lane_init(struct lane *lane, const char *thread_name, size_t thread_count)
{
    pthread_mutex_init(&lane->lock, NULL);
    pthread_cond_init(&lane->changed, NULL);
    list_init(&lane->turns);
    lane->threads = memory_array(thread_count, sizeof *lane->threads);
    lane->thread_count = thread_count;
    lane->stopping = thread_count == 0;
    for (size_t i = 0; i < thread_count; i++) {
        if (pthread_create(&lane->threads[i], NULL, serve, lane) != 0)
            abort();
        pthread_setname_np(lane->threads[i], thread_name);
    }
}

static void lane_stop(struct lane *lane)
{
    pthread_mutex_lock(&lane->lock);
    lane->stopping = true;
    pthread_cond_broadcast(&lane->changed);
    pthread_mutex_unlock(&lane->lock);
    for (size_t i = 0; i < lane->thread_count; i++)
        pthread_join(lane->threads[i], NULL);
    lane->thread_count = 0;
}

static void lane_fini(struct lane *lane)
{
    pthread_cond_destroy(&lane->changed);
    pthread_mutex_destroy(&lane->lock);
    map_fini(&lane->lines, NULL);
    free(lane->threads);
}

static void lane_submit(struct lane *lane, const char *owner, struct loop *loop, struct job *job)
{
    job->loop = loop;
    job->task = (struct task){.run = finish};
    pthread_mutex_lock(&lane->lock);
    if (lane->stopping) {
        pthread_mutex_unlock(&lane->lock);
        perform(job);
        return;
    }
    enqueue(lane, owner, job);
    pthread_cond_signal(&lane->changed);
    pthread_mutex_unlock(&lane->lock);
}

struct pool *pool_new(size_t thread_count)
{
    struct pool *pool = memory_new(sizeof *pool);

    lane_init(&pool->ordinary, "worker", thread_count);
    lane_init(&pool->costly, "filter", (thread_count + 1) / 2);
    return pool;
}

void pool_stop(struct pool *pool)
{
    if (!pool)
        return;
    lane_stop(&pool->ordinary);
    lane_stop(&pool->costly);
}

void pool_free(struct pool *pool)
{
    if (!pool)
        return;
    pool_stop(pool);
    lane_fini(&pool->ordinary);
    lane_fini(&pool->costly);
    free(pool);
}

void pool_submit(struct pool *pool, struct loop *loop, struct job *job)
{
    lane_submit(&pool->ordinary, "", loop, job);
}

void pool_submit_costly(struct pool *pool, const char *owner, struct loop *loop, struct job *job)
{
    lane_submit(&pool->costly, owner ? owner : "", loop, job);
}
