/* This node among the others: its epoch and lease, its share of the slots, and its mail. */
#include "store/postgres/postgres.h"

#include "base/memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct survey {
    unsigned nodes; /* with a lease */
    unsigned rank;  /* of this one among them */
    unsigned unowned;
    bool lapsed; /* some node's lease has run out */
};

static void extend_lease(struct postgres *postgres, int64_t asked_at)
{
    lease_keeper_note_renewal(postgres->keeper, postgres->epoch, asked_at);
    postgres->renew_at = asked_at + postgres_renewal_interval(postgres);
}

/* The former session, if it lives, may hold the head lock over a commit. Having the lock proves that its
 * outcome is final. */
static bool take_epoch(struct postgres *postgres, uint64_t *last_commit)
{
    int64_t asked_at = clock_steady(postgres->engine.clock);
    const char *name = store_node_name(postgres->engine.store);

    postgres_send(postgres, PG_CUT_OFF, "i", postgres->epoch);
    postgres_send(postgres, PG_BEGIN, "");
    postgres_send(postgres, PG_LOCK, "t", postgres->durability);
    postgres_send(postgres, PG_EVICT, "it", postgres->epoch, name);
    size_t joined =
        postgres_send(postgres, PG_JOIN, "iiti", postgres->epoch, postgres->position, name, postgres->lease);
    postgres_send(postgres, PG_DROP_MAIL, "");
    postgres_send(postgres, PG_WAKE, "i", (int64_t)WAKE_SLOTS);
    postgres_send(postgres, PG_COMMIT, "");
    if (!postgres_run(postgres))
        return false;
    postgres->catalog_is_unverified = postgres->epoch != 0;
    postgres->epoch = (uint64_t)cell_number(postgres->results[joined], 0, 0);
    *last_commit = (uint64_t)cell_number(postgres->results[joined], 0, 1);
    if ((uint64_t)cell_number(postgres->results[joined], 0, 2) < postgres->position)
        postgres_note_lost_commits(postgres);
    extend_lease(postgres, asked_at);
    postgres->wakes |= WAKE_JOURNAL | WAKE_SLOTS;
    postgres->alone = false;
    return true;
}

bool postgres_join(struct postgres *postgres, uint64_t *last_commit)
{
    if (!postgres->connection && !postgres_connect(postgres))
        return false;
    for (int64_t waited = 0; !take_epoch(postgres, last_commit);
         waited += postgres_renewal_interval(postgres)) {
        if (!postgres->lock_timed_out || waited > 2 * postgres->lease) {
            postgres_drop(postgres);
            return false;
        }
    }
    log_info("joined the cluster as node %" PRIu64 ", at %s:%s", postgres->epoch,
             PQhost(postgres->connection), PQport(postgres->connection));
    return true;
}

/* Floors go with renewals rather than with progress, because each is up to 256 rows. */
static void send_floors(struct postgres *postgres)
{
    struct column floors = {0};

    for (unsigned slot = 0; slot < STORE_SLOTS; slot++)
        column_add_number(&floors, (int64_t)postgres->floors[slot]);
    postgres_send(postgres, PG_PUT_FLOORS, "iI", postgres->epoch, &floors);
}

/* Runs whatever statements are queued, too. */
static bool renew_now(struct postgres *postgres)
{
    int64_t asked_at = clock_steady(postgres->engine.clock);
    char *report = store_report(postgres->engine.store);
    size_t renewed = postgres_send(postgres, PG_RENEW, "iiit", postgres->epoch, postgres->lease,
                                   postgres->position, report);

    free(report);
    send_floors(postgres);
    if (postgres_run(postgres) && PQntuples(postgres->results[renewed]) == 1) {
        extend_lease(postgres, asked_at);
        return true;
    }
    if (postgres->connection)
        error_set(&postgres->failure, ERROR_UNAVAILABLE,
                  "this node could not renew its lease; it is joining again");
    postgres_drop(postgres);
    return false;
}

bool postgres_renew(struct postgres *postgres)
{
    if (clock_steady(postgres->engine.clock) < postgres->renew_at)
        return true;
    postgres->wakes |= WAKE_SLOTS;
    return renew_now(postgres);
}

/* The server's own timeout misses a node that froze in the middle of sending a transaction. */
bool postgres_unblock(struct postgres *postgres)
{
    postgres_send(postgres, PG_CUT_OFF, "i", (int64_t)0);
    postgres->wakes |= WAKE_SLOTS;
    return renew_now(postgres);
}

static json_t *describe_node(const struct postgres *postgres, const PGresult *nodes, int row, int64_t head)
{
    bool self = (uint64_t)cell_number(nodes, row, 0) == postgres->epoch;
    int64_t lag = head - (self ? (int64_t)postgres->position : cell_number(nodes, row, 4));
    json_t *report = json_loads(cell_bytes(nodes, row, 5, NULL), 0, NULL);

    return json_pack("{s:I, s:o?, s:b, s:I, s:I, s:o}", "id", (json_int_t)cell_number(nodes, row, 0), "name",
                     json_string(cell_bytes(nodes, row, 1, NULL)), "self", self, "slots",
                     (json_int_t)cell_number(nodes, row, 3), "lag", (json_int_t)(lag > 0 ? lag : 0), "report",
                     report ? report : json_object());
}

