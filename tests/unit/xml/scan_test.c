#include "../support/unit.h"
#include "base/memory.h"
#include "base/text.h"
#include "xml/capture.h"
#include "xml/document.h"
#include "xml/scan.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define BYTES(literal) literal, sizeof(literal) - 1

static bool inside_message(const struct xml_element *element, void *context)
{
    (void)context;
    return xml_is(element->parent, NULL, "Message");
}

static struct xml_tree *scan(const char *text)
{
    struct error error = {0};
    struct xml_tree *tree =
        xml_scan(text, strlen(text), &(struct xml_scan_options){.is_opaque = inside_message}, &error);

    CHECK_TEXT(error.text, "");
    REQUIRE(tree);
    return tree;
}

static void check_range(struct xml_range range, const char *expected)
{
    char *text = memory_copy(range.data, range.size);

    CHECK_TEXT(text, expected);
    free(text);
}

static void check_refused(const char *data, size_t size, enum error_code code, const char *words)
{
    struct error error = {0};
    struct xml_tree *tree =
        xml_scan(data, size, &(struct xml_scan_options){.is_opaque = inside_message}, &error);

    CU_ASSERT_PTR_NULL(tree);
    CU_ASSERT_EQUAL(error.code, code);
    if (!strstr(error.text, words))
        CHECK_TEXT(error.text, words);
    xml_tree_free(tree);
    xml_tree_free(scan("<fine/>"));
}

static void check_refused_take(struct buffer *text, enum error_code code, const char *words)
{
    check_refused(text->data, text->size, code, words);
    buffer_fini(text);
}

static void check_root_text(const char *data, size_t size, const char *content_type, const char *expected)
{
    struct error error = {0};
    struct xml_tree *tree =
        xml_scan(data, size, &(struct xml_scan_options){.content_type = content_type}, &error);

    CHECK_TEXT(tree ? xml_tree_root(tree)->text : error.text, expected);
    xml_tree_free(tree);
}

static void repeat(struct buffer *output, const char *text, size_t count)
{
    while (count--)
        buffer_append_text(output, text);
}

TEST(xml_scan, finds_names_text_attributes_and_ranges)
{
    struct xml_tree *tree =
        scan("\n<?xml version='1.0'?>\n<e:a xmlns:e='urn:e?x&amp;y' xmlns='urn:d'\n k='1&amp;&#10;>'"
             " e:k='2' xml:lang='en'>\n<b> x &lt;<!--c--><![CDATA[&y]]> </b ><c xmlns='' />t<b/></e:a>");
    const struct xml_element *root = xml_tree_root(tree);
    const struct xml_element *first = xml_child(root, "urn:d", "b");

    REQUIRE(xml_is(root, "urn:e?x&y", "a") && first);
    CHECK_TEXT(root->prefix, "e");
    CHECK_TEXT(xml_attribute(root, "", "k"), "1&\n>");
    CHECK_TEXT(xml_attribute(root, "urn:e?x&y", "k"), "2");
    CHECK_TEXT(xml_attribute(root, XML_PREFIX_NAMESPACE, "lang"), "en");
    CU_ASSERT(root->line == 3 && root->child_count == 3 && root->has_text && first->line == 5 &&
              first->depth == 1);
    CHECK_TEXT(first->text, "x <&y");
    CHECK_TEXT(first->raw_text, " x <&y ");
    check_range(first->outer, "<b> x &lt;<!--c--><![CDATA[&y]]> </b >");
    check_range(first->inner, " x &lt;<!--c--><![CDATA[&y]]> ");
    check_range(xml_child(root, "", "c")->outer, "<c xmlns='' />");
    check_range(xml_next(first, NULL, "b")->inner, "");
    CHECK_TEXT(xml_lookup(first, ""), "urn:d");
    CHECK_TEXT(xml_lookup(first->next, ""), NULL);
    CHECK_TEXT(xml_child_text(xml_child(root, NULL, "missing"), NULL, "b"), NULL);
    xml_tree_free(tree);
}

