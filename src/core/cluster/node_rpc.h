/* Questions to the other nodes of a shared store, and their answers. They travel through the store's mailbox,
 * so nodes need no way to reach each other. Any thread. */
#pragma once

#include "base/buffer.h"
#include "base/completion.h"
#include "base/map.h"

#include <jansson.h>
#include <pthread.h>
#include <stdint.h>

struct broker;

struct courier {
    pthread_mutex_t lock;
    struct map calls; /* by number */
    uint64_t last_number;
    uint64_t self;
    uint64_t *others; /* the nodes' ids, as last surveyed */
    size_t other_count;
    bool stopped;
};

/* Zero-initialise it, and set all above the results. */
struct courier_call {
    struct completion completion;
    uint64_t node;  /* 0 for the one that runs `queue` */
    uint64_t queue; /* the question is taken up on this queue's loop */
    int64_t timeout;

    /* Results, until courier_call_fini(). */
    json_t *answer;
    struct buffer attachment;

    /* courier.c's own. */
    uint64_t number;
    int64_t deadline;
    bool waits; /* the other node may hold its answer back */
};

struct question {
    struct task task;
    struct broker *broker;
    uint64_t sender;
    uint64_t number;
    uint64_t queue;
    json_t *body;
};

enum question_kind {
    QUESTION_PULL,
    QUESTION_HURRY, /* has the number of a pull, and no answer of its own */
    QUESTION_INSPECT
};

void courier_init(struct courier *courier);
void courier_fini(struct courier *courier);

/* Fails with the other node's error, or with ERROR_UNAVAILABLE when either node loses the database or the
 * time is up, which is noticed with the next survey. */
void courier_ask_take(struct broker *broker, struct courier_call *call, enum question_kind kind,
                      json_t *body);
void courier_call_fini(struct courier_call *call);

/* Has a pull, or all of them, answered without further waiting. */
void courier_hurry(struct broker *broker, const struct courier_call *call);
void courier_hurry_all(struct broker *broker);

void courier_stop(struct broker *broker); /* fails the calls that are out, and all later ones */

/* Frees the question. Any of the other three may be NULL. */
void question_answer_take(struct question *question, json_t *answer, const struct buffer *attachment,
                          const struct error *error);
void question_free(struct question *question);

uint64_t *courier_others(struct broker *broker, size_t *count); /* the caller frees it */
bool courier_is_alive(struct broker *broker, uint64_t node);

/* The store's hooks. */
void courier_on_mail(void *broker, uint64_t sender, const void *data, size_t size);
void courier_on_survey(void *context);
