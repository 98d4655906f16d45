#include "topic/spelling.h"

#include "base/text.h"
#include "topic/path.h"

#include <stdio.h>
#include <stdlib.h>

struct speller {
    const char *paths;
    const struct namespaces *preferred;
    struct namespaces *declared;
    struct buffer text;
    unsigned made_up;
};

/* A prefix that some step holds literally must stay undeclared. */
static bool is_free(const struct speller *speller, const char *prefix)
{
    size_t size = strlen(prefix);
    struct path path;
    for (const char *next = speller->paths; next;) {
        next = path_split(&path, next);
        for (size_t i = 0; i < path.count; i++)
            if (path.steps[i].qualifier_size == size + 1 && memcmp(path.steps[i].text, prefix, size) == 0)
                return false;
    }
    return !namespaces_lookup(speller->declared, prefix);
}

static void write_prefix(struct speller *speller, const char *uri)
{
    const char *prefix = namespaces_prefix_of(speller->declared, uri);
    char made_up[16];
    if (!prefix && text_equal(uri, XML_PREFIX_NAMESPACE)) {
        prefix = "xml";
    } else if (!prefix) {
        prefix = namespaces_prefix_of(speller->preferred, uri);
        while (!prefix || !is_free(speller, prefix)) {
            (void)snprintf(made_up, sizeof made_up, "t%u", ++speller->made_up);
            prefix = namespaces_lookup(speller->preferred, made_up) ? NULL : made_up;
        }
        struct namespaces *more = namespaces_with(speller->declared, prefix, uri);
        namespaces_unref(speller->declared);
        speller->declared = more;
    }
    buffer_append_text(&speller->text, prefix);
    buffer_append_byte(&speller->text, ':');
}

static void write_step(struct speller *speller, const struct topic_step *step)
{
    if (step->text[0] == '<') {
        buffer_append(&speller->text, step->text + 1, step->size - 2);
    } else if (step_has_namespace(step)) {
        char *uri = step_namespace(step);
        write_prefix(speller, *uri ? uri : TOPIC_AD_HOC_NAMESPACE);
        free(uri);
        buffer_append(&speller->text, step->text + step->qualifier_size, step->size - step->qualifier_size);
    } else {
        buffer_append(&speller->text, step->text, step->size);
    }
}

static void write_path(struct speller *speller, const struct path *path)
{
    for (size_t i = 0; i < path->count; i++) {
        if (i > 0)
            buffer_append_byte(&speller->text, '/');
        if (!step_is_gap(&path->steps[i]))
            write_step(speller, &path->steps[i]);
        else if (i + 1 == path->count)
            buffer_append_text(&speller->text, "/.");
    }
}

void spelling_of_paths(struct topic_spelling *spelling, const char *paths, const struct namespaces *preferred)
{
    struct speller speller = {.paths = paths, .preferred = preferred};
    struct path path;
    for (const char *next = *paths ? paths : NULL; next;) {
        next = path_split(&path, next);
        write_path(&speller, &path);
        if (next)
            buffer_append_byte(&speller.text, '|');
    }
    *spelling = (struct topic_spelling){buffer_take(&speller.text), speller.declared};
}
