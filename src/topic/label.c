#include "topic/label.h"

#include "base/text.h"
#include "topic/key.h"

#include <stdlib.h>

struct topic_label topic_label_of(const char *key, const struct namespaces *prefixes)
{
    struct topic_spelling spelling;
    struct buffer declarations = {0};

    topic_key_spell(key, prefixes, &spelling);
    namespaces_write(spelling.namespaces, &declarations);
    struct topic_label label = {text_duplicate(spelling.text), text_duplicate(buffer_text(&declarations))};
    buffer_fini(&declarations);
    topic_spelling_fini(&spelling);
    return label;
}

void topic_label_fini(struct topic_label *label)
{
    free(label->text);
    free(label->declarations);
}
