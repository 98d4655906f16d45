/* CDR, TypeCodes and Anys. The first byte is that of a stored slice: the format and the alignment. */
#include "base/charset.h"
#include "giop/any.h"

#include <assert.h>
#include <string.h>

static bool note(const struct any_item *item, void *context)
{
    enum typecode_kind kind = item->type->kind;
    struct buffer *view = context;

    if (item->text && kind != TK_SEQUENCE && kind != TK_ARRAY && kind != TK_PRINCIPAL)
        assert(utf8_span(item->text, item->size) == item->size);
    buffer_append_byte(view, (char)item->step);
    if (item->text)
        buffer_append(view, item->text, item->size);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cdr_slice slice;

    if (!cdr_slice_unpack(&slice, (const char *)data, size))
        return 0;

    /* A copy, in the same format and in another, must hold the same values. */
    for (int other = 0; other < 2; other++) {
        struct cdr_reader reader = cdr_reader_of(slice);

        for (bool sound = true; sound && cdr_remaining(&reader);) {
            struct cdr_writer copy = {.format = other ? CDR_FULL_FORMAT : slice.format};
            struct buffer sent = {0};
            struct buffer copied = {0};
            struct any_walk walk = {.copy = &copy, .visit = note, .context = &sent, .last = true};

            sound = any_walk(&reader, &walk);
            if (sound && !walk.opaque) {
                struct cdr_reader again = cdr_reader_of(cdr_written(&copy));

                /* Both of these limits depend on how many bytes follow. */
                if (any_walk(&again, &(struct any_walk){.visit = note, .context = &copied}))
                    assert(!cdr_remaining(&again) && sent.size == copied.size &&
                           memcmp(sent.data, copied.data, sent.size) == 0);
                else
                    assert(strstr(again.problem, "too many values") ||
                           strstr(again.problem, "longer than the data"));
            }
            buffer_fini(&copy.bytes);
            buffer_fini(&sent);
            buffer_fini(&copied);
        }
    }
    return 0;
}
