#include "eventing/form.h"

#include "base/json.h"
#include "base/text.h"

#include <stdlib.h>

json_t *eventing_form_to_json(const struct eventing_form *form)
{
    return json_pack("{ss ss so so* sb ss so*}", "version", form->version->name, "soap",
                     envelope_versions[form->envelope].name, "consumer", reference_to_json(&form->notify_to),
                     "end_to", form->end_to.address ? reference_to_json(&form->end_to) : NULL, "raw",
                     !form->wrapped, "base", form->base_url, "sign", form->sign ? json_true() : NULL);
}

bool eventing_form_read(struct eventing_form *form, const struct resource *subscription, struct error *error)
{
    json_t *object = resource_form(subscription);
    *form = (struct eventing_form){.version = eventing_version_find(json_member_text(object, "version"))};
    bool readable = form->version && json_member_text(object, "base") &&
                    reference_from_json(&form->notify_to, json_object_get(object, "consumer"), NULL);
    if (readable) {
        reference_from_json(&form->end_to, json_object_get(object, "end_to"), NULL);
        envelope_version_find(json_member_text(object, "soap"), &form->envelope);
        form->wrapped = json_is_false(json_object_get(object, "raw"));
        form->sign = json_is_true(json_object_get(object, "sign"));
        form->base_url = text_duplicate(json_member_text(object, "base"));
    } else {
        eventing_form_fini(form);
    }
    json_decref(object);
    return readable || error_set(error, ERROR_INVALID, "the subscription was not made through WS-Eventing");
}

void eventing_form_fini(struct eventing_form *form)
{
    reference_fini(&form->notify_to);
    reference_fini(&form->end_to);
    free(form->base_url);
    *form = (struct eventing_form){0};
}
