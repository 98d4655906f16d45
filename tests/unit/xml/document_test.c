#include "../support/unit.h"
#include "base/memory.h"
#include "base/text.h"
#include "xml/document.h"
#include "xml/mtom.h"
#include "xml/scan.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BYTES(literal) literal, sizeof(literal) - 1

TEST(xml_document, a_written_node_stands_alone)
{
    xmlDoc *document =
        xml_document_parse(BYTES("<a xmlns='urn:d' xmlns:p='urn:1' xmlns:v='x&amp;&lt;'><p:b xmlns:p='urn:2' "
                                 "p:k=' &quot;&#10;' t=' v:T '>"
                                 " &lt;<![CDATA[&]]><!--c--><?d e?><f xmlns=''><g/></f>h</p:b><i/></a>"),
                           XML_DOCUMENT_LOCAL, NULL);
    struct buffer output = {0};

    REQUIRE(document);

    const xmlNode *node = xmlDocGetRootElement(document)->children;
    char *text = xml_node_text(node);
    char *attribute = xml_node_attribute(node, "t");

    CU_ASSERT(xml_node_is(node, "urn:2", "b") && !xml_node_is(node, "", "b"));
    CHECK_TEXT(text, "<&h");
    CHECK_TEXT(attribute, "v:T");
    xml_node_write(&output, node);
    CHECK_TEXT(
        output.data,
        "<p:b xmlns=\"urn:d\" xmlns:p=\"urn:2\" xmlns:v=\"x&amp;&lt;\" p:k=\" &quot;&#10;\" t=\" v:T \">"
        " &lt;&amp;<!--c--><?d e?><f xmlns=\"\"><g/></f>h</p:b>");
    free(text);
    free(attribute);
    buffer_fini(&output);
    xmlFreeDoc(document);
}

TEST(xml_document, refuses_a_doctype_and_an_undeclared_prefix)
{
    struct error error;

    CU_ASSERT_PTR_NULL(
        xml_document_parse(BYTES("<!DOCTYPE a [<!ENTITY e 'x'>]><a>&e;</a>"), XML_DOCUMENT_LOCAL, &error));
    CHECK_TEXT(error.text, "line 1: a DOCTYPE is not allowed; remove it");
    CU_ASSERT_PTR_NULL(xml_document_parse(BYTES("<p:a/>"), XML_DOCUMENT_PORTABLE, &error));
    CU_ASSERT_EQUAL(error.code, ERROR_MALFORMED);
}

/* libxml2 stops reporting after 100 errors, also if they are such as leave a document well-formed. */
TEST(xml_document, harmless_flaws_pass_and_hide_no_real_one)
{
    static const char *const flaws[] = {"<b xml:id='1'/>",     "<b xml:id='twice'/>",   "<b xml:id=''/>",
                                        "<b xml:id=' a b'/>",  "<b xml:space='none'/>", "<b xml:lang='?'/>",
                                        "<b xmlns='no uri'/>", "<b xmlns:p='%'/>",      "<?xml-own?>"};
    static const char *const endings[] = {"</a>", "<p:c/></a>", "<c xmlns:p=''/></a>", "<c></a>"};

    for (size_t i = 0; i < COUNT_OF(flaws) * COUNT_OF(endings); i++) {
        size_t ending = i % COUNT_OF(endings);
        struct buffer text = {0};
        struct error error;

        buffer_append_text(&text, "<a>");
        for (int copy = 0; copy < 150; copy++)
            buffer_append_text(&text, flaws[i / COUNT_OF(endings)]);
        buffer_append_text(&text, endings[ending]);

        struct xml_tree *tree = xml_scan(text.data, text.size, &(struct xml_scan_options){0}, &error);
        xmlDoc *document = xml_document_parse(text.data, text.size, XML_DOCUMENT_LOCAL, &error);

        CU_ASSERT_EQUAL(tree != NULL, ending == 0);
        CU_ASSERT_EQUAL(document != NULL, ending == 0);
        xmlFreeDoc(document);
        xml_tree_free(tree);
        buffer_fini(&text);
    }
}

static void *parse_portable(void *unused)
{
    (void)unused;
    return xml_document_parse(BYTES("<a><b/></a>"), XML_DOCUMENT_PORTABLE, NULL);
}

TEST(xml_document, a_portable_document_shares_nothing_with_its_thread)
{
    pthread_t thread;
    void *result = NULL;

    REQUIRE(pthread_create(&thread, NULL, parse_portable, NULL) == 0);
    pthread_join(thread, &result);

    xmlDoc *document = result;

    REQUIRE(document);
    CU_ASSERT(!document->dict && xml_node_is(xmlDocGetRootElement(document)->children, "", "b"));
    xmlFreeDoc(document);
}

