#include "soap/versions.h"

#include "base/text.h"

#define STANDARD "http://www.w3.org/2005/08/addressing"
#define DRAFT_URI(date) "http://schemas.xmlsoap.org/ws/" date "/addressing"
#define DRAFT(date) date, DRAFT_URI(date), DRAFT_URI(date) "/role/anonymous", DRAFT_URI(date) "/fault"

const struct envelope_traits envelope_versions[ENVELOPE_VERSION_COUNT] = {
    {"1.1", "http://schemas.xmlsoap.org/soap/envelope/", "text/xml; charset=utf-8"},
    {"1.2", "http://www.w3.org/2003/05/soap-envelope", "application/soap+xml; charset=utf-8"},
};

const struct addressing_traits addressing_versions[ADDRESSING_VERSION_COUNT] = {
    {"2005/08", STANDARD, STANDARD "/anonymous", STANDARD "/soap/fault", false, true},
    {DRAFT("2004/08"), true, true},
    {DRAFT("2004/03"), true, false},
    {DRAFT("2003/03"), true, false},
};

bool envelope_version_find(const char *text, enum envelope_version *version)
{
    for (enum envelope_version each = 0; each < ENVELOPE_VERSION_COUNT; each++) {
        if (text_equal(text, envelope_versions[each].uri) || text_equal(text, envelope_versions[each].name)) {
            *version = each;
            return true;
        }
    }
    return false;
}

bool addressing_version_find(const char *text, enum addressing_version *version)
{
    for (enum addressing_version each = 0; each < ADDRESSING_VERSION_COUNT; each++) {
        const struct addressing_traits *traits = &addressing_versions[each];
        if (text_equal(text, traits->uri) || text_equal(text, traits->name)) {
            *version = each;
            return true;
        }
    }
    return false;
}
