#include "base/pool.h"

#include "base/memory.h"

#include <pthread.h>
#include <stdlib.h>

struct pool {
    pthread_t *threads;
    size_t thread_count;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct task *waiting;
    struct task **waiting_end;
    bool stopping;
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

static void *serve(void *argument)
{
    struct pool *pool = argument;

    pthread_setname_np(pthread_self(), "worker");
    pthread_mutex_lock(&pool->lock);
    while (pool->waiting || !pool->stopping) {
        struct task *task = pool->waiting;

        if (!task) {
            pthread_cond_wait(&pool->changed, &pool->lock);
            continue;
        }
        pool->waiting = task->next;
        if (!pool->waiting)
            pool->waiting_end = &pool->waiting;
        pthread_mutex_unlock(&pool->lock);
        perform(CONTAINER_OF(task, struct job, task));
        pthread_mutex_lock(&pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

struct pool *pool_new(size_t thread_count)
{
    struct pool *pool = memory_new(sizeof *pool);

    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->changed, NULL);
    pool->waiting_end = &pool->waiting;
    pool->threads = memory_array(thread_count, sizeof *pool->threads);
    pool->thread_count = thread_count;
    pool->stopping = thread_count == 0;
    for (size_t i = 0; i < thread_count; i++)
        if (pthread_create(&pool->threads[i], NULL, serve, pool) != 0)
            abort();
    return pool;
}

void pool_stop(struct pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], NULL);
    pool->thread_count = 0;
}

void pool_free(struct pool *pool)
{
    if (!pool)
        return;
    pool_stop(pool);
    pthread_cond_destroy(&pool->changed);
    pthread_mutex_destroy(&pool->lock);
    free(pool->threads);
    free(pool);
}

void pool_submit(struct pool *pool, struct loop *loop, struct job *job)
{
    job->loop = loop;
    job->task = (struct task){.run = finish};
    pthread_mutex_lock(&pool->lock);
    if (pool->stopping) {
        pthread_mutex_unlock(&pool->lock);
        perform(job);
        return;
    }
    *pool->waiting_end = &job->task;
    pool->waiting_end = &job->task.next;
    pthread_cond_signal(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
}
