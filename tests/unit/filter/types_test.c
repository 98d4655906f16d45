#include "../support/filter_support.h"

#include "base/text.h"
#include "base/textfile.h"
#include "filter/types.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define M "{urn:example:market}"
#define MARKET " xmlns='urn:example:market' xmlns:i='http://www.w3.org/2001/XMLSchema-instance'"
#define SCHEMA(attributes, content)                                                                          \
    "<x:schema xmlns:x='http://www.w3.org/2001/XMLSchema' xmlns:p='urn:p' xmlns:r='urn:r' "                  \
    "xmlns:q='urn:wsnd:qos:1' " attributes ">" content "</x:schema>"
#define IN_P "targetNamespace='urn:p'"

/* Loads texts as a.xsd, b.xsd and so on. */
static struct event_types *load(const char *const *texts, size_t count, struct error *error)
{
    char folder[] = "/tmp/wsnd-types-XXXXXX";
    char path[64];

    REQUIRE(mkdtemp(folder));
    for (size_t i = 0; i < count; i++) {
        snprintf(path, sizeof path, "%s/%c.xsd", folder, (int)('a' + i));
        FILE *file = fopen(path, "w");
        REQUIRE(file);
        fputs(texts[i], file);
        fclose(file);
    }
    struct event_types *types = event_types_load(folder, error);
    for (size_t i = 0; i < count; i++) {
        snprintf(path, sizeof path, "%s/%c.xsd", folder, (int)('a' + i));
        unlink(path);
    }
    rmdir(folder);
    return types;
}

static void list_name(const char *name, void *output)
{
    buffer_printf(output, "%s ", strchr(name, '}') + 1);
}

static bool list_quality(const char *name, const char *value, void *output, struct error *error)
{
    buffer_printf(output, "%s=%s ", name, value);
    return !text_equal(value, "bad") || error_set(error, ERROR_INVALID, "bad %s", name);
}

/* `expected` is the names, and then the qualities. */
static void expect_lineage(const struct event_types *types, const char *payload, const char *expected)
{
    struct buffer found = {0};
    struct event event;

    event_init(&event, payload, strlen(payload), 0);
    event_types_of(types, &event, list_name, &found);
    CU_ASSERT(event_types_qualities(types, &event, list_quality, &found, NULL));
    CHECK_TEXT(buffer_text(&found), expected);
    CU_ASSERT_PTR_NULL(event.document);
    buffer_fini(&found);
    event_fini(&event);
}

static bool is_valid(const struct event_types *types, const char *payload, struct error *error)
{
    struct event event;

    event_init(&event, payload, strlen(payload), 0);
    bool valid = event_types_validate(types, &event, error);
    event_fini(&event);
    return valid;
}

/* `words` is NULL if the selector is to pass. */
static void expect_check(const struct filter_bench *bench, const struct event_types *types, const char *type,
                         const char *text, const char *words)
{
    struct selector *selector = filter_compile(bench, text);
    struct error error = {.text = "passed"};

    event_types_check_selector(types, type, selector, &error);
    filter_expect_words(&error, words ? words : "passed");
    selector_unref(selector);
}

TEST(types, an_event_is_an_instance_of_its_ancestors)
{
    struct event_types *types = event_types_load("topics", NULL);
    struct error error;

    REQUIRE(types);
    expect_lineage(types, "<!-- <a> --><?b <c?><Quote id='/>'" MARKET "/>",
                   "Quote QuoteType MarketEvent MarketEventType ");
    expect_lineage(types, "<BlockTrade" MARKET "/>",
                   "BlockTrade BlockTradeType Trade TradeType MarketEvent MarketEventType Priority=10 ");
    expect_lineage(types, "<Trade" MARKET " i:type=' BlockTradeType '/>",
                   "BlockTradeType Trade TradeType MarketEvent MarketEventType Priority=10 ");
    expect_lineage(types, "<Quote" MARKET " i:type='TradeType'/>",
                   "Quote QuoteType MarketEvent MarketEventType ");
    expect_lineage(types, "<Other" MARKET " i:type='QuoteType'/>", "QuoteType MarketEventType ");
    expect_lineage(types, "<Quote/>", "");
    expect_lineage(NULL, "<Quote" MARKET "/>", "");
    CU_ASSERT(event_types_known(types, M "Trade", NULL) && event_types_known(types, M "TradeType", NULL));
    CU_ASSERT_FALSE(event_types_known(types, "{}Trad", &error));
    filter_expect_words(&error, "did you mean \"" M "Trade\"?");
    CU_ASSERT_FALSE(event_types_known(NULL, M "Trade", &error));
    filter_expect_words(&error, "has no XML Schema");

    json_t *all = event_types_to_json(types);
    char *first = json_dumps(json_array_get(all, 0), JSON_COMPACT);
    CHECK_TEXT(first, "{\"name\":\"" M "AuctionTrade\",\"kind\":\"element\",\"abstract\":false,\"base\":\"" M
                      "AuctionTradeType\",\"head\":\"" M "Trade\","
                      "\"fields\":[\"symbol\",\"price\",\"time\",\"id\",\"quantity\",\"venue\",\"auction\"],"
                      "\"qualities\":{\"Priority\":\"10\"},\"file\":\"market.xsd\"}");
    free(first);
    json_decref(all);
    event_types_free(types);
}