TEST(xml_scan, gives_the_bindings_in_scope_and_nil)
{
    struct xml_tree *tree =
        scan("<a xmlns='urn:d' xmlns:p='urn:1' xmlns:i='http://www.w3.org/2001/XMLSchema-instance'>"
             "<b xmlns:p='urn:2' i:nil=' 1 '/><c i:nil='false'/></a>");
    const struct xml_element *inner = xml_tree_root(tree)->children;
    struct namespaces *all = xml_scope(inner, NULL);
    struct namespaces *used = xml_scope(inner, "p:x/q:y");

    CU_ASSERT(namespaces_count(all) == 3 && namespaces_count(used) == 2);
    CHECK_TEXT(namespaces_lookup(all, "p"), "urn:2");
    CHECK_TEXT(namespaces_lookup(used, "p"), "urn:2");
    CHECK_TEXT(xml_lookup(inner->next, "p"), "urn:1");
    CU_ASSERT(xml_is_nil(inner) && !xml_is_nil(inner->next) && !xml_is_nil(NULL));
    namespaces_unref(all);
    namespaces_unref(used);
    xml_tree_free(tree);
}

TEST(xml_scan, a_kept_source_outlives_the_input)
{
    char *input = text_duplicate("<a><b>x</b><c>y</c></a>");
    struct xml_tree *tree = scan(input);

    xml_tree_keep_source(tree);
    memset(input, '?', strlen(input));
    free(input);
    check_range(xml_tree_root(tree)->children->next->outer, "<c>y</c>");
    xml_tree_free(tree);
}

static const char *const payloads[] = {
    "<E/>",
    "<E />",
    "<E\r\n></E\r\n>",
    "<E a=\"&quot;/&gt;&lt;X b=&quot;\"/>",
    "<E a='\"/>' b=\"'>\" c = '/'>/></E>",
    "<E>  lead and trail \t\r\n</E>",
    "<E><!-- </E></Message> --><?target </E> <E a='?></E>",
    "<E><![CDATA[</E>]]]]><![CDATA[><!DOCTYPE x>]]></E>",
    "<E>&#x1F600;&#13;&amp;amp;&apos; \xF0\x9F\x98\x80 \xC3\xA9\xE2\x80\xA8</E>",
    "<E><E><E/></E>mixed<E></E></E>",
    "<E type='p:OnlyInAValue'>p:OnlyInText</E>",
    "<E><Message><Message/></Message></E>",
    "<E xml:space='preserve' xml:id='1'><F xml:id='1'/></E>",
    "<E xmlns='not a URI \xC3\xA9'><F xmlns=''/></E>",
    "<E\txmlns:q='urn:&lt;&amp;&quot;' q:a='&#9;\n'><p:\xC3\xA9l\xC3\xA9ment/></E>",
};

TEST(xml_scan, a_capture_is_the_original_bytes_and_the_inherited_declarations)
{
    for (size_t i = 0; i < COUNT_OF(payloads); i++) {
        char *envelope = text_format("<Notify xmlns:p='urn:&quot;/>&lt;&amp;'><Message>%s</Message></Notify>",
                                     payloads[i]);
        char *expected = text_format("<E xmlns:p=\"urn:&quot;/&gt;&lt;&amp;\"%s", payloads[i] + 2);
        struct xml_tree *tree = scan(envelope);
        const struct xml_element *payload = xml_tree_root(tree)->children->children;
        struct buffer captured = {0};

        CU_ASSERT(payload->opaque && !payload->children && !payload->next);
        xml_capture(&captured, payload);
        CHECK_TEXT(captured.data, expected);
        CU_ASSERT(captured.size <= payload->outer.size + xml_capture_overhead(payload));

        xmlDoc *document = xml_document_parse(captured.data, captured.size, XML_DOCUMENT_LOCAL, NULL);

        REQUIRE(document);
        CHECK_TEXT((const char *)xmlDocGetRootElement(document)->nsDef->href, "urn:\"/><&");
        xmlFreeDoc(document);
        buffer_fini(&captured);
        xml_tree_free(tree);
        free(expected);
        free(envelope);
    }
}