static bool take_survey(struct postgres *postgres, struct survey *survey)
{
    postgres->wakes &= ~(unsigned)WAKE_SLOTS;
    if (!renew_now(postgres))
        return false;
    postgres_send(postgres, PG_NODES, "");
    postgres_send(postgres, PG_HEAD, "i", postgres->epoch);
    if (!postgres_run(postgres))
        return false;
    const PGresult *nodes = postgres->results[0];
    int64_t head = cell_number(postgres->results[1], 0, 0);
    json_t *described = json_array();
    *survey = (struct survey){.unowned = STORE_SLOTS};
    for (int row = 0; row < PQntuples(nodes); row++) {
        bool self = (uint64_t)cell_number(nodes, row, 0) == postgres->epoch;
        if (!self && cell_number(nodes, row, 2)) {
            survey->lapsed = true;
            continue;
        }
        if (self)
            survey->rank = survey->nodes;
        survey->nodes++;
        survey->unowned -= (unsigned)cell_number(nodes, row, 3);
        json_array_append_new(described, describe_node(postgres, nodes, row, head));
    }
    postgres->alone = PQntuples(nodes) == 1;
    metrics_set(postgres->metrics, METRIC_CLUSTER_NODES, survey->nodes);
    metrics_set(postgres->metrics, METRIC_CLUSTER_SLOTS, slot_set_count(&postgres->owned));
    metrics_set(postgres->metrics, METRIC_CLUSTER_LAG, head - (int64_t)postgres->position);
    store_pass_cluster_take(postgres->engine.store, json_pack("{s:s, s:I, s:i, s:o}", "store", "postgresql",
                                                              "position", (json_int_t)head, "unowned_slots",
                                                              (int)survey->unowned, "nodes", described));
    return survey->nodes > 0;
}

static bool evict(struct postgres *postgres)
{
    postgres_send(postgres, PG_CUT_OFF, "i", (int64_t)0);
    if (!postgres_run(postgres) || !postgres_lock(postgres, false, NULL, 0))
        return false;
    postgres_send(postgres, PG_EVICT, "it", (int64_t)0, NULL);
    postgres_send(postgres, PG_DROP_MAIL, "");
    postgres_send(postgres, PG_WAKE, "i", (int64_t)WAKE_SLOTS);
    postgres_send(postgres, PG_COMMIT, "");
    return postgres_run(postgres);
}

static size_t send_for_slots(struct postgres *postgres, enum query query, const struct slot_set *slots)
{
    struct column numbers = {0};

    for (unsigned slot = 0; slot < STORE_SLOTS; slot++)
        if (slot_set_has(slots, slot))
            column_add_number(&numbers, slot);
    return query == PG_QUEUES ? postgres_send(postgres, query, "I", &numbers)
                              : postgres_send(postgres, query, "iI", postgres->epoch, &numbers);
}

static bool pass_queues(struct postgres *postgres, const struct slot_set *slots)
{
    send_for_slots(postgres, PG_QUEUES, slots);
    if (!postgres_run(postgres))
        return false;
    const PGresult *result = postgres->results[0];
    struct store_queue *queues = memory_array((size_t)PQntuples(result), sizeof *queues);
    for (int row = 0; row < PQntuples(result); row++)
        queues[row] = (struct store_queue){
            (uint64_t)cell_number(result, row, 0), (uint64_t)cell_number(result, row, 1),
            (uint64_t)cell_number(result, row, 2), (uint64_t)cell_number(result, row, 3)};
    store_pass_acquired(postgres->engine.store, slots, queues, (size_t)PQntuples(result));
    free(queues);
    return true;
}

/* Locking catches up, so this node has seen all that the former owners had. */
static bool acquire(struct postgres *postgres, unsigned count)
{
    struct slot_set slots = {0};
    uint64_t floors[STORE_SLOTS] = {0};

    if (!postgres_lock(postgres, false, NULL, 0))
        return false;
    postgres_send(postgres, PG_ACQUIRE, "ii", postgres->epoch, (int64_t)count);
    postgres_send(postgres, PG_COMMIT, "");
    if (!postgres_run(postgres))
        return false;
    for (int row = 0; row < PQntuples(postgres->results[0]); row++) {
        unsigned slot = store_slot((uint64_t)cell_number(postgres->results[0], row, 0));
        floors[slot] = (uint64_t)cell_number(postgres->results[0], row, 1);
        slot_set_add(&slots, slot);
        slot_set_add(&postgres->owned, slot);
    }
    if (slot_set_count(&slots) == 0)
        return true;
    if (!pass_queues(postgres, &slots) || !postgres_replay(postgres, &slots, floors)) {
        postgres_drop(postgres);
        return false;
    }
    postgres->wakes |= WAKE_SLOTS;
    postgres_send(postgres, PG_WAKE, "i", (int64_t)WAKE_SLOTS);
    return postgres_run(postgres);
}

