/* Which messages of a handler's queue have had their results published. Belongs to the queue's loop. */
#pragma once

#include "core/records.h"

#define RECORD_RECEIPTS "handler_receipts" /* the key is the subscription's id */

struct active_queue;
struct entry;
struct receipts;

struct receipts *receipts_new(struct active_queue *active);
void receipts_free(struct receipts *receipts);

/* Before a batch is taken from the queue, of which nothing may be in flight. */
void receipts_prepare(struct receipts *receipts);

/* True if its result has been published already. The caller then settles it at once. */
bool receipts_redeem(struct receipts *receipts, const struct entry *entry);

/* The change to commit with the results of `count` entries. Its value is the caller's to free, and NULL when
 * none is needed. It conflicts if anybody else has published results since the batch was taken. */
struct record_change receipts_issue(const struct receipts *receipts, const struct entry *entries,
                                    size_t count);

/* That change has been committed, and the caller settles the entries at once. */
void receipts_confirm(struct receipts *receipts, const struct entry *entries, size_t count);
