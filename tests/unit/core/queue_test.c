/* Holds the queue, with a tiny window over a fake store, against a plain array that is searched every time.
 */
#include "../support/unit.h"

#include "base/memory.h"
#include "core/queue/queue.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    STEPS = 400,
    MOST_MESSAGES = 8 * STEPS,
    TICKETS = 3,
    LARGEST_SCAN = 5000 /* rows */
};

enum fate {
    GONE,
    WAITING,
    TAKEN
};

struct known {
    struct message *message;
    struct store_row row;
    uint32_t tie;
    enum fate fate;
    uint32_t ticket;
    bool missed;
    bool has_row; /* in the fake store */
};

struct world {
    struct queue queue;
    struct queue_rules rules;
    uint64_t seed;
    int64_t now;
    uint64_t position;
    uint32_t tie;
    struct known known[MOST_MESSAGES];
    size_t count;
    uint64_t stored_cursor;
    struct store_op scan;
    bool scanning;
    size_t scans;
    size_t cold_fronts;
    size_t drops;
    size_t expected_drops;
};

static void count_drop(struct queue *queue, enum drop_reason reason, uint64_t topic_hash)
{
    (void)reason;
    (void)topic_hash;
    CONTAINER_OF(queue, struct world, queue)->drops++;
}

/* The model's own ordering, written without the queue's keys. */
static bool is_older(const struct known *left, const struct known *right)
{
    return left < right;
}

static bool goes_before(enum store_order order, const struct known *left, const struct known *right)
{
    if (order == STORE_HIGHEST_PRIORITY && left->row.priority != right->row.priority)
        return left->row.priority > right->row.priority;
    if (order == STORE_LOWEST_PRIORITY && left->row.priority != right->row.priority)
        return left->row.priority < right->row.priority;
    if (order == STORE_SOONEST_EXPIRY && left->row.expires != right->row.expires)
        return left->row.expires < right->row.expires;
    return order == STORE_NEWEST || order == STORE_LOWEST_PRIORITY ? is_older(right, left)
                                                                   : is_older(left, right);
}

static struct known *first_waiting(struct world *world, enum store_order order, bool ready_only)
{
    struct known *best = NULL;

    for (struct known *known = world->known; known < world->known + world->count; known++)
        if (known->fate == WAITING && !(ready_only && known->row.starts > world->now) &&
            (!best || goes_before(order, known, best)))
            best = known;
    return best;
}

static struct amount model_waiting(const struct world *world)
{
    struct amount amount = {0};

    for (size_t i = 0; i < world->count; i++) {
        amount.count += world->known[i].fate == WAITING;
        amount.bytes += world->known[i].fate == WAITING ? world->known[i].row.size : 0;
    }
    return amount;
}

static void model_drop(struct world *world, struct known *known)
{
    known->fate = GONE;
    world->expected_drops++;
}

static void model_settle(struct world *world)
{
    static const enum store_order victims[] = {STORE_OLDEST, STORE_NEWEST, STORE_LOWEST_PRIORITY,
                                               STORE_SOONEST_EXPIRY, STORE_NEWEST};

    for (size_t i = 0; i < world->count; i++)
        if (world->known[i].fate == WAITING && world->known[i].row.expires <= world->now)
            model_drop(world, &world->known[i]);
    while (world->rules.discard != DISCARD_REJECT && (model_waiting(world).count > world->rules.max_count ||
                                                      model_waiting(world).bytes > world->rules.max_bytes))
        model_drop(world, first_waiting(world, victims[world->rules.discard], false));
    while (world->rules.best_effort && model_waiting(world).count > world->rules.max_transient_count)
        model_drop(world, first_waiting(world, victims[world->rules.discard], false));
}

static void model_resume(struct world *world)
{
    for (size_t i = 0; i < world->count; i++) {
        struct known *known = &world->known[i];

        for (size_t later = i + 1; world->rules.on_resume == RESUME_LATEST && later < world->count; later++)
            if (known->missed && known->fate == WAITING && world->known[later].fate == WAITING &&
                world->known[later].row.topic_hash == known->row.topic_hash)
                model_drop(world, known);
        known->missed = false;
    }
}