/* libxml2 drops input that it has read, so offsets are tried at every distance from the end. */
TEST(xml_scan, ranges_hold_in_documents_of_any_size)
{
    uint64_t seed = 1;

    for (int round = 0; round < 300; round++) {
        const char *chosen[120];
        size_t count = 1 + unit_random(&seed, COUNT_OF(chosen));
        struct buffer text = {0};

        buffer_append_text(&text, "<Notify xmlns:p='urn:p'>");
        for (size_t i = 0; i < count; i++) {
            chosen[i] = payloads[unit_random(&seed, COUNT_OF(payloads))];
            buffer_printf(&text, "%*s<Message>%s</Message>", (int)unit_random(&seed, 300), "", chosen[i]);
        }
        buffer_append_text(&text, "</Notify>");

        struct xml_tree *tree = scan(text.data);
        const struct xml_element *message = xml_tree_root(tree)->children;

        REQUIRE(xml_tree_root(tree)->child_count == count);
        for (size_t i = 0; i < count; i++, message = message->next) {
            check_range(message->inner, chosen[i]);
            check_range(message->children->outer, chosen[i]);
        }
        xml_tree_free(tree);
        buffer_fini(&text);
    }
}

static void check_capture(const char *text, void (*capture)(struct buffer *, const struct xml_element *),
                          const char *expected)
{
    struct xml_tree *tree = scan(text);
    const struct xml_element *element = xml_tree_root(tree);
    struct buffer captured = {0};

    while (element && !xml_is(element, NULL, "E"))
        element = element->children;
    REQUIRE(element);
    capture(&captured, element);
    CHECK_TEXT(captured.data, expected);
    xml_tree_free(scan(captured.data));
    buffer_fini(&captured);
    xml_tree_free(tree);
}

TEST(xml_scan, a_capture_takes_only_the_nearest_declaration_of_a_prefix)
{
    check_capture("<a xmlns:p='1' xmlns:q='1' xmlns='d'><b xmlns:p='2'><E xmlns:q='3'/></b></a>", xml_capture,
                  "<E xmlns:p=\"2\" xmlns=\"d\" xmlns:q='3'/>");
    check_capture("<a xmlns='d'><b xmlns=''><E/></b></a>", xml_capture, "<E/>");
    check_capture("<a xmlns='d'><E xmlns=''/></a>", xml_capture, "<E xmlns=''/>");
}

TEST(xml_scan, a_payload_keeps_the_comments_and_instructions_beside_it)
{
    check_capture("<Message>\n <!--a--> <?b c?>\n<E/>&#32;<![CDATA[]]><!--d-->\n</Message>",
                  xml_capture_payload, "<!--a--> <?b c?>\n<E/><!--d-->");
    check_capture("<Message><E/><!--a--><F/><!--b--></Message>", xml_capture_payload, "<E/><!--a-->");
    check_capture("<?xml version='1.0'?>\n<!--a--><E/>\n<?b?>\n", xml_capture_payload, "<!--a--><E/>\n<?b?>");
}

static void capture_marked(struct buffer *output, const struct xml_element *element)
{
    xml_capture_with(output, element, &(struct xml_attribute){"urn:w", "Is", "w", "<1>"});
}

TEST(xml_scan, an_added_attribute_never_clashes)
{
    check_capture("<E>x</E>", capture_marked, "<E xmlns:w=\"urn:w\" w:Is=\"&lt;1&gt;\">x</E>");
    check_capture("<E xmlns:w='urn:w'/>", capture_marked, "<E w:Is=\"&lt;1&gt;\" xmlns:w='urn:w'/>");
    check_capture("<E xmlns:w='o' w:Is='x'/>", capture_marked,
                  "<E xmlns:w1=\"urn:w\" w1:Is=\"&lt;1&gt;\" xmlns:w='o' w:Is='x'/>");
    check_capture("<E a=' v:Is=\"\"' v:Is = 'old' xmlns:v='urn:w'/>", capture_marked,
                  "<E xmlns:w=\"urn:w\" w:Is=\"&lt;1&gt;\" a=' v:Is=\"\"' xmlns:v='urn:w'/>");
}

