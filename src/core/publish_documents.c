#include "core/publish_documents.h"

enum {
    MOST_BYTES = 6 * 1024 * 1024
};

void document_budget_init(struct document_budget *budget)
{
    *budget = (struct document_budget){0};
    pthread_mutex_init(&budget->lock, NULL);
    pthread_cond_init(&budget->changed, NULL);
}

void document_budget_fini(struct document_budget *budget)
{
    pthread_cond_destroy(&budget->changed);
    pthread_mutex_destroy(&budget->lock);
}

void document_budget_take(struct document_budget *budget, size_t bytes)
{
    pthread_mutex_lock(&budget->lock);
    size_t ticket = budget->next_ticket++;
    while (ticket != budget->admitted || (budget->bytes && budget->bytes + bytes > MOST_BYTES))
        pthread_cond_wait(&budget->changed, &budget->lock);
    budget->admitted++;
    budget->bytes += bytes;
    pthread_cond_broadcast(&budget->changed);
    pthread_mutex_unlock(&budget->lock);
}

void document_budget_return(struct document_budget *budget, size_t bytes)
{
    pthread_mutex_lock(&budget->lock);
    budget->bytes -= bytes;
    pthread_cond_broadcast(&budget->changed);
    pthread_mutex_unlock(&budget->lock);
}