static struct known *journaled_at(struct world *world, uint64_t position)
{
    for (size_t i = 0; i < world->count; i++)
        if (world->known[i].row.position == position && !world->known[i].tie)
            return &world->known[i];
    unit_fail("the position is in the journal", __FILE__, __LINE__);
}

static void write_progress(struct world *world)
{
    struct store_progress progress;

    queue_collect(&world->queue, &progress);
    for (size_t i = 0; i < progress.insert_count; i++) {
        struct known *known = journaled_at(world, progress.inserts[i].position);

        REQUIRE(!known->has_row && known->row.position > world->stored_cursor &&
                !known->message->best_effort);
        known->has_row = true;
    }
    for (size_t i = 0; i < progress.remove_count; i++) {
        REQUIRE(journaled_at(world, progress.removes[i])->has_row);
        journaled_at(world, progress.removes[i])->has_row = false;
    }
    world->stored_cursor = progress.cursor;
    free(progress.inserts);
    free(progress.removes);
}

static bool scan_wants(const struct store_op *op, const struct known *known)
{
    enum store_order order = op->scan.order;
    int64_t rank = store_rank(order, &known->row);

    return known->has_row && known->row.starts <= op->scan.ready_at &&
           (order == STORE_NEWEST || order == STORE_LOWEST_PRIORITY || rank > op->scan.after_rank ||
            (rank == op->scan.after_rank && known->row.position > op->scan.after_position));
}

static void run_scan(struct world *world, struct store_op *op)
{
    const struct known *last = NULL;
    size_t bytes = 0;

    op->scan.rows = memory_array(world->count, sizeof *op->scan.rows);
    op->scan.messages = op->scan.byte_limit ? memory_array(world->count, sizeof *op->scan.messages) : NULL;
    op->scan.next_start = TIME_NEVER;
    for (size_t i = 0; i < world->count; i++)
        if (world->known[i].has_row && world->known[i].row.starts > op->scan.ready_at &&
            world->known[i].row.starts < op->scan.next_start)
            op->scan.next_start = world->known[i].row.starts;
    while (!op->scan.more) {
        const struct known *next = NULL;

        for (const struct known *known = world->known; known < world->known + world->count; known++)
            if (scan_wants(op, known) && (!last || goes_before(op->scan.order, last, known)) &&
                (!next || goes_before(op->scan.order, known, next)))
                next = known;
        if (!next)
            break;
        if (op->scan.messages)
            op->scan.messages[op->scan.count] = (struct store_blob){
                memory_copy(next->message->stored, next->message->stored_size), next->message->stored_size};
        op->scan.rows[op->scan.count++] = next->row;
        bytes += next->row.size;
        op->scan.more =
            op->scan.count == op->scan.limit || (op->scan.byte_limit && bytes >= op->scan.byte_limit);
        last = next;
    }
}

/* Leaves the scan out, so that the next changes happen while it is. */
static void serve(struct world *world)
{
    queue_maintain(&world->queue, world->now);
    if (world->scanning || !queue_begin_scan(&world->queue, world->now, true, &world->scan))
        return;
    write_progress(world);
    REQUIRE(world->scan.scan.limit <= LARGEST_SCAN);
    run_scan(world, &world->scan);
    world->scanning = true;
    world->scans++;
}

/* Now and then there is memory for only some of the messages, or for none. */
static void finish_scan(struct world *world)
{
    struct store_op *op = &world->scan;

    if (!world->scanning)
        return;
    size_t count = op->scan.messages ? op->scan.count : 0;
    struct message **messages = memory_array(count, sizeof(struct message *));

    if (count && !unit_random(&world->seed, 3))
        count = unit_random(&world->seed, (uint32_t)count);
    for (size_t i = 0; i < count; i++)
        messages[i] = message_decode(op->scan.messages[i].data, op->scan.messages[i].size);
    world->scanning = false;
    queue_end_scan(&world->queue, world->now, op, messages, count);
    for (size_t i = 0; i < count; i++)
        message_unref(messages[i]);
    free((void *)messages);
    store_op_fini(op);
}