TEST(types, a_field_that_the_type_cannot_have_is_refused)
{
    static const char *const cases[][2] = {
        {"$.price > 1 and $counterparty == 'x' and exist $.id and $.venue[0] == 'y'", NULL},
        {"$.symbol == 'A' and $.prise > 1",
         "column 23: an event of type " M "Trade has no field \"prise\" there; did you mean \"price\"?"},
        {"$.bid > 1", "no field \"bid\""},
        {"$.price.amount > 1", "no field is found at the place of \"amount\""},
        {"m:price > 1 and /*[@id]/m:auction and //anything and */anything", NULL},
        {"price > 1", "did you mean \"" M "price\"?"},
        {"id = 1", "did you mean \"@id\"?"},
        {"not(/m:Trade[m:simbol])", "did you mean \"" M "symbol\"?"},
    };
    struct filter_bench bench = filter_bench_open();
    struct event_types *types = event_types_load("topics", NULL);

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_check(&bench, types, M "Trade", cases[i][0], cases[i][1]);
    expect_check(&bench, types, M "MarketEventType", "$.bid > 1 or $.side == 'buy'", NULL);
    expect_check(&bench, types, M "Bond", "$.bid > 1", "is not known");
    event_types_free(types);
    filter_bench_close(&bench);
}

static void *validate_often(void *types)
{
    for (int i = 0; i < 200; i++)
        if (!is_valid(types, "<Quote" MARKET "><symbol>A</symbol><price>1.5</price></Quote>", NULL) ||
            is_valid(types, "<Quote" MARKET "/>", NULL))
            return NULL;
    return types;
}

TEST(types, payloads_are_validated_on_any_thread)
{
    struct event_types *types = event_types_load("topics", NULL);
    struct error error;
    pthread_t threads[3];

    CU_ASSERT_FALSE(is_valid(types, "<Quote" MARKET "><symbol>A</symbol><price>low</price></Quote>", &error));
    CU_ASSERT_EQUAL(error.code, ERROR_PAYLOAD);
    filter_expect_words(&error, "price': 'low' is not a valid value");
    CU_ASSERT_FALSE(is_valid(types, "<Other/>", &error));
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        REQUIRE(pthread_create(&threads[i], NULL, validate_often, types) == 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        void *result = NULL;
        pthread_join(threads[i], &result);
        CU_ASSERT_PTR_NOT_NULL(result);
    }
    event_types_free(types);
}

TEST(types, the_files_of_a_folder_refer_to_each_other)
{
    static const char *const files[] = {
        SCHEMA("targetNamespace='urn:r'",
               "<x:import namespace='urn:p' schemaLocation='elsewhere/p.xsd'/>"
               "<x:element name='Loud'><x:annotation><x:appinfo><q:Priority> 2 "
               "</q:Priority></x:appinfo></x:annotation>"
               "<x:complexType><x:complexContent><x:extension base='p:Narrow'><x:attribute "
               "name='volume'/></x:extension></x:complexContent></x:complexType></x:element>"),
        "\xEF\xBB\xBF<?xml version='1.0' encoding='UTF-8'?>\r\n" SCHEMA(
            IN_P, "<x:import namespace='urn:r'/><x:include schemaLocation='./d.xsd'/>"
                  "<x:complexType "
                  "name='Base'><x:annotation><x:appinfo><q:Priority>1</q:Priority><q:Timeout>PT1S</"
                  "q:Timeout></x:appinfo></x:annotation>"
                  "<x:group ref='p:parts' minOccurs='0'/></x:complexType><x:element name='Base' "
                  "type='p:Base'/><x:element name='Twin' substitutionGroup='p:Base'/>"),
        SCHEMA(IN_P, "<x:complexType name='Narrow'><x:complexContent><x:restriction "
                     "base='p:Base'/></x:complexContent></x:complexType>"),
        SCHEMA("",
               "<x:group name='parts'><x:sequence><x:element name='part' type='Part'/></x:sequence></x:group>"
               "<x:complexType name='Part'><x:sequence><x:element name='part' type='Part' "
               "minOccurs='0'/><x:element name='free'/></x:sequence></x:complexType>"),
    };
    struct filter_bench bench = filter_bench_open();
    struct error error = {0};
    struct event_types *types = load(files, COUNT_OF(files), &error);

    CHECK_TEXT(error.text, "");
    REQUIRE(types);
    expect_lineage(types, "<Loud xmlns='urn:r'/>", "Loud Narrow Base Priority=2 Timeout=PT1S ");
    expect_lineage(types, "<Twin xmlns='urn:p'/>", "Twin Base Priority=1 Timeout=PT1S ");
    CU_ASSERT(is_valid(types, "<Loud xmlns='urn:r' volume='1'/>", NULL));
    CU_ASSERT(is_valid(types, "<p:Twin xmlns:p='urn:p'><part><free/></part></p:Twin>", NULL));
    expect_check(&bench, types, "{urn:p}Base", "$.volume > 1 and $.part.part.free.x.y", NULL);
    expect_check(&bench, types, "{urn:p}Base", "$.part.part.fre", "did you mean \"free\"?");
    event_types_free(types);
    filter_bench_close(&bench);
}