/* "LINE TEXT" of the root element, or the error after the file's name. */
static void check_file(const char *data, size_t size, const char *expected)
{
    char path[] = "/tmp/wsnd-xml-XXXXXX";
    int file = mkstemp(path);
    struct error error = {0};

    REQUIRE(file >= 0 && write(file, data, size) == (ssize_t)size && close(file) == 0);

    xmlDoc *document = xml_document_read_file(path, &error);
    char *text = document ? xml_node_text(xmlDocGetRootElement(document)) : NULL;
    char *found = text ? text_format("%ld %s", xmlGetLineNo(xmlDocGetRootElement(document)), text) : NULL;

    CU_ASSERT(document || text_starts(error.text, path));
    CHECK_TEXT(found ? found : error.text + strlen(path), expected);
    free(found);
    free(text);
    xmlFreeDoc(document);
    unlink(path);
}

TEST(xml_document, reads_files_as_windows_saves_them)
{
    check_file(BYTES("\xEF\xBB\xBF\r\n<?xml version='1.0'?>\r\n<a>\xC3\xA9</a>\r\n"), "3 \xC3\xA9");
    check_file(BYTES("\xFF\xFE<\0a\0>\0\xE9\0<\0/\0a\0>\0"), "1 \xC3\xA9");
    check_file(BYTES("<?xml version='1.0' encoding='UTF-8'?><a>\x80</a>"), "1 \xE2\x82\xAC");
    check_file(BYTES("<?xml version='1.0' encoding='windows-1251'?><a>\xE9</a>"), "1 \xD0\xB9");
    check_file(BYTES("<?xml version='1.0'?>\n<a>\n<p:b/></a>"),
               ":3: prefix \"p\" is not declared; add xmlns:p=\"...\"");
    check_file(BYTES(""), ":1: the document is empty");
}

#define MULTIPART "Multipart/Related; type=\"application/xop+xml\"; boundary=\"b;1\"; start=\"<root>\""
#define INCLUDE(href) "<x:Include xmlns:x='http://www.w3.org/2004/08/xop/include' href='" href "'/>"
#define ROOT(content) "--b;1\r\nContent-ID: <root>\r\n\r\n" content "\r\n"
#define PART(headers, content) "--b;1\r\n" headers "\r\n\r\n" content "\r\n"
#define END "--b;1--\r\n"

/* `expected` is the whole result, or words of the error. */
static void check_unwrapped(const char *body, size_t size, bool succeeds, const char *expected)
{
    struct buffer output = {0};
    struct error error = {0};

    CU_ASSERT_EQUAL(
        mtom_unwrap(&output, body, size, &(struct xml_scan_options){.content_type = MULTIPART}, 200, &error),
        succeeds);
    CHECK_TEXT(buffer_text(&output), succeeds ? expected : "");
    if (!succeeds && !strstr(error.text, expected))
        CHECK_TEXT(error.text, expected);
    buffer_fini(&output);
}

TEST(xml_document, mtom_parts_are_inlined)
{
    CU_ASSERT(mtom_is_multipart(MULTIPART) && !mtom_is_multipart("multipart/mixed") &&
              !mtom_is_multipart(NULL));
    check_unwrapped(BYTES("preamble\r\n" ROOT("<a/>") END "epilogue"), true, "<a/>");
    check_unwrapped(BYTES(PART("content-id:\r\n <p@q>", "\0\xFF\r\n--b;12\r")
                              ROOT("<a>" INCLUDE("cid:p%40q") "</a>") END),
                    true, "<a>AP8NCi0tYjsxMg0=</a>");
    check_unwrapped(BYTES(ROOT("<a>" INCLUDE("cid:p") "</a>") PART(
                        "Content-ID: <p>\r\nContent-Transfer-Encoding: base64", "Zm9v\r\nYmFy") END),
                    true, "<a>Zm9vYmFy</a>");
    check_unwrapped(BYTES("--b;1\nContent-ID: <root>\nContent-Type: application/xop+xml; "
                          "charset=latin1\n\n<a>\xE9</a>\n--b;1--"),
                    true, "<a>\xC3\xA9</a>");
}

TEST(xml_document, mtom_that_would_lose_data_is_refused)
{
    check_unwrapped(BYTES(ROOT("<a/>")), false, "does not end with");
    check_unwrapped(BYTES(PART("Content-ID: <other>", "<a/>") END), false, "start");
    check_unwrapped(BYTES(ROOT("<a/>") ROOT("<b/>") END), false, "two MIME parts");
    check_unwrapped(BYTES(ROOT("<a/>") PART("Content-ID: <p>", "x") END), false, "would be lost");
    check_unwrapped(BYTES(ROOT("<a>" INCLUDE("urn:elsewhere") "</a>") END), false, "no MIME part");
    check_unwrapped(BYTES(PART("Content-Transfer-Encoding: quoted-printable", "x") END), false, "use binary");
    check_unwrapped(BYTES(ROOT("<a>" INCLUDE("cid:root") INCLUDE("cid:root") "</a>") END), false,
                    "over 200 bytes");
}