/* A front that the queue names without reading it must be the true one. */
static void check_front_row(struct world *world)
{
    const struct known *front = first_waiting(world, delivery_order(world->rules.order), true);
    struct store_row row;
    uint32_t tie = 0;

    if (!queue_front_row(&world->queue, &row, &tie)) {
        REQUIRE(!front || queue_is_loading(&world->queue));
        return;
    }
    REQUIRE(front && front->row.position == row.position && front->tie == tie);
    world->cold_fronts += !world->queue.ready.count;
}

static void come_to_rest(struct world *world)
{
    int rounds = 0;

    do {
        finish_scan(world);
        serve(world);
        REQUIRE(++rounds < 1000);
    } while (world->scanning);
    model_settle(world);
    REQUIRE(world->queue.waiting.count == model_waiting(world).count);
    REQUIRE(world->queue.waiting.bytes == model_waiting(world).bytes);
    REQUIRE(world->drops == world->expected_drops);
    REQUIRE(world->queue.window.count <= world->rules.window_count);
    check_front_row(world);
}

/* Times are whole seconds, which is longer than the queue waits between scans for what has expired. */
static void publish(struct world *world, bool with_best_effort)
{
    char payload[64] = "<x/>                                                 ";
    char topic[2] = {(char)('a' + unit_random(&world->seed, 4)), '\0'};
    char id[MESSAGE_ID_SIZE];
    struct known *known = &world->known[world->count++];
    const struct message_qos qos = {
        .priority = (int64_t)unit_random(&world->seed, 5) - 2,
        .start = unit_random(&world->seed, 5) ? 0 : world->now + 1000 * (int64_t)unit_random(&world->seed, 6),
        .stop = unit_random(&world->seed, 3)
                    ? 0
                    : world->now + 1000 * (int64_t)(1 + unit_random(&world->seed, 12)),
        .reliability = with_best_effort && !unit_random(&world->seed, 6),
    };

    (void)snprintf(id, sizeof id, "%zu", world->count - 1);
    known->message = message_new(&(struct message_parts){.payload = payload,
                                                         .payload_size = 4 + unit_random(&world->seed, 40),
                                                         .topic = topic},
                                 &qos, id);
    message_seal(known->message, world->now);
    world->tie = known->message->best_effort && unit_random(&world->seed, 2) ? world->tie + 1 : 0;
    world->position += !world->tie;
    known->tie = world->tie;
    known->row = entry_row(&(struct entry){.message = known->message, .position = world->position});
    known->fate = WAITING;
    known->missed = world->rules.paused;
    if (known->missed && world->rules.on_resume == RESUME_NONE)
        model_drop(world, known);
    queue_push(&world->queue, known->message, world->position, known->tie, false);
}

static void take(struct world *world, uint32_t ticket)
{
    const struct entry *entry = NULL;

    for (int rounds = 0; !(entry = queue_peek(&world->queue, 0)) && queue_is_loading(&world->queue);
         rounds++) {
        REQUIRE(rounds < 1000);
        serve(world);
        finish_scan(world);
        queue_maintain(&world->queue, world->now);
    }
    struct known *expected = first_waiting(world, delivery_order(world->rules.order), true);
    REQUIRE((entry == NULL) == (expected == NULL));
    if (!entry || !expected)
        return;
    REQUIRE(strcmp(entry->message->id, expected->message->id) == 0);
    expected->fate = TAKEN;
    expected->ticket = ticket;
    queue_take(&world->queue, 0, ticket);
}

static void conclude(struct world *world, uint32_t ticket, enum fate fate)
{
    size_t count = 0;

    for (size_t i = 0; i < world->count; i++) {
        if (world->known[i].fate == TAKEN && world->known[i].ticket == ticket) {
            world->known[i].fate = fate;
            count++;
        }
    }
    if (fate == GONE)
        REQUIRE(queue_settle(&world->queue, ticket) == count);
    else
        queue_return(&world->queue, ticket);
}