TEST(xml_scan, reads_every_encoding_as_utf8)
{
    static const char acute[] = "\xC3\xA9";

    check_root_text(BYTES("\xEF\xBB\xBF\r\n\r\n<?xml version='1.0' encoding='latin1'?><a>\xC3\xA9</a>"), NULL,
                    acute);
    check_root_text(BYTES("\xFF\xFE<\0a\0>\0\xE9\0<\0/\0a\0>\0"), "text/xml; charset=utf-8", acute);
    check_root_text(BYTES("\xFE\xFF\0<\0a\0>\0\xE9\0<\0/\0a\0>"), NULL, acute);
    check_root_text(BYTES("<\0a\0>\0\xE9\0<\0/\0a\0>\0"), NULL, acute);
    check_root_text(BYTES("\0<\0a\0>\0\xE9\0<\0/\0a\0>"), NULL, acute);
    check_root_text(BYTES("\xFF\xFE\0\0<\0\0\0a\0\0\0/\0\0\0>\0\0\0"), NULL, "");
    check_root_text(BYTES("<?xml version='1.0' encoding='ISO-8859-1'?><a>\xE9</a>"), NULL, acute);
    check_root_text(BYTES("<?xml version='1.0' encoding='ISO-8859-1'?><a>\xE9</a>"), "a/b;charset=UTF-8",
                    acute);
    check_root_text(BYTES("<?xml version='1.0' encoding='ISO-8859-1'?><a>\xC3\xA9</a>"), "a/b;charset=UTF-8",
                    acute);
    check_root_text(BYTES("<?xml version='1.0' encoding='utf-16'?><a>\xC3\xA9</a>"), NULL, acute);
    check_root_text(BYTES("<a>\x80</a>"), "a/b; action=\"x;charset=y\"; CHARSET=\"windows-1252\"",
                    "\xE2\x82\xAC");
    check_root_text(BYTES("<a>C:\\~\x95\x5C</a>"), "text/xml; charset=Shift_JIS", "C:\\~\xE8\xA1\xA8");
    check_root_text(BYTES("<a>\xC3\xA9</a>"), "text/xml; charset/utf-8", acute);
    check_root_text(BYTES("<a/>"), "text/xml; charset=klingon",
                    "the encoding \"klingon\" is unknown; use UTF-8");
}

