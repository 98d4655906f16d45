#include "core/delivery/poison_message.h"

enum {
    REFUSALS_BEFORE_TRIAL = 3,
    TRIALS_PER_ROUND = 16,
    MOST_TRIALS = 1024
};

size_t poison_message_batch_limit(const struct poison_message *poison, size_t limit)
{
    if (poison->refusals || poison->overtaken || poison->alone)
        return 1;
    return poison->limited && poison->limit < limit ? poison->limit : limit;
}

bool poison_message_needs_trial(const struct poison_message *poison)
{
    return poison->refusals >= REFUSALS_BEFORE_TRIAL && !poison->overtaken;
}

void poison_message_end_round(struct poison_message *poison)
{
    poison->trial = 0;
}

static enum poison_message_step halve(struct poison_message *poison, size_t count)
{
    poison->limit = count / 2;
    poison->limited = count;
    return POISON_SEND_NOW;
}

enum poison_message_step poison_message_refused(struct poison_message *poison, size_t count, uint64_t first)
{
    if (count > 1)
        return halve(poison, count);
    if (poison->trial) {
        /* Each round looks further, in case many bad messages stand in a row. */
        if (++poison->trial <= (poison->rounds + 1) * TRIALS_PER_ROUND)
            return POISON_SEND_NOW;
        poison->rounds += poison->trial < MOST_TRIALS;
        poison->trial = 0;
        return POISON_WAIT;
    }
    poison->refusals = poison->refusals && poison->suspect == first ? poison->refusals + 1 : 1;
    poison->suspect = first;
    poison->trial = poison_message_needs_trial(poison);
    return poison->refusals >= REFUSALS_BEFORE_TRIAL || poison->overtaken ? POISON_SEND_NOW : POISON_WAIT;
}

static void settle_front(struct poison_message *poison, size_t count)
{
    poison->limited -= count < poison->limited ? count : poison->limited;
    poison->overtaken -= count < poison->overtaken ? count : poison->overtaken;
    poison->refusals = 0;
    poison->rounds = 0;
    poison->alone = false;
}

enum poison_message_step poison_message_failed(struct poison_message *poison, size_t count, uint64_t first,
                                               int64_t max_attempts)
{
    if (count > 1)
        return halve(poison, count);
    poison->attempts = poison->suspect == first ? poison->attempts + 1 : 1;
    poison->suspect = first;
    poison->alone = true;
    if (poison->attempts < max_attempts)
        return POISON_WAIT;
    poison->attempts = 0;
    settle_front(poison, 1);
    return POISON_DEAD_LETTER;
}

void poison_message_accepted(struct poison_message *poison, size_t count)
{
    if (!poison->trial) {
        settle_front(poison, count);
        return;
    }
    poison->overtaken = poison->trial;
    poison->trial = 0;
}

bool poison_message_confirm(struct poison_message *poison, uint64_t front)
{
    if (poison->refusals < REFUSALS_BEFORE_TRIAL || !poison->overtaken)
        return false;
    if (front != poison->suspect) {
        /* The suspect has expired or been overtaken, and the trial said nothing of this one. */
        poison->overtaken = 0;
        poison->refusals = 0;
        return false;
    }
    settle_front(poison, 1);
    return true;
}
