#include "soap/leniency.h"

#include "base/log.h"
#include "base/memory.h"

bool leniency_allow(struct leniency *leniency, const char *form, struct error *error)
{
    if (!form || !leniency)
        return true;
    if (leniency->strict)
        return error_set(error, ERROR_INVALID, "server.strict refuses %s", form);

    for (size_t i = 0; i < COUNT_OF(leniency->logged); i++) {
        const char *logged = atomic_load(&leniency->logged[i]);
        if (!logged && atomic_compare_exchange_strong(&leniency->logged[i], &logged, form)) {
            log_info("accepting %s, which breaks the standard (said once; server.strict refuses it)", form);
            break;
        }
        if (logged == form)
            break;
    }
    return true;
}