TEST(types, a_broken_schema_is_named_with_its_line)
{
    static const char *const cases[][2] = {
        {SCHEMA(IN_P, "\n<x:element\nname='a'/>\n<x:element name='b' type='p:Missing'/>"),
         "b.xsd:4: element decl. '{urn:p}b', attribute 'type'"},
        {SCHEMA(IN_P, "\n\n<x:elemnt/>"), "b.xsd:3: "},
        {SCHEMA(IN_P, "\n<x:element name='first'/>"), "b.xsd:2: "},
        {SCHEMA(IN_P, "\n<x:element name='a' substitutionGroup='p:a'/>"), "b.xsd:2: "},
        {SCHEMA(IN_P, "\n<x:simpleType name='a'><x:restriction base='p:a'/></x:simpleType>"), "b.xsd:2: "},
        {SCHEMA(IN_P, "\n<x:import namespace='urn:r' schemaLocation='../r.xsd'/>"),
         "b.xsd:2: no schema in this folder has the namespace \"urn:r\""},
        {SCHEMA(IN_P, "\n<x:include schemaLocation='../z.xsd'/>"),
         "b.xsd:2: \"z.xsd\" is not in this folder"},
        {SCHEMA(IN_P, "\n<x:redefine schemaLocation='a.xsd'/>"), "b.xsd:2: redefine is not supported"},
        {"\n<schema/>", "b.xsd:2: the root element must be"},
        {"<a>\n</b>", "b.xsd:2: "},
    };
    struct error error;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CU_ASSERT_PTR_NULL(
            load((const char *[]){SCHEMA(IN_P, "<x:element name='first'/>"), cases[i][0]}, 2, &error));
        filter_expect_words(&error, cases[i][1]);
    }

    const char *bad_quality = SCHEMA(IN_P, "\n<x:element "
                                           "name='a'><x:annotation><x:appinfo><q:Priority>bad</q:Priority></"
                                           "x:appinfo></x:annotation></x:element>");
    struct event_types *types = load(&bad_quality, 1, &error);
    struct buffer seen = {0};
    CU_ASSERT_FALSE(event_types_check_qualities(types, list_quality, &seen, &error));
    filter_expect_words(&error, "a.xsd:2: bad Priority");
    buffer_fini(&seen);
    event_types_free(types);
}

TEST(structured, a_built_event_is_valid_and_reads_back)
{
    static const struct structured_field header[] = {
        {"Priority", " 5 "}, {"colour", "red"}, {"Timeout", "PT1M"}};
    static const struct structured_field data[] = {
        {"symbol", "A<&>"}, {"price", "126"}, {"a\"b", "1"}, {"price", "7"}, {"header", "h"}};
    struct filter_bench bench = filter_bench_open();
    char *schema = textfile_read("wsdl/event.xsd", NULL);
    REQUIRE(schema);
    struct event_types *types = load((const char *[]){schema}, 1, NULL);
    struct buffer payload = {0};
    struct buffer qualities = {0};
    struct event event;

    structured_event_write(
        &(struct structured_event){"Finance", "Quote", NULL, header, 3, data, 5, "<note>hi</note>"},
        &payload);
    CU_ASSERT(is_valid(types, payload.data, NULL));
    filter_expect(&bench, "$domain_name == 'Finance' and $type_name == 'Quote' and $event_name == ''",
                  payload.data, true);
    filter_expect(&bench,
                  "$symbol == 'A<&>' and $.price > 100 and 7 in $price and $.'a\"b' == 1 and $Priority == 5",
                  payload.data, true);
    filter_expect(&bench, "$.filterable_data(price) == 126 and $.remainder_of_body.note == 'hi'",
                  payload.data, true);
    expect_check(&bench, types, "{urn:wsnd:event:1}StructuredEvent", "$symbol == 'A'", NULL);

    event_init(&event, payload.data, payload.size, 0);
    CU_ASSERT(structured_event_qualities(&event, list_quality, &qualities, NULL));
    event_fini(&event);
    event_init(&event, "<a><StructuredEvent/></a>", 25, 0);
    CU_ASSERT(structured_event_qualities(&event, list_quality, &qualities, NULL));
    CU_ASSERT_PTR_NULL(event.document);
    buffer_truncate(&payload, 0);
    structured_event_write(&(struct structured_event){.type_name = "Quote"}, &payload);
    event_init(&event, payload.data, payload.size, 0);
    CU_ASSERT(structured_event_qualities(&event, list_quality, &qualities, NULL));
    CU_ASSERT_PTR_NULL(event.document);
    CHECK_TEXT(buffer_text(&qualities), "Priority=5 Timeout=PT1M ");
    buffer_fini(&qualities);
    buffer_fini(&payload);
    event_types_free(types);
    free(schema);
    filter_bench_close(&bench);
}
