/* CDR, TypeCodes and Anys. The model is a generator that writes the same random Any in any format, and says
 * what a visitor must see. */
#include "../support/unit.h"
#include "base/memory.h"
#include "giop/any.h"
#include "giop/ior.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    VALUE_WITH_ID = 0x7fffff02,
    CHUNKED = 8
};

static const struct cdr_format java = {.minor = 2, .utf8 = true};

static bool describe(const struct any_item *item, void *context)
{
    if (item->step == ANY_END)
        buffer_append_text(context, "}");
    else
        buffer_printf(context, " %s=%.*s%s", item->name ? item->name : "", (int)item->size,
                      item->text ? item->text : "",
                      item->step == ANY_BEGIN    ? "{"
                      : item->step == ANY_OPAQUE ? "?"
                                                 : "");
    return true;
}

static void check_view(struct cdr_reader *reader, const char *expected)
{
    struct buffer view = {0};

    any_walk(reader, &(struct any_walk){.visit = describe, .context = &view, .last = true});
    CHECK_TEXT(reader->failure ? reader->problem : buffer_text(&view), expected);
    buffer_fini(&view);
}

/* Frees the writer. */
static void check_written(struct cdr_writer *writer, const char *expected)
{
    struct cdr_reader reader = cdr_reader_of(cdr_written(writer));

    check_view(&reader, expected);
    buffer_fini(&writer->bytes);
}

static bool same_bytes(const struct cdr_writer *left, const struct cdr_writer *right)
{
    return left->bytes.size == right->bytes.size &&
           memcmp(left->bytes.data, right->bytes.data, left->bytes.size) == 0;
}

static const enum typecode_kind random_kinds[] = {
    TK_SHORT, TK_ULONG,  TK_LONGLONG, TK_DOUBLE, TK_BOOLEAN, TK_STRING, TK_WSTRING,  TK_WCHAR,
    TK_ANY,   TK_STRUCT, TK_SEQUENCE, TK_ARRAY,  TK_ALIAS,   TK_UNION,  TK_VALUE_BOX};

/* A type is a function of its seed and depth, so that its values can be made apart from it. */
static enum typecode_kind kind_of(uint64_t *seed, unsigned depth)
{
    return random_kinds[unit_random(seed, depth > 3 ? 8 : COUNT_OF(random_kinds))];
}

static void write_type(struct cdr_writer *writer, uint64_t seed, unsigned depth)
{
    enum typecode_kind kind = kind_of(&seed, depth);
    bool is_list = kind == TK_SEQUENCE || kind == TK_ARRAY;

    if (!is_list && kind != TK_STRUCT && kind != TK_ALIAS && kind != TK_UNION && kind != TK_VALUE_BOX) {
        typecode_write_simple(writer, kind);
        return;
    }

    struct cdr_writer parameters = typecode_begin(is_list ? NULL : "IDL:T:1.0", "T");
    if (kind == TK_UNION) {
        typecode_write_simple(&parameters, TK_SHORT);
        cdr_write_ulong(&parameters, 1);
    }
    if (kind == TK_STRUCT || kind == TK_UNION) {
        cdr_write_ulong(&parameters, 2);
        for (unsigned i = 0; i < 2; i++) {
            if (kind == TK_UNION)
                cdr_write_ushort(&parameters, 0);
            cdr_write_identifier(&parameters, i ? "b" : "a");
            write_type(&parameters, seed + i, depth + 1);
        }
    } else {
        write_type(&parameters, seed, depth + 1);
    }
    if (is_list)
        cdr_write_ulong(&parameters, kind == TK_ARRAY ? 2 : 0);
    typecode_end(writer, kind, &parameters);
}

struct generator {
    struct cdr_writer writer;
    struct buffer view;
    uint64_t seed;
};

