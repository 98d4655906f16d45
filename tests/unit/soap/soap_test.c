#include "../support/unit.h"
#include "base/text.h"
#include "soap/envelope.h"
#include "soap/fault.h"
#include "soap/reference.h"
#include "wsn/consumer_form.h"

#include <stdlib.h>
#include <string.h>

static bool read_text(struct envelope *envelope, const char *text, const char *content_type,
                      struct error *error)
{
    return envelope_read(envelope, text, strlen(text),
                         &(struct xml_scan_options){.content_type = content_type}, 0, error);
}

TEST(soap, a_written_fault_reads_back_in_both_versions)
{
    static const struct namespace_binding prefix = {"x", "urn:x"};
    for (enum envelope_version version = 0; version < ENVELOPE_VERSION_COUNT; version++) {
        const struct gsoap_form form = {version, ADDRESSING_2004_08, &prefix, 1};
        const struct fault fault = {
            .code = FAULT_SENDER, .reason = "</a> & \"é\" \x01\xff", .detail = "<x:Why/>"};
        struct buffer text = {0};
        struct soap *soap = gsoap_begin_body(&text, &form, &(struct gsoap_headers){.relates_to = "<id>"});
        fault_write(soap, &fault, version);
        gsoap_end_body(soap);

        struct envelope envelope;
        struct envelope_fault read;
        struct error error;
        REQUIRE(read_text(&envelope, text.data, NULL, &error) && envelope_read_fault(&envelope, &read));
        CU_ASSERT(envelope.version == version && envelope.addressing == ADDRESSING_2004_08 && read.by_sender);
        CHECK_TEXT(envelope.relates_to, "<id>");
        CHECK_TEXT(read.reason, "</a> & \"é\" \uFFFD\uFFFD");
        CU_ASSERT(xml_is(read.detail, "urn:x", "Why"));
        envelope_fini(&envelope);
        buffer_fini(&text);
    }
}

TEST(soap, a_broken_request_is_answered_in_the_version_that_it_tried)
{
    static const struct {
        const char *text;
        const char *content_type;
        enum envelope_version version;
    } cases[] = {
        {"<Envelope xmlns='http://www.w3.org/2003/05/soap-envelope'><Body>", "text/xml", ENVELOPE_1_2},
        {"<Envelope xmlns='http://schemas.xmlsoap.org/soap/envelope/'/>", "application/soap+xml",
         ENVELOPE_1_1},
        {"rubbish", "application/soap+xml", ENVELOPE_1_2},
        {"", NULL, ENVELOPE_1_1},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        struct envelope envelope;
        struct error error;
        CU_ASSERT_FALSE(read_text(&envelope, cases[i].text, cases[i].content_type, &error));
        CU_ASSERT_EQUAL(envelope.version, cases[i].version);
        envelope_fini(&envelope);
    }
}

static void read_reference(struct reference *reference, enum addressing_version version, const char *children)
{
    char *text =
        text_format("<To xmlns:wsa='%s' xmlns:k='urn:k'>%s</To>", addressing_versions[version].uri, children);
    struct error error;
    struct xml_tree *tree = xml_scan(text, strlen(text), NULL, &error);
    REQUIRE(tree && reference_read(reference, xml_tree_root(tree), NULL, &error));
    xml_tree_free(tree);
    free(text);
}

TEST(soap, a_reference_keeps_what_is_echoed_in_every_version_and_on_disk)
{
    struct consumer_form form = {.version = &wsn_versions[TOPIC_GENERATION_2004],
                                 .envelope = ENVELOPE_1_2,
                                 .raw = true,
                                 .dialect = TOPIC_FULL,
                                 .base_url = text_duplicate("http://b")};
    read_reference(&form.consumer, ADDRESSING_2004_08,
                   "<wsa:Address> http://c/?a&amp;b "
                   "</wsa:Address><wsa:ReferenceProperties><k:One/></wsa:ReferenceProperties>"
                   "<wsa:ReferenceParameters><k:Two/></wsa:ReferenceParameters>");
    json_t *stored = consumer_form_to_json(&form);
    consumer_form_fini(&form);
    REQUIRE(consumer_form_from_json(&form, stored, NULL));
    CU_ASSERT(form.version->draft && form.envelope == ENVELOPE_1_2 && form.raw && form.dialect == TOPIC_FULL);

    for (enum addressing_version version = 0; version < ADDRESSING_VERSION_COUNT; version++) {
        struct buffer children = {0};
        struct reference copy;
        reference_write(&children, &form.consumer, version);
        read_reference(&copy, version, children.data);
        CHECK_TEXT(copy.address, "http://c/?a&b");
        CU_ASSERT(strstr(copy.headers, "<k:One") && strstr(copy.headers, "<k:Two"));
        CU_ASSERT_EQUAL(strstr(copy.headers, "IsReferenceParameter") != NULL, version == ADDRESSING_2005_08);
        reference_fini(&copy);
        buffer_fini(&children);
    }
    consumer_form_fini(&form);
    json_decref(stored);
}
