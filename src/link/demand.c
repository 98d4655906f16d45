#include "link/demand.h"

#include "base/map.h"
#include "base/text.h"
#include "core/manage.h"
#include "wsn/expression.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_CHAIN = 4000 /* bytes: over 200 links */
};

struct search {
    char *self;
    char *best; /* of the chains seen */
};

/* Ties are broken, so that the same subscriptions always give the same chain. */
static bool is_better(const char *chain, const char *best)
{
    return !best || strlen(chain) < strlen(best) ||
           (strlen(chain) == strlen(best) && strcmp(chain, best) < 0);
}

/* Passes over every on-demand link, so that the search ends early only at a real subscriber. */
static bool note_link(void *context, const struct resource *subscription)
{
    struct search *search = context;
    json_t *record = resource_record(subscription);
    const char *chain = json_string_value(json_object_get(record, "demand"));
    bool is_link = chain != NULL;

    if (is_link && *chain && strlen(chain) <= LONGEST_CHAIN && !strstr(chain, search->self) &&
        is_better(chain, search->best)) {
        free(search->best);
        search->best = text_duplicate(chain);
    }
    json_decref(record);
    return is_link;
}

char *demand_chain(struct broker *broker, const struct feed *feed)
{
    char *name = text_format("%s %s", strrchr(broker_identity(broker), '/'), feed->key);
    struct search search = {.self = text_format("%016" PRIx64, stable_hash(name, strlen(name)))};
    char *chain = NULL;

    if (broker_has_demand(broker, feed->topics, note_link, &search))
        chain = text_duplicate(search.self);
    else if (search.best)
        chain = text_format("%s %s", search.best, search.self);
    free(search.best);
    free(search.self);
    free(name);
    return chain;
}

char *demand_element(const char *chain)
{
    struct buffer element = {0};

    expression_write(&element, &(struct namespace_binding){"fed", FEDERATION_NAMESPACE}, "Demand", NULL,
                     chain ? chain : "", NULL);
    return buffer_take(&element);
}