static void write_scalar(struct generator *generator, enum typecode_kind kind)
{
    struct cdr_writer *writer = &generator->writer;
    uint32_t number = unit_random(&generator->seed, 30000) + 1;
    const char *text = &"gr\u00fcn"[number % 3];

    if (kind == TK_STRING) {
        cdr_write_string(writer, text);
        buffer_append_text(&generator->view, text);
    } else if (kind == TK_WSTRING) {
        text = number % 2 ? "\uFEFF\u65e5\U0001F600" : text;
        cdr_write_wide_text(writer, text, strlen(text));
        buffer_append_text(&generator->view, text);
    } else if (kind == TK_WCHAR) {
        cdr_write_wchar(writer, 0x20ac);
        buffer_append_text(&generator->view, "\u20ac");
    } else if (kind == TK_DOUBLE) {
        cdr_write_double(writer, number + 0.25);
        buffer_printf(&generator->view, "%" PRIu32 ".25", number);
    } else if (kind == TK_BOOLEAN) {
        cdr_write_boolean(writer, number % 2);
        buffer_append_text(&generator->view, number % 2 ? "true" : "false");
    } else {
        int64_t value = kind == TK_ULONG ? (int64_t)number : -(int64_t)number;

        cdr_write_number(writer, (uint64_t)value, typecode_number_size(kind));
        buffer_printf(&generator->view, "%" PRId64, value);
    }
}

static void write_value(struct generator *generator, uint64_t seed, unsigned depth, const char *name)
{
    enum typecode_kind kind = kind_of(&seed, depth++);
    uint32_t choice = unit_random(&generator->seed, 4);

    if (kind == TK_ANY) {
        seed = generator->seed;
        write_type(&generator->writer, seed, depth);
    } else if (kind == TK_VALUE_BOX) {
        cdr_write_ulong(&generator->writer, VALUE_WITH_ID);
        cdr_write_identifier(&generator->writer, "IDL:T:1.0");
    }
    if (kind == TK_ANY || kind == TK_ALIAS || kind == TK_VALUE_BOX) {
        write_value(generator, seed, depth, name);
        return;
    }
    buffer_printf(&generator->view, " %s=", name);
    if (kind != TK_STRUCT && kind != TK_UNION && kind != TK_SEQUENCE && kind != TK_ARRAY) {
        write_scalar(generator, kind);
        return;
    }
    buffer_append_text(&generator->view, "{");
    if (kind == TK_UNION) {
        cdr_write_ushort(&generator->writer, (uint16_t)choice);
        buffer_printf(&generator->view, " _d=%" PRIu32, choice);
        write_value(generator, seed + (choice != 0), depth, choice ? "b" : "a");
    } else if (kind == TK_STRUCT) {
        write_value(generator, seed, depth, "a");
        write_value(generator, seed + 1, depth, "b");
    } else {
        if (kind == TK_SEQUENCE)
            cdr_write_ulong(&generator->writer, choice);
        for (uint32_t left = kind == TK_ARRAY ? 2 : choice; left; left--)
            write_value(generator, seed, depth, "");
    }
    buffer_append_text(&generator->view, "}");
}

/* Up to 7 bytes come before the Any. */
static struct generator generate(uint64_t any_seed, uint64_t *seed, size_t *start)
{
    struct generator generator = {.seed = any_seed};

    generator.writer.format.minor = (uint8_t)(1 + unit_random(seed, 2));
    generator.writer.format.little_endian = unit_random(seed, 2);
    generator.writer.format.utf8 = unit_random(seed, 2);
    *start = unit_random(seed, 8);
    buffer_append(&generator.writer.bytes, "1234567", *start);
    write_type(&generator.writer, any_seed, 0);
    write_value(&generator, any_seed, 0, "");
    return generator;
}

TEST(any, a_copy_is_what_would_have_been_written_in_that_format_and_place)
{
    for (uint64_t round = 1, seed = 21; round <= 2000; round++) {
        size_t from = 0;
        size_t to = 0;
        struct generator sent = generate(round * 0x9e3779b97f4a7c15, &seed, &from);
        struct generator expected = generate(round * 0x9e3779b97f4a7c15, &seed, &to);
        struct cdr_writer copy = {.format = expected.writer.format};
        struct cdr_reader reader = cdr_reader_of(cdr_written(&sent.writer));

        cdr_read_bytes(&reader, from);

        struct cdr_reader again = reader;
        struct cdr_reader cut = reader;
        buffer_append(&copy.bytes, "1234567", to);
        CU_ASSERT(any_copy(&copy, &reader, false) && !cdr_remaining(&reader));
        CU_ASSERT(same_bytes(&copy, &expected.writer));
        check_view(&again, buffer_text(&sent.view));
        cut.source.size -= 1 + unit_random(&seed, (uint32_t)cdr_remaining(&cut));
        CU_ASSERT(!any_walk(&cut, &(struct any_walk){.last = true}) && cut.failure == CDR_MALFORMED);
        buffer_fini(&copy.bytes);
        buffer_fini(&sent.writer.bytes);
        buffer_fini(&sent.view);
        buffer_fini(&expected.writer.bytes);
        buffer_fini(&expected.view);
    }
}

