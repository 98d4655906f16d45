#include "wsnd/check_store.h"

#include "core/dead_letter.h"
#include "core/message.h"
#include "store/check.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    MOST_PRINTED = 1000
};

static void report(const struct store_check *check, const char *problem)
{
    if (check->problems <= MOST_PRINTED)
        printf("Damage: %s.\n", problem);
    else if (check->problems == MOST_PRINTED + 1)
        puts("There is more, which is only counted.");
}

/* A lost page or the end of a cut file reads as zeros, which XML never has. */
static bool is_message(const void *data, size_t size)
{
    struct message *message = message_decode(data, size);
    bool plausible = message && strlen(message->parts.payload) == message->parts.payload_size;

    message_unref(message);
    return plausible;
}

bool check_store(const struct settings *settings, const char *salvage, struct error *error)
{
    struct store_check check = {
        .salvage = salvage, .report = report, .note_kind = NOTE_DEAD_LETTER, .is_message = is_message};

    if (!store_check(settings, &check, error))
        return false;
    printf("Whole: %" PRIu64 " records, %" PRIu64 " messages, %" PRIu64 " deliveries in backlogs and %" PRIu64
           " dead letters.\n",
           check.records, check.messages, check.deliveries, check.notes);
    if (check.lost_deliveries)
        printf("Lost with their messages: %" PRIu64 " deliveries.\n", check.lost_deliveries);
    if (check.set_aside)
        printf("Set aside earlier, by the broker: %" PRIu64 ".\n", check.set_aside);
    if (check.unsummed)
        puts("The store has not been upgraded to checksums yet, so a changed byte may have gone unseen.");
    if (salvage)
        puts("What is whole is in the new store. Start the broker on that one, and no more on the old one.");
    else if (!check.problems)
        puts("No damage was found.");
    return salvage || !check.problems ||
           error_set(error, ERROR_SYSTEM,
                     "the store is damaged in %" PRIu64
                     " place(s); restore it from a backup, or add --salvage %s to"
                     " copy what is whole into a new store",
                     check.problems, settings->store_url ? "URL" : "DIR");
}
