#include "core/delivery/poison_message.h"

enum {
    STRIKES = 3,
    WITNESSES_PER_ROUND = 16,
    MOST_WITNESSES = 1024
};

size_t refusal_batch_limit(const struct refusal *refusal, size_t limit)
{
    if (refusal->strikes || refusal->vouched)
        return 1;
    return refusal->limited && refusal->limit < limit ? refusal->limit : limit;
}

bool refusal_needs_witness(const struct refusal *refusal)
{
    return refusal->strikes >= STRIKES && !refusal->vouched;
}

void refusal_end_round(struct refusal *refusal)
{
    refusal->witness = 0;
}

enum refusal_step refusal_refused(struct refusal *refusal, size_t count, uint64_t first)
{
    if (count > 1) {
        refusal->limit = count / 2;
        refusal->limited = count;
        return REFUSAL_SEND_NOW;
    }
    if (refusal->witness) {
        /* Each round looks further, in case many bad messages stand in a row. */
        if (++refusal->witness <= (refusal->rounds + 1) * WITNESSES_PER_ROUND)
            return REFUSAL_SEND_NOW;
        refusal->rounds += refusal->witness < MOST_WITNESSES;
        refusal->witness = 0;
        return REFUSAL_WAIT;
    }
    refusal->strikes = refusal->strikes && refusal->suspect == first ? refusal->strikes + 1 : 1;
    refusal->suspect = first;
    refusal->witness = refusal_needs_witness(refusal);
    return refusal->strikes >= STRIKES || refusal->vouched ? REFUSAL_SEND_NOW : REFUSAL_WAIT;
}

static void settle_front(struct refusal *refusal, size_t count)
{
    refusal->limited -= count < refusal->limited ? count : refusal->limited;
    refusal->vouched -= count < refusal->vouched ? count : refusal->vouched;
    refusal->strikes = 0;
    refusal->rounds = 0;
}

void refusal_accepted(struct refusal *refusal, size_t count)
{
    if (!refusal->witness) {
        settle_front(refusal, count);
        return;
    }
    refusal->vouched = refusal->witness;
    refusal->witness = 0;
}

bool refusal_condemns(struct refusal *refusal, uint64_t front)
{
    if (refusal->strikes < STRIKES || !refusal->vouched)
        return false;
    if (front != refusal->suspect) {
        /* The suspect has expired or been overtaken, and the witness said nothing of this one. */
        refusal->vouched = 0;
        refusal->strikes = 0;
        return false;
    }
    settle_front(refusal, 1);
    return true;
}
