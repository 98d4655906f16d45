#include "soap/reply_address.h"

#include "base/text.h"
#include "soap/reference.h"

#include <stdlib.h>

#define NO_ADDRESS "http://www.w3.org/2005/08/addressing/none"

/* Clients mix the versions. */
static bool is_anonymous(const char *address)
{
    for (enum addressing_version each = 0; each < ADDRESSING_VERSION_COUNT; each++)
        if (text_equal(address, addressing_versions[each].anonymous))
            return true;
    return false;
}

static bool read_header(struct reply_address *address, const struct envelope *envelope,
                        const struct xml_element *header, char **headers, struct error *error)
{
    const char *text = xml_child_text(header, NULL, "Address");
    struct reference reference;

    if (!text || !*text || text_equal(text, NO_ADDRESS))
        return true;
    if (!is_anonymous(text)) {
        if (envelope_must_understand(envelope, header))
            address->elsewhere = header;
        return true;
    }
    if (!reference_read(&reference, header, NULL, error))
        return false;
    *headers = text_duplicate(reference.headers);
    reference_fini(&reference);
    return true;
}

bool reply_address_read(struct reply_address *address, const struct envelope *envelope, struct error *error)
{
    if (!envelope->addressed)
        return true;
    const char *uri = addressing_versions[envelope->addressing].uri;
    const struct xml_element *fault_to = envelope_header(envelope, uri, "FaultTo");

    if (!read_header(address, envelope, envelope_header(envelope, uri, "ReplyTo"), &address->reply_headers,
                     error))
        return false;
    if (fault_to)
        return read_header(address, envelope, fault_to, &address->fault_headers, error);
    address->fault_headers = text_duplicate(address->reply_headers);
    return true;
}

void reply_address_fini(struct reply_address *address)
{
    free(address->reply_headers);
    free(address->fault_headers);
}
