/* Bounds the large documents that publishers have at once, each of which takes some 25 times the memory of
 * its payload. For the pool's threads, and never under the catalog's lock. */
#pragma once

#include <pthread.h>
#include <stddef.h>

struct document_budget {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    size_t bytes; /* of the payloads */
    size_t next_ticket;
    size_t admitted;
};

void document_budget_init(struct document_budget *budget);
void document_budget_fini(struct document_budget *budget);

/* Blocks until there is room, in the order of asking. One document always fits. */
void document_budget_take(struct document_budget *budget, size_t bytes);
void document_budget_return(struct document_budget *budget, size_t bytes);
