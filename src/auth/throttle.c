#include "auth/throttle.h"

#include "auth/users.h"
#include "base/list.h"
#include "base/map.h"

#include <arpa/inet.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define MINUTE INT64_C(60000000000) /* in nanoseconds, as all times here */

enum {
    MAX_RECORDS = 20000, /* in each table; the least recently used goes */
    ADDRESS_FACTOR = 10,
    REGULAR_FACTOR = 100
};

struct key {
    size_t size;
    char bytes[sizeof(struct in6_addr) + 1 + USER_MAX_NAME_SIZE];
};

/* Each failure spends a share of a minute, and no more than a minute may be spent ahead. */
struct record {
    struct list link;
    int64_t spent_until;
    size_t key_size;
    char key[];
};

struct table {
    struct map records;
    struct list by_use;
};

struct throttle {
    const struct clock *clock;
    pthread_mutex_t lock;
    struct table addresses;
    struct table pairs;
    struct table regulars; /* pairs that have logged in; apart, so that failures cannot push them out */
};

struct throttle *throttle_new(const struct clock *clock)
{
    struct throttle *throttle = memory_new(sizeof *throttle);

    throttle->clock = clock;
    pthread_mutex_init(&throttle->lock, NULL);
    list_init(&throttle->addresses.by_use);
    list_init(&throttle->pairs.by_use);
    list_init(&throttle->regulars.by_use);
    return throttle;
}

void throttle_free(struct throttle *throttle)
{
    if (!throttle)
        return;
    map_fini(&throttle->addresses.records, free);
    map_fini(&throttle->pairs.records, free);
    map_fini(&throttle->regulars.records, free);
    pthread_mutex_destroy(&throttle->lock);
    free(throttle);
}

static void make_keys(const struct throttle_subject *subject, struct key *address, struct key *pair)
{
    struct in6_addr bytes = {0};
    const char *peer = subject->peer ? subject->peer : "";

    if (inet_pton(AF_INET, peer, &bytes.s6_addr[12]) == 1)
        bytes.s6_addr[10] = bytes.s6_addr[11] = 0xFF;
    else if (inet_pton(AF_INET6, peer, &bytes) == 1 && !IN6_IS_ADDR_V4MAPPED(&bytes))
        memset(&bytes.s6_addr[8], 0, 8);
    address->size = sizeof bytes;
    memcpy(address->bytes, &bytes, sizeof bytes);
    pair->size = sizeof bytes + strnlen(subject->user, USER_MAX_NAME_SIZE + 1);
    memcpy(pair->bytes, &bytes, sizeof bytes);
    memcpy(pair->bytes + sizeof bytes, subject->user, pair->size - sizeof bytes);
}

static struct record *find(const struct table *table, const struct key *key)
{
    return map_get(&table->records, key->bytes, key->size);
}

static struct record *touch(struct table *table, const struct key *key)
{
    struct record *record = find(table, key);

    if (record) {
        list_remove(&record->link);
    } else {
        if (table->records.count == MAX_RECORDS) {
            struct record *oldest = CONTAINER_OF(table->by_use.next, struct record, link);

            list_remove(&oldest->link);
            free(map_remove(&table->records, oldest->key, oldest->key_size));
        }
        record = memory_new(sizeof *record + key->size);
        record->key_size = key->size;
        memcpy(record->key, key->bytes, key->size);
        map_put(&table->records, key->bytes, key->size, record);
    }
    list_append(&table->by_use, &record->link);
    return record;
}

static bool has_room(const struct record *record, int64_t limit, int64_t now)
{
    return !record || record->spent_until + MINUTE / limit <= now + MINUTE;
}

static void spend(struct record *record, int64_t limit, int64_t now)
{
    record->spent_until = (record->spent_until > now ? record->spent_until : now) + MINUTE / limit;
}

static int64_t now_of(const struct throttle *throttle)
{
    return clock_steady(throttle->clock) * 1000000;
}

enum throttle_verdict throttle_ask(struct throttle *throttle, const struct throttle_subject *subject)
{
    int64_t now = now_of(throttle);
    enum throttle_verdict verdict = THROTTLE_OPEN;
    struct key address;
    struct key pair;

    make_keys(subject, &address, &pair);
    pthread_mutex_lock(&throttle->lock);
    if (!has_room(find(&throttle->pairs, &pair), subject->limit, now) ||
        !has_room(find(&throttle->addresses, &address), ADDRESS_FACTOR * subject->limit, now)) {
        const struct record *regular = find(&throttle->regulars, &pair);

        verdict = regular && has_room(regular, REGULAR_FACTOR * subject->limit, now) ? THROTTLE_CHEAP_ONLY
                                                                                     : THROTTLE_CLOSED;
    }
    pthread_mutex_unlock(&throttle->lock);
    return verdict;
}

void throttle_charge(struct throttle *throttle, const struct throttle_subject *subject,
                     enum throttle_verdict verdict)
{
    int64_t now = now_of(throttle);
    struct key address;
    struct key pair;

    make_keys(subject, &address, &pair);
    pthread_mutex_lock(&throttle->lock);
    bool counts = !subject->cannot_succeed || !find(&throttle->regulars, &pair);
    if (counts && verdict == THROTTLE_OPEN) {
        spend(touch(&throttle->pairs, &pair), subject->limit, now);
        spend(touch(&throttle->addresses, &address), ADDRESS_FACTOR * subject->limit, now);
    } else if (counts && verdict == THROTTLE_CHEAP_ONLY) {
        spend(touch(&throttle->regulars, &pair), REGULAR_FACTOR * subject->limit, now);
    }
    pthread_mutex_unlock(&throttle->lock);
}

void throttle_refund(struct throttle *throttle, const struct throttle_subject *subject)
{
    struct key address;
    struct key pair;

    make_keys(subject, &address, &pair);
    pthread_mutex_lock(&throttle->lock);
    touch(&throttle->pairs, &pair)->spent_until -= MINUTE / subject->limit;
    touch(&throttle->addresses, &address)->spent_until -= MINUTE / (ADDRESS_FACTOR * subject->limit);
    pthread_mutex_unlock(&throttle->lock);
}

void throttle_note_success(struct throttle *throttle, const struct throttle_subject *subject)
{
    struct key address;
    struct key pair;

    make_keys(subject, &address, &pair);
    pthread_mutex_lock(&throttle->lock);
    touch(&throttle->regulars, &pair);
    pthread_mutex_unlock(&throttle->lock);
}