/* Whatever is owed must come back from the rows and the journal, and nothing else. */
static void restart(struct world *world)
{
    struct store_queue state = {0};

    write_progress(world);
    queue_fini(&world->queue);
    state.cursor = world->stored_cursor;
    for (struct known *known = world->known; known < world->known + world->count; known++) {
        state.rows += known->has_row;
        state.bytes += known->has_row ? known->row.size : 0;
        if (known->fate != GONE)
            known->fate = known->message->best_effort ? GONE : WAITING;
    }
    queue_init(&world->queue, &world->rules, &state, count_drop);
    for (struct known *known = world->known; known < world->known + world->count; known++)
        if (!known->message->best_effort)
            queue_push(&world->queue, known->message, known->row.position, 0, false);
}

static void toggle_pause(struct world *world)
{
    world->rules.paused = !world->rules.paused;
    world->rules.paused_at = world->position;
    world->rules.version = ++world->position;
    world->tie = 0;
    if (!world->rules.paused)
        model_resume(world);
    queue_set_rules(&world->queue, &world->rules);
}

/* Several changes while a scan may be out. A limit on bytes depends on the order of events, so it gets one.
 */
static void burst(struct world *world)
{
    for (uint32_t left = world->rules.max_bytes == UINT64_MAX ? 1 + unit_random(&world->seed, 7) : 1; left;
         left--) {
        uint32_t choice = unit_random(&world->seed, 10);

        if (choice < 7)
            publish(world, true);
        else
            conclude(world, unit_random(&world->seed, TICKETS), choice < 9 ? GONE : WAITING);
        if (!unit_random(&world->seed, 3))
            finish_scan(world);
        if (!world->rules.paused && !unit_random(&world->seed, 3))
            queue_peek(&world->queue, 0);
        serve(world);
    }
}

static void step(struct world *world, bool reorders)
{
    uint32_t choice = unit_random(&world->seed, 100);

    if (choice < 50) {
        burst(world);
    } else if (choice < 72 && !world->rules.paused) {
        for (uint32_t left = 1 + unit_random(&world->seed, 9), ticket = unit_random(&world->seed, TICKETS);
             left; left--)
            take(world, ticket);
    } else if (choice >= 72 && choice < 82) {
        world->now += 1000;
    } else if (choice >= 82 && choice < 90) {
        queue_sweep(&world->queue, world->position, unit_random(&world->seed, 2));
    } else if (choice >= 90 && choice < 93) {
        restart(world);
    } else if (choice >= 93 && choice < 97) {
        toggle_pause(world);
    } else if (choice >= 97 && reorders) {
        queue_peek(&world->queue, 0);
        serve(world);
        world->rules.order = (enum order_policy)unit_random(&world->seed, 4);
        queue_set_rules(&world->queue, &world->rules);
    }
    come_to_rest(world);
}

static void world_free(struct world *world)
{
    queue_fini(&world->queue);
    for (size_t i = 0; i < world->count; i++)
        message_unref(world->known[i].message);
    free(world);
}

/* Returns how often the front was known without being in memory. */
static size_t run(struct queue_rules rules, uint64_t seed, bool reorders)
{
    struct world *world = memory_new(sizeof *world);

    rules.max_transient_count = rules.max_transient_bytes = UINT64_MAX;
    rules.window_count = 9;
    rules.window_bytes = rules.window_bytes ? rules.window_bytes : 1600;
    world->rules = rules;
    world->seed = seed;
    world->now = 1000;
    queue_init(&world->queue, &rules, NULL, count_drop);
    for (int i = 0; i < STEPS; i++)
        step(world, reorders);
    CU_ASSERT(world->scans > 10);
    size_t cold_fronts = world->cold_fronts;
    world_free(world);
    return cold_fronts;
}

TEST(queue, agrees_with_the_model_for_every_order_and_discard_policy)
{
    for (enum order_policy order = ORDER_FIFO; order <= ORDER_ANY; order++) {
        for (enum discard_policy discard = DISCARD_FIFO; discard <= DISCARD_REJECT; discard++) {
            uint64_t seed = 10U * order + discard;

            run(
                (struct queue_rules){
                    .order = order, .discard = discard, .max_count = 25, .max_bytes = UINT64_MAX},
                seed, false);
            run((struct queue_rules){.order = order,
                                     .discard = discard,
                                     .max_count = 25,
                                     .max_bytes = UINT64_MAX,
                                     .window_bytes = 300},
                seed, false);
            run((struct queue_rules){.order = order, .discard = discard, .max_count = 40, .max_bytes = 3200},
                seed + 100, false);
            run((struct queue_rules){.order = order,
                                     .discard = discard,
                                     .max_count = 40,
                                     .max_bytes = 600,
                                     .window_bytes = 300},
                seed + 100, false);
        }
    }
}

