#include "wsn/consumer_form.h"

#include "base/json.h"
#include "base/text.h"

#include <stdlib.h>
#include <strings.h>

const char *const consumer_format_names[] = {"soap", "xml", "json"};

bool consumer_format_parse(const char *name, enum consumer_format *format, struct error *error)
{
    for (enum consumer_format each = FORMAT_SOAP; each <= FORMAT_JSON; each++) {
        if (strcasecmp(name, consumer_format_names[each]) == 0) {
            *format = each;
            return true;
        }
    }
    return error_set(error, ERROR_POLICY_UNSUPPORTED, "\"%.60s\" is no format; use soap, xml or json", name);
}

enum consumer_format consumer_form_format(const json_t *object)
{
    enum consumer_format format = FORMAT_SOAP;

    if (json_member_text(object, "format"))
        consumer_format_parse(json_member_text(object, "format"), &format, NULL);
    return format;
}

bool consumer_form_is_single(const struct consumer_form *form)
{
    return form->raw || form->format != FORMAT_SOAP || (form->sign && form->version->draft);
}

json_t *consumer_form_to_json(const struct consumer_form *form)
{
    return json_pack("{ss ss so sb sb sb ss ss ss* so* so*}", "version", form->version->name, "soap",
                     envelope_versions[form->envelope].name, "consumer", reference_to_json(&form->consumer),
                     "raw", form->raw, "plain", form->plain, "blank_action", form->blank_action, "dialect",
                     topic_dialect_name(form->dialect), "base", form->base_url, "format",
                     form->format ? consumer_format_names[form->format] : NULL, "sign",
                     form->sign ? json_true() : NULL, "own_bytes",
                     form->own_bytes_room ? json_integer(form->own_bytes_room) : NULL);
}

bool consumer_form_from_json(struct consumer_form *form, const json_t *object, struct error *error)
{
    *form = (struct consumer_form){0};
    const struct wsn_version *version = wsn_version_named(json_member_text(object, "version"));
    if (!version || !json_member_text(object, "base"))
        return error_set(error, ERROR_INVALID, "the subscription was not made through WS-Notification");
    if (!reference_from_json(&form->consumer, json_object_get(object, "consumer"), error))
        return false;

    form->version = version;
    form->format = consumer_form_format(object);
    envelope_version_find(json_member_text(object, "soap"), &form->envelope);
    form->raw = json_is_true(json_object_get(object, "raw"));
    form->blank_action = json_is_true(json_object_get(object, "blank_action"));
    form->sign = json_is_true(json_object_get(object, "sign"));
    form->plain = json_is_true(json_object_get(object, "plain"));
    form->own_bytes_room = json_integer_value(json_object_get(object, "own_bytes"));
    form->dialect = TOPIC_CONCRETE;
    for (enum topic_dialect each = 0; each < TOPIC_DIALECT_COUNT; each++)
        if (text_equal(json_member_text(object, "dialect"), topic_dialect_name(each)))
            form->dialect = each;
    form->base_url = text_duplicate(json_member_text(object, "base"));
    return true;
}

void consumer_form_fini(struct consumer_form *form)
{
    reference_fini(&form->consumer);
    free(form->base_url);
    *form = (struct consumer_form){0};
}
