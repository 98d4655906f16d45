#include "../support/unit.h"

#include "base/memory.h"
#include "base/pool.h"

#include <semaphore.h>
#include <string.h>

struct stage {
    sem_t started;
    sem_t released;
    char order[16];
    size_t finished;
};

struct act {
    struct job job;
    struct stage *stage;
    char letter;
};

static struct stage *stage_of(struct job *job)
{
    return CONTAINER_OF(job, struct act, job)->stage;
}

static void announce(struct job *job)
{
    sem_post(&stage_of(job)->started);
}

static void block(struct job *job)
{
    announce(job);
    sem_wait(&stage_of(job)->released);
}

static void record(struct job *job)
{
    struct stage *stage = stage_of(job);

    stage->order[stage->finished++] = CONTAINER_OF(job, struct act, job)->letter;
}

TEST(pool, a_costly_job_holds_up_no_ordinary_one_and_owners_take_turns)
{
    static const char *const owners[] = {"a", "a", "a", NULL, "b", "b"};
    struct loop *loop = loop_new(&system_clock, 0);
    struct pool *pool = pool_new(1);
    struct stage stage = {0};
    struct act blocker = {{.work = block, .done = record}, &stage, '!'};
    struct act ordinary = {{.work = announce, .done = record}, &stage, 'o'};
    struct act acts[COUNT_OF(owners)];

    sem_init(&stage.started, 0, 0);
    sem_init(&stage.released, 0, 0);
    pool_submit_costly(pool, "a", loop, &blocker.job);
    sem_wait(&stage.started);
    for (size_t i = 0; i < COUNT_OF(owners); i++) {
        acts[i] = (struct act){{.work = announce, .done = record}, &stage, *(owners[i] ? owners[i] : "-")};
        pool_submit_costly(pool, owners[i], loop, &acts[i].job);
    }
    pool_submit(pool, loop, &ordinary.job);
    sem_wait(&stage.started);
    while (!stage.finished)
        loop_turn(loop);
    sem_post(&stage.released);
    pool_free(pool);
    loop_turn(loop);
    CU_ASSERT_STRING_EQUAL(stage.order, "o!a-baba");
    sem_destroy(&stage.started);
    sem_destroy(&stage.released);
    loop_free(loop);
}