#define READER(bytes, ...) cdr_reader_of((struct cdr_slice){bytes, sizeof(bytes) - 1, {__VA_ARGS__}, 0})

TEST(any, scalars_are_read_as_the_standard_spells_them)
{
    struct {
        struct cdr_reader reader;
        const char *view;
    } cases[] = {
        {READER("\0\0\0\7....\x40\x5f\x50\0\0\0\0\0", .minor = 0), " =125.25"},
        {READER("\6\0\0\0\xcd\xcc\xcc\x3d", .little_endian = true), " =0.1"},
        {READER("\0\0\0\x12\0\0\0\0\0\0\0\2\xe9\0", .minor = 0), " =\u00e9"},
        {READER("\0\0\0\x12\0\0\0\0\0\0\0\2\xe9\0", .utf8 = true),
         "a string is not the UTF-8 that was agreed on"},
        {READER("\0\0\0\x12\0\0\0\0\0\0\0\2ab", .minor = 0), "a string does not end with its only zero byte"},
        {READER("\x1b\0\0\0\0\0\0\0\2\0\0\0\x20\xac", 2, true, false), " =\u20ac"},
        {READER("\0\0\0\x1b\0\0\0\0\0\0\0\4\xff\xfe\xac\x20", .minor = 2), " =\u20ac"},
        {READER("\x1b\0\0\0\0\0\0\0\2\0\0\0\xac\x20\0\0", 1, true, false), " =\u20ac"},
        {READER("\0\0\0\x1b\0\0\0\0\0\0\0\0", .minor = 0), "GIOP 1.0 has no wide characters"},
        {READER("\0\0\0\x1c\0\5\0\2\x00\x12\x5d", .minor = 2), " =-1.25"},
        {READER("\0\0\0\x19....\xc0\x00\x40\0\0\0\0\0\0\0\0\0\0\0\0\0", .minor = 2), " =-2.5"},
        {READER("\0\0\0\x63", .minor = 2), "a TypeCode is of no known kind"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        check_view(&cases[i].reader, cases[i].view);
}

TEST(any, text_that_the_peer_cannot_take_fails_the_writer)
{
    struct cdr_writer narrow = {.format.minor = 2};
    struct cdr_writer old = {0};

    any_write_string(&narrow, "\u20ac");
    cdr_write_wide_text(&old, "a", 1);
    CU_ASSERT(narrow.failure == CDR_UNCONVERTIBLE && old.failure == CDR_UNCONVERTIBLE);
    buffer_fini(&narrow.bytes);
    buffer_fini(&old.bytes);
}

/* struct S { S m; }, or with `sequence<S> m`. */
static struct cdr_writer recursive_struct(bool through_sequence)
{
    struct cdr_writer writer = {.format = java};
    struct cdr_writer members = typecode_begin("", "S");

    cdr_write_ulong(&members, 1);
    cdr_write_identifier(&members, "m");
    if (through_sequence) {
        cdr_write_ulong(&members, TK_SEQUENCE);
        cdr_write_ulong(&members, 16);
        cdr_write_ulong(&members, 0); /* its byte order */
    }
    cdr_write_ulong(&members, UINT32_MAX);
    cdr_write_ulong(&members, (uint32_t)(0 - members.bytes.size - 8));
    if (through_sequence)
        cdr_write_ulong(&members, 0);
    typecode_end(&writer, TK_STRUCT, &members);
    return writer;
}

TEST(any, a_type_may_recur_only_through_a_sequence_and_only_so_deep)
{
    struct cdr_writer writer = recursive_struct(false);

    check_written(&writer, "a type contains itself");
    writer = recursive_struct(true);
    cdr_write_ulong(&writer, 1);
    cdr_write_ulong(&writer, 0);
    check_written(&writer, " ={ m={ ={ m={}}}}");
    writer = recursive_struct(true);
    for (int i = 0; i < 10000; i++)
        cdr_write_ulong(&writer, 1);
    check_written(&writer, "an Any is nested too deeply");
}

static struct cdr_writer nested_arrays(unsigned depth, uint32_t length)
{
    struct cdr_writer type = typecode_begin(NULL, NULL);

    typecode_write_simple(&type, TK_NULL);
    for (unsigned i = 1; i <= depth; i++) {
        struct cdr_writer outer = i == depth ? (struct cdr_writer){0} : typecode_begin(NULL, NULL);

        cdr_write_ulong(&type, length);
        typecode_end(&outer, TK_ARRAY, &type);
        type = outer;
    }
    return type;
}

TEST(any, deep_types_and_values_without_bytes_are_refused)
{
    struct cdr_writer writer = nested_arrays(100, 1);

    check_written(&writer, "a TypeCode is nested too deeply");
    writer = nested_arrays(8, UINT32_MAX);
    check_written(&writer, "an Any holds too many values for its size");
}

/* valuetype Node { public double x; public Node next; } */
static void write_node_type(struct cdr_writer *writer, const char *id)
{
    struct cdr_writer members = typecode_begin(id, "Node");

    cdr_write_ushort(&members, 0);
    typecode_write_simple(&members, TK_NULL);
    cdr_write_ulong(&members, 2);
    cdr_write_identifier(&members, "x");
    typecode_write_simple(&members, TK_DOUBLE);
    cdr_write_ushort(&members, 1);
    cdr_write_identifier(&members, "next");
    cdr_write_ulong(&members, UINT32_MAX);
    cdr_write_ulong(&members, (uint32_t)(0 - members.bytes.size - 8));
    cdr_write_ushort(&members, 1);
    typecode_end(writer, TK_VALUE, &members);
}

static void write_indirection(struct cdr_writer *writer, size_t target)
{
    cdr_write_ulong(writer, UINT32_MAX);
    cdr_write_ulong(writer, (uint32_t)(target - writer->bytes.size));
}

TEST(any, a_cycle_of_values_is_kept_and_one_from_an_earlier_any_is_written_out)
{
    struct cdr_writer writer = {.format = java};

    write_node_type(&writer, "IDL:Node:1.0");

    size_t first = cdr_reserve_ulong(&writer);
    cdr_patch_ulong(&writer, first, VALUE_WITH_ID);
    cdr_write_identifier(&writer, "IDL:Node:1.0");
    cdr_write_double(&writer, 1);
    cdr_write_ulong(&writer, VALUE_WITH_ID);
    write_indirection(&writer, first + 4);
    cdr_write_double(&writer, 2);
    write_indirection(&writer, first);
    write_node_type(&writer, "IDL:Node:1.0");
    write_indirection(&writer, first);

    struct cdr_reader reader = cdr_reader_of(cdr_written(&writer));
    for (int i = 0; i < 2; i++) {
        struct cdr_writer copy = {.format = CDR_FULL_FORMAT};

        CU_ASSERT(any_copy(&copy, &reader, false));
        check_written(&copy, " ={ x=1 next={ x=2 next=}}");
    }
    CU_ASSERT_EQUAL(cdr_remaining(&reader), 0);
    buffer_fini(&writer.bytes);
}

/* Ends with a double, or with that and the end of a chunk. */
static struct cdr_writer opaque_any(bool chunked)
{
    struct cdr_writer writer = {.format = java};

    cdr_write_ulong(&writer, TK_ANY);
    write_node_type(&writer, "IDL:Node:1.0");
    cdr_write_ulong(&writer, VALUE_WITH_ID | (chunked ? CHUNKED : 0));
    cdr_write_identifier(&writer, "IDL:Derived:1.0");

    size_t length = cdr_reserve_ulong(&writer);
    cdr_write_ulonglong(&writer, 0x0102030405060708);
    cdr_patch_ulong(&writer, length, (uint32_t)(writer.bytes.size - length - 4));
    if (chunked)
        cdr_write_ulong(&writer, UINT32_MAX);
    return writer;
}

TEST(any, an_opaque_value_keeps_its_alignment_wherever_it_is_copied)
{
    for (size_t i = 0; i < 16; i++) {
        bool chunked = i / 8;
        struct cdr_writer writer = opaque_any(chunked);
        struct cdr_reader reader = cdr_reader_of(cdr_written(&writer));
        struct cdr_writer copy = {.format = java};
        struct any_walk walk = {.copy = &copy, .last = !chunked};

        buffer_append(&copy.bytes, "1234567", i % 8);
        REQUIRE(any_walk(&reader, &walk));
        CU_ASSERT(walk.opaque && walk.endless == !chunked && !cdr_remaining(&reader));

        const char *number = memmem(copy.bytes.data, copy.bytes.size, "\1\2\3\4\5\6\7\10", 8);
        CU_ASSERT(number && (number - copy.bytes.data) % 8 == 0);
        reader = cdr_reader_of(cdr_written(&copy));
        cdr_read_bytes(&reader, i % 8);
        check_view(&reader, " =?");
        buffer_fini(&writer.bytes);
        buffer_fini(&copy.bytes);
    }
}

TEST(any, an_opaque_value_is_refused_where_its_bytes_would_be_misread)
{
    struct cdr_writer writer = opaque_any(false);
    struct cdr_reader reader = cdr_reader_of(cdr_written(&writer));
    struct cdr_reader again = reader;
    struct cdr_writer copy = {.format = CDR_FULL_FORMAT};

    CU_ASSERT(!any_walk(&reader, &(struct any_walk){0}) && reader.failure == CDR_OPAQUE);
    CU_ASSERT(!any_copy(&copy, &again, true) && copy.failure == CDR_OPAQUE);
    buffer_fini(&writer.bytes);
    buffer_fini(&copy.bytes);
}

TEST(any, a_property_is_read_as_a_simple_value_from_its_stored_form)
{
    struct cdr_writer writer = {.format = CDR_FULL_FORMAT};
    struct buffer stored = {0};
    struct cdr_slice slice;

    any_write_integer(&writer, TK_SHORT, -3);
    cdr_slice_pack(&stored, cdr_written(&writer));
    REQUIRE(cdr_slice_unpack(&slice, stored.data, stored.size));

    struct cdr_reader reader = cdr_reader_of(slice);
    struct any_simple simple = any_read_simple(&reader);
    CU_ASSERT(simple.kind == TK_SHORT && simple.is_integer && simple.integer == -3);
    free(simple.text);
    buffer_fini(&stored);
    buffer_fini(&writer.bytes);
}

static void check_reference(const char *text, const char *expected)
{
    struct error error;
    struct ior *parsed = ior_parse(text, &error);
    char *spelled = ior_text(parsed);
    struct ior *ior = ior_parse(spelled, NULL);
    struct buffer found = {0};

    for (size_t i = 0; ior && i < ior->endpoint_count; i++) {
        const struct ior_endpoint *endpoint = &ior->endpoints[i];

        buffer_printf(&found, "1.%u %s %u%s %.*s;", endpoint->format.minor, endpoint->host, endpoint->port,
                      endpoint->secure ? " TLS" : "", (int)endpoint->key_size, endpoint->key);
    }
    CHECK_TEXT(!parsed && strstr(error.text, expected) ? expected
               : parsed                                ? found.data
                                                       : error.text,
               expected);
    buffer_fini(&found);
    ior_free(parsed);
    ior_free(ior);
    free(spelled);
}

TEST(ior, references_are_read_as_people_write_them)
{
    check_reference("corbaloc::example.org/Name%20Service", "1.0 example.org 2809 Name Service;");
    check_reference("\uFEFF CORBALOC:iiop:1.2@[::1]:14100,:b:7/a/b\r\n", "1.2 ::1 14100 a/b;1.0 b 7 a/b;");
    check_reference("corbaloc:ssliop:1.2@h:1/k", "1.2 h 1 TLS k;");
    check_reference(
        "ior:00000000000000010000000000000001000000000000\r\n  00110001000000000002680000070000000 16B",
        "1.0 h 7 k;");
    check_reference("IOR:00000000000000010000000000000000", "is nil");
    check_reference("IOR:000000000000000100", "cut short");
    check_reference("IOR:0g", "hexadecimal");
    check_reference("corbaloc:rir:/NameService", "looks like");
    check_reference("corbaloc::h:99999/k", "looks like");
    check_reference("corbaloc::h:1", "looks like");
    check_reference("http://h/k", "starts with");
}
