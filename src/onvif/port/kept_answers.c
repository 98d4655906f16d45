/* A record's key is a hash of the question. Its value is a time, a space and the answer. The time is that of
 * writing for a question with arguments, and 0 for any other. */
#include "onvif/port/kept_answers.h"

#include "auth/secret.h"
#include "base/clock.h"
#include "base/text.h"
#include "core/records.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_WITH_ARGUMENTS = 64,
    MAX_ANSWER_SIZE = 256 * 1024,
    MAX_SIZE_WITH_ARGUMENTS = 32 * 1024
};

/* With the address, so that another camera under the same name is not given these answers. */
static void make_key(char key[SECRET_HEX_SIZE], const struct camera *camera, const char *question)
{
    secret_fingerprint(key, (const char *[]){camera->address, question, NULL});
}

char *kept_answers_find(const struct camera *camera, const char *question)
{
    char key[SECRET_HEX_SIZE];
    char *kind = text_format(RECORD_CAMERA_ANSWERS "%s", camera->name);
    make_key(key, camera, question);
    char *record = broker_record(camera->wiring->broker, kind, key, NULL);
    char *answer = record ? text_duplicate(strchr(record, '<')) : NULL;
    free(record);
    free(kind);
    return answer;
}

/* Calls at the same moment may each have added one, so more than one may have to go. */
static void make_room(struct broker *broker, const char *kind)
{
    json_t *records = broker_records(broker, kind);
    for (size_t count = MOST_WITH_ARGUMENTS; count >= MOST_WITH_ARGUMENTS;) {
        const char *oldest = NULL;
        int64_t oldest_time = TIME_NEVER;
        const char *key;
        json_t *value;
        count = 0;
        json_object_foreach (records, key, value) {
            int64_t time = strtoll(json_string_value(value), NULL, 10);
            count += time != 0;
            if (time && time < oldest_time) {
                oldest = key;
                oldest_time = time;
            }
        }
        if (count >= MOST_WITH_ARGUMENTS) {
            broker_change_records(broker, &(struct record_change){.kind = kind, .key = oldest}, 1, NULL);
            json_object_del(records, oldest);
        }
    }
    json_decref(records);
}

void kept_answers_keep(const struct camera *camera, const char *question, bool has_arguments,
                       const char *answer)
{
    char *known = kept_answers_find(camera, question);
    bool fits = strlen(answer) <= (has_arguments ? MAX_SIZE_WITH_ARGUMENTS : MAX_ANSWER_SIZE);
    if (fits ? !text_equal(known, answer) : known != NULL) {
        char key[SECRET_HEX_SIZE];
        char *kind = text_format(RECORD_CAMERA_ANSWERS "%s", camera->name);
        char *value = fits ? text_format("%" PRId64 " %s",
                                         has_arguments ? clock_wall(camera->wiring->clock) : 0, answer)
                           : NULL;
        make_key(key, camera, question);
        if (has_arguments && !known)
            make_room(camera->wiring->broker, kind);
        broker_change_records(camera->wiring->broker,
                              &(struct record_change){.kind = kind, .key = key, .value = value}, 1, NULL);
        free(value);
        free(kind);
    }
    free(known);
}