static void begin_release(struct postgres *postgres, unsigned count)
{
    struct slot_set slots = {0};

    for (unsigned slot = STORE_SLOTS; count > 0 && slot-- > 0;) {
        if (slot_set_has(&postgres->owned, slot) && !slot_set_has(&postgres->releasing, slot)) {
            slot_set_add(&slots, slot);
            slot_set_add(&postgres->releasing, slot);
            count--;
        }
    }
    store_pass_releasing(postgres->engine.store, &slots);
}

/* Every node works out the same shares, which add up to all slots, and moves only toward its own. */
bool postgres_balance(struct postgres *postgres)
{
    struct survey survey;

    if (!take_survey(postgres, &survey) || (survey.lapsed && !evict(postgres)))
        return false;
    unsigned share = STORE_SLOTS / survey.nodes + (survey.rank < STORE_SLOTS % survey.nodes);
    unsigned kept = slot_set_count(&postgres->owned) - slot_set_count(&postgres->releasing);
    if (kept > share)
        begin_release(postgres, kept - share);
    return kept >= share || survey.unowned == 0 || acquire(postgres, share - kept);
}

void postgres_release(struct engine *engine, const struct slot_set *slots, bool settled)
{
    struct postgres *postgres = postgres_of(engine);
    struct slot_set asked;

    for (size_t i = 0; i < COUNT_OF(asked.bits); i++)
        asked.bits[i] = slots->bits[i] & postgres->releasing.bits[i];
    if (slot_set_count(&asked) == 0)
        return;
    send_floors(postgres);
    for (unsigned slot = 0; slot < STORE_SLOTS; slot++) {
        if (slot_set_has(&asked, slot)) {
            slot_set_remove(&postgres->owned, slot);
            slot_set_remove(&postgres->releasing, slot);
            postgres->floors[slot] = 0;
        }
    }
    store_pass_released(engine->store, &asked);
    if (settled)
        send_for_slots(postgres, PG_RELEASE, &asked);
    postgres_send(postgres, PG_WAKE, "i", (int64_t)WAKE_SLOTS);
    postgres->wakes |= WAKE_SLOTS;
    /* Progress that still waits must never be written for slots that have gone, so then all of them go. */
    if (!postgres_run(postgres) || !settled)
        postgres_drop(postgres);
}

/* Durable, so that the progress before it is too. */
void postgres_leave(struct engine *engine)
{
    struct postgres *postgres = postgres_of(engine);

    store_pass_released(engine->store, &postgres->owned);
    postgres->owned = (struct slot_set){0};
    lease_keeper_give_up(postgres->keeper);
    postgres_send(postgres, PG_BEGIN, "");
    postgres_send(postgres, PG_LOCK, "t", postgres->durability);
    send_floors(postgres);
    postgres_send(postgres, PG_EVICT, "it", postgres->epoch, NULL);
    postgres_send(postgres, PG_WAKE, "i", (int64_t)WAKE_SLOTS);
    postgres_send(postgres, PG_COMMIT, "");
    if (!postgres_run(postgres))
        log_warning("this node's slots pass on only when its lease ends: %s", postgres->failure.text);
}

void postgres_send_mail(struct engine *engine, struct store_op *op)
{
    struct postgres *postgres = postgres_of(engine);

    postgres_send(postgres, PG_PUT_MAIL, "iiib", op->send.node, (int64_t)op->send.slot, postgres->epoch,
                  op->send.size ? op->send.data : "", op->send.size);
    postgres_send(postgres, PG_WAKE, "i", (int64_t)WAKE_MAIL);
    if (!postgres_run(postgres))
        postgres_fail(postgres, &op->error);
    else if (PQntuples(postgres->results[0]) == 0)
        error_set(&op->error, ERROR_UNAVAILABLE, "it is passing from one node to another; try again");
    else
        op->send.node = (uint64_t)cell_number(postgres->results[0], 0, 0);
}

bool postgres_fetch_mail(struct postgres *postgres)
{
    postgres->wakes &= ~(unsigned)WAKE_MAIL;
    postgres_send(postgres, PG_TAKE_MAIL, "i", postgres->epoch);
    if (!postgres_run(postgres))
        return false;
    /* Kept across the next round trips. */
    PGresult *mail = postgres->results[0];
    postgres->results[0] = NULL;
    bool caught_up = PQntuples(mail) == 0 || postgres_catch_up(postgres);
    for (int row = 0; caught_up && row < PQntuples(mail); row++) {
        size_t size = 0;
        const char *data = cell_bytes(mail, row, 1, &size);
        store_pass_mail(postgres->engine.store, (uint64_t)cell_number(mail, row, 0), data, size);
    }
    PQclear(mail);
    return caught_up;
}