TEST(xml_scan, refuses_malformed_input_with_line_and_cause)
{
    static const char *const cases[][2] = {
        {"", "line 1: the document is empty"},
        {"\n{\"json\": 1}", "line 2: this is not XML"},
        {"\n<?xml version='1.0'?>\n<a>\n<b></a>", "line 4: an end tag does not match <b> of line 4"},
        {"<a><b>", "the document ends inside <b>"},
        {"<a", "line 1: "},
        {"<a><!-- -- <b/> --></a>", "a comment cannot hold"},
        {"<a><![CDATA[x</a>", "a CDATA section is left open"},
        {"<a/><b/>", "Extra content"},
        {"<a>x & y</a>", "&amp;"},
        {"<a>&nbsp;</a>", "nbsp"},
        {"<a>&#1;</a>", "invalid xmlChar"},
        {"<a>\x01</a>", "invalid Char"},
        {"<a b='1' b='2'/>", "redefined"},
        {"<a xmlns:p='u' xmlns:q='u' p:b='1' q:b='2'/>", "redefined"},
        {"<a xmlns:p=''/>", "Empty XML namespace"},
        {"<Message><E>\n<p:x/></E></Message>", "line 2: prefix \"p\" is not declared"},
        {"<Message><E q:a=''/></Message>", "prefix \"q\" is not declared"},
        {"<a>\n\xE9</a>", "line 2: byte 0xE9 is not valid UTF-8"},
        {"<a>\xED\xA0\x80</a>", "not valid UTF-8"},
        {"<a>\xC0\xBC</a>", "not valid UTF-8"},
        {"<!DOCTYPE a [<!ENTITY e 'x'>]><a>&e;</a>", "a DOCTYPE is not allowed"},
        {"<!-- c -->\n<!DOCTYPE a SYSTEM 'a.dtd'><a/>", "line 2: a DOCTYPE is not allowed"},
        {"<?xml version='1.0'?><?xml version='1.0' encoding='latin1'?><a/>", "malformed or repeated"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_refused(cases[i][0], strlen(cases[i][0]), ERROR_MALFORMED, cases[i][1]);
    check_refused(BYTES("<a></a>\0<b/>"), ERROR_MALFORMED, "NUL");
    check_refused(BYTES("\xFF\xFE<\0a\0>"), ERROR_MALFORMED, "not valid UTF-16LE");
}

static void append_attributes(struct buffer *text, const char *stem, int count)
{
    for (int i = 0; i < count; i++)
        buffer_printf(text, " %s%d='u'", stem, i);
}

TEST(xml_scan, depth_and_attributes_are_limited_exactly)
{
    struct buffer text = {0};

    repeat(&text, "<Message>", 255);
    buffer_append_text(&text, "<a");
    append_attributes(&text, "a", 256);
    buffer_append_text(&text, "/>");
    repeat(&text, "</Message>", 255);
    xml_tree_free(scan(text.data));
    buffer_truncate(&text, 0);
    repeat(&text, "<Message>", 257);
    check_refused_take(&text, ERROR_TOO_LARGE, "nested more than 256 deep");

    buffer_append_text(&text, "<a xmlns='u'");
    append_attributes(&text, "a", 256);
    buffer_append_text(&text, "/>");
    check_refused_take(&text, ERROR_TOO_LARGE, "more than 256 attributes");

    buffer_append_text(&text, "<a><![CDATA[<b");
    append_attributes(&text, "a", 1000);
    buffer_append_text(&text, "/>]]></a>");
    xml_tree_free(scan(text.data));
    buffer_fini(&text);
}

TEST(xml_scan, refuses_floods)
{
    struct buffer text = {0};

    buffer_append_text(&text, "<a");
    append_attributes(&text, "xmlns:p", 90000);
    check_refused_take(&text, ERROR_TOO_LARGE, "more than 256 attributes");

    for (int depth = 0; depth < 5; depth++) {
        buffer_append_text(&text, "<a");
        append_attributes(&text, "xmlns:p", 250);
        buffer_append_text(&text, ">");
    }
    check_refused_take(&text, ERROR_TOO_LARGE, "declarations are in scope");

    for (int depth = 0; depth < 4; depth++) {
        buffer_append_text(&text, "<Message");
        append_attributes(&text, "xmlns:p", 250);
        buffer_append_text(&text, ">");
    }
    repeat(&text, "<p0:a b='' c='' d=''/>", 70000);
    check_refused_take(&text, ERROR_TOO_LARGE, "drop the unused ones");

    buffer_append_text(&text, "<Message><E>");
    for (int i = 0; i < 101000; i++)
        buffer_printf(&text, "<n%d/>", i);
    check_refused_take(&text, ERROR_TOO_LARGE, "different names");

    buffer_printf(&text, "<a xmlns='%05000d'/>", 0);
    check_refused_take(&text, ERROR_TOO_LARGE, "namespace name is longer");

    buffer_printf(&text, "<Message xmlns:p='%04000d'>", 0);
    repeat(&text, "<E/>", 20000);
    check_refused_take(&text, ERROR_TOO_LARGE, "the payloads together inherit");
}

TEST(xml_scan, the_node_limit_leaves_payloads_out)
{
    struct xml_scan_options options = {.max_nodes = 2, .is_opaque = inside_message};
    struct xml_tree *tree = xml_scan(BYTES("<Message><E><a/><a/><a/></E></Message>"), &options, NULL);
    struct error error;

    CU_ASSERT_PTR_NOT_NULL(tree);
    CU_ASSERT(!xml_scan(BYTES("<a><a/><a/></a>"), &options, &error) && error.code == ERROR_TOO_LARGE);
    xml_tree_free(tree);
}

TEST(xml_scan, takes_sixteen_mebibytes_in_one_node)
{
    static const char *const forms[][2] = {{"<a>&amp;", "</a>"}, {"<a><![CDATA[&", "]]></a>"}};
    const size_t size = (size_t)16 << 20;

    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        struct buffer text = {0};

        buffer_append_text(&text, forms[i][0]);
        memset(buffer_reserve(&text, size), 'x', size);
        buffer_advance(&text, size);
        buffer_append_text(&text, forms[i][1]);

        struct xml_tree *tree = scan(text.data);
        xmlDoc *document = xml_document_parse(text.data, text.size, XML_DOCUMENT_LOCAL, NULL);

        REQUIRE(document);
        CU_ASSERT(strlen(xml_tree_root(tree)->text) == size + 1 &&
                  xml_tree_root(tree)->outer.size == text.size);
        CU_ASSERT(strlen((const char *)xmlDocGetRootElement(document)->children->content) == size + 1);
        xmlFreeDoc(document);
        xml_tree_free(tree);
        buffer_fini(&text);
    }
}

TEST(xml_scan, repair_mends_what_cameras_send)
{
    struct namespaces *usual = namespaces_new(
        (struct namespace_binding[]){{"wsa", "urn:wsa"}, {"s", "urn:wrong"}, {"unused", "urn:unused"}}, 3);
    struct xml_scan_options options = {.repair = true, .assumed = usual};
    struct xml_tree *tree =
        xml_scan(BYTES("<!--c--><s:a xmlns:s='urn:s'><wsa:b>\xE9\x01</wsa:b></s:a>\0"), &options, NULL);

    REQUIRE(xml_is(xml_tree_root(tree), "urn:s", "a"));
    CHECK_TEXT(xml_child_text(xml_tree_root(tree), "urn:wsa", "b"), "\xEF\xBF\xBD\xEF\xBF\xBD");
    CHECK_TEXT(xml_lookup(xml_tree_root(tree), "unused"), NULL);
    CU_ASSERT_PTR_NULL(xml_scan(BYTES("<other:a/>"), &options, NULL));
    CU_ASSERT_PTR_NULL(xml_scan(BYTES("<!DOCTYPE a><a/>"), &options, NULL));
    xml_tree_free(tree);
    namespaces_unref(usual);
}

TEST(xml_scan, sloppy_markup_is_mended_only_on_request)
{
    static const char *const cases[][2] = {
        {"<a>x & y &amp; &#65; &#0; &nbsp; 1 < 2</a>",
         "<a>x &amp; y &amp; &#65; &amp;#0; &amp;nbsp; 1 &lt; 2</a>"},
        {"<a b=1 c='&' b=2 d e=/f/>", "<a b=\"1\" c=\"&amp;\" e=\"/f\"/>"},
        {"<a b=\"12\" <pipe\" c=\"d\"e=\"f\"/>", "<a b=\"12&quot; &lt;pipe\" c=\"d\" e=\"f\"/>"},
        {"before<a><b><c></b></d><![CDATA[&]]></a>after", "<a><b><c></c></b><![CDATA[&]]></a>"},
        {"<a><v:b/></a>", "<a xmlns:v=\"urn:wsnd:undeclared:v\"><v:b/></a>"},
        {"<a><b>broken off", NULL},
        {"<!DOCTYPE a [<!ENTITY e 'x'>]><a>&e;</a>", NULL},
    };
    struct xml_scan_options options = {.repair = true};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        options.sloppy = false;
        CU_ASSERT_PTR_NULL(xml_scan(cases[i][0], strlen(cases[i][0]), &options, NULL));
        options.sloppy = true;

        struct xml_tree *tree = xml_scan(cases[i][0], strlen(cases[i][0]), &options, NULL);
        const struct xml_element *root = tree ? xml_tree_root(tree) : NULL;
        char *text = root ? memory_copy(root->outer.data, root->outer.size) : NULL;

        CHECK_TEXT(text, cases[i][1]);
        free(text);
        xml_tree_free(tree);
    }
}

static void *scan_many_names(void *unused)
{
    struct xml_tree *tree = NULL;

    (void)unused;
    for (int i = 0; i < 5000; i++) {
        char *text = text_format("<name%d/>", i);

        xml_tree_free(tree);
        tree = xml_scan(text, strlen(text), NULL, NULL);
        if (tree)
            xml_tree_keep_source(tree);
        free(text);
    }
    return tree;
}

TEST(xml_scan, a_tree_outlives_its_thread_and_parser)
{
    pthread_t thread;
    void *tree = NULL;

    REQUIRE(pthread_create(&thread, NULL, scan_many_names, NULL) == 0);
    pthread_join(thread, &tree);
    CU_ASSERT(xml_is(xml_tree_root(tree), "", "name4999"));
    xml_tree_free(tree);
}