TEST(queue, agrees_with_the_model_when_the_order_changes)
{
    size_t cold_fronts = 0;

    for (uint64_t seed = 1; seed <= 4; seed++)
        cold_fronts += run((struct queue_rules){.discard = (enum discard_policy)(seed - 1),
                                                .max_count = 30,
                                                .max_bytes = UINT64_MAX},
                           seed, true);
    CU_ASSERT(cold_fronts > 10);
}

TEST(queue, agrees_with_the_model_for_every_way_to_resume)
{
    for (uint64_t seed = 1; seed <= 6; seed++)
        run((struct queue_rules){.on_resume = (enum on_resume)(seed % 3),
                                 .max_count = UINT64_MAX,
                                 .max_bytes = UINT64_MAX},
            seed, true);
}

TEST(queue, best_effort_messages_are_bounded_by_memory)
{
    struct world *world = memory_new(sizeof *world);

    world->rules = (struct queue_rules){.best_effort = true,
                                        .max_count = 100,
                                        .max_bytes = UINT64_MAX,
                                        .max_transient_count = 5,
                                        .max_transient_bytes = UINT64_MAX};
    queue_init(&world->queue, &world->rules, NULL, count_drop);
    for (int i = 0; i < 20; i++)
        publish(world, false);
    queue_maintain(&world->queue, 0);
    queue_sweep(&world->queue, world->position, true);
    CU_ASSERT_EQUAL(world->queue.waiting.count, 5);
    CU_ASSERT_EQUAL(world->drops, 15);
    CU_ASSERT_FALSE(queue_has_progress(&world->queue));
    world_free(world);
}

TEST(queue, agrees_with_the_model_on_what_a_full_best_effort_queue_drops)
{
    for (unsigned seed = 0; seed < 16; seed++) {
        struct world *world = memory_new(sizeof *world);

        *world = (struct world){.seed = seed, .now = 1000};
        world->rules = (struct queue_rules){.order = (enum order_policy)(seed / 4),
                                            .discard = (enum discard_policy)(seed % 4),
                                            .best_effort = true,
                                            .max_count = UINT64_MAX,
                                            .max_bytes = UINT64_MAX,
                                            .max_transient_count = 12,
                                            .max_transient_bytes = UINT64_MAX};
        queue_init(&world->queue, &world->rules, NULL, count_drop);
        for (int i = 0; i < STEPS; i++) {
            uint32_t choice = unit_random(&world->seed, 20);

            if (choice < 14)
                publish(world, true);
            else if (choice < 17)
                take(world, 0);
            else if (choice < 19)
                conclude(world, 0, choice == 17 ? GONE : WAITING);
            else
                world->now += 1000;
            come_to_rest(world);
        }
        CU_ASSERT(world->drops > STEPS / 4);
        world_free(world);
    }
}

/* Making the heap looks at every message, and adding to it at one. */
TEST(queue, a_full_queue_is_not_ordered_anew_for_each_message)
{
    struct world *world = memory_new(sizeof *world);
    const struct key_heap *heap = &world->queue.transient_victims;
    size_t makings = 0;

    world->rules = (struct queue_rules){.discard = DISCARD_PRIORITY,
                                        .best_effort = true,
                                        .max_count = UINT64_MAX,
                                        .max_bytes = UINT64_MAX,
                                        .max_transient_count = 500,
                                        .max_transient_bytes = UINT64_MAX};
    queue_init(&world->queue, &world->rules, NULL, count_drop);
    for (int i = 0; i < MOST_MESSAGES; i++) {
        publish(world, false);
        makings += world->drops && !heap->count;
        queue_maintain(&world->queue, 0);
    }
    CU_ASSERT_EQUAL(world->drops, MOST_MESSAGES - 500);
    CU_ASSERT(makings <= MOST_MESSAGES / 500);
    world_free(world);
}
