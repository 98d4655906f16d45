#include "core/records.h"

#include "base/text.h"
#include "core/broker_private.h"

char *broker_record(struct broker *broker, const char *kind, const char *key, uint64_t *version)
{
    catalog_read(&broker->catalog);
    const struct kept_record *record = catalog_record(&broker->catalog, kind, key);
    char *value = record ? text_duplicate(record->value) : NULL;
    if (version)
        *version = record ? record->version : 0;
    catalog_unlock(&broker->catalog);
    return value;
}

json_t *broker_records(struct broker *broker, const char *kind)
{
    catalog_read(&broker->catalog);
    json_t *records = catalog_records(&broker->catalog, kind);
    catalog_unlock(&broker->catalog);
    return records;
}
