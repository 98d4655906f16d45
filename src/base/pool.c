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

struct crew {
    pthread_t *threads;
    size_t thread_count;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct map lines; /* by owner */
    struct list turns;
    bool stopping;
};

struct pool {
    struct crew ordinary;
    struct crew costly;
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

static void enqueue(struct crew *crew, const char *owner, struct job *job)
{
    struct line *line = map_get_text(&crew->lines, owner);

    if (!line) {
        line = memory_new(sizeof *line);
        line->owner = text_duplicate(owner);
        line->end = &line->first;
        map_put_text(&crew->lines, owner, line);
        list_append(&crew->turns, &line->turn);
    }
    *line->end = &job->task;
    line->end = &job->task.next;
}

static struct job *dequeue(struct crew *crew)
{
    struct line *line = CONTAINER_OF(crew->turns.next, struct line, turn);
    struct task *task = line->first;

    line->first = task->next;
    list_remove(&line->turn);
    if (line->first) {
        list_append(&crew->turns, &line->turn);
    } else {
        map_remove_text(&crew->lines, line->owner);
        free(line->owner);
        free(line);
    }
    return CONTAINER_OF(task, struct job, task);
}

static void *serve(void *argument)
{
    struct crew *crew = argument;

    pthread_mutex_lock(&crew->lock);
    while (crew->lines.count || !crew->stopping) {
        if (!crew->lines.count) {
            pthread_cond_wait(&crew->changed, &crew->lock);
            continue;
        }
        struct job *job = dequeue(crew);
        pthread_mutex_unlock(&crew->lock);
        perform(job);
        pthread_mutex_lock(&crew->lock);
    }
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

static void crew_init(struct crew *crew, const char *thread_name, size_t thread_count)
{
    pthread_mutex_init(&crew->lock, NULL);
    pthread_cond_init(&crew->changed, NULL);
    list_init(&crew->turns);
    crew->threads = memory_array(thread_count, sizeof *crew->threads);
    crew->thread_count = thread_count;
    crew->stopping = thread_count == 0;
    for (size_t i = 0; i < thread_count; i++) {
        if (pthread_create(&crew->threads[i], NULL, serve, crew) != 0)
            abort();
        pthread_setname_np(crew->threads[i], thread_name);
    }
}

static void crew_stop(struct crew *crew)
{
    pthread_mutex_lock(&crew->lock);
    crew->stopping = true;
    pthread_cond_broadcast(&crew->changed);
    pthread_mutex_unlock(&crew->lock);
    for (size_t i = 0; i < crew->thread_count; i++)
        pthread_join(crew->threads[i], NULL);
    crew->thread_count = 0;
}

static void crew_fini(struct crew *crew)
{
    pthread_cond_destroy(&crew->changed);
    pthread_mutex_destroy(&crew->lock);
    map_fini(&crew->lines, NULL);
    free(crew->threads);
}

static void crew_submit(struct crew *crew, const char *owner, struct loop *loop, struct job *job)
{
    job->loop = loop;
    job->task = (struct task){.run = finish};
    pthread_mutex_lock(&crew->lock);
    if (crew->stopping) {
        pthread_mutex_unlock(&crew->lock);
        perform(job);
        return;
    }
    enqueue(crew, owner, job);
    pthread_cond_signal(&crew->changed);
    pthread_mutex_unlock(&crew->lock);
}

struct pool *pool_new(size_t thread_count)
{
    struct pool *pool = memory_new(sizeof *pool);

    crew_init(&pool->ordinary, "worker", thread_count);
    crew_init(&pool->costly, "filter", (thread_count + 1) / 2);
    return pool;
}

void pool_stop(struct pool *pool)
{
    if (!pool)
        return;
    crew_stop(&pool->ordinary);
    crew_stop(&pool->costly);
}

void pool_free(struct pool *pool)
{
    if (!pool)
        return;
    pool_stop(pool);
    crew_fini(&pool->ordinary);
    crew_fini(&pool->costly);
    free(pool);
}

void pool_submit(struct pool *pool, struct loop *loop, struct job *job)
{
    crew_submit(&pool->ordinary, "", loop, job);
}

void pool_submit_for(struct pool *pool, const char *owner, struct loop *loop, struct job *job)
{
    crew_submit(&pool->ordinary, owner && *owner ? owner : ":anonymous", loop, job);
}

void pool_submit_costly(struct pool *pool, const char *owner, struct loop *loop, struct job *job)
{
    crew_submit(&pool->costly, owner ? owner : "", loop, job);
}
