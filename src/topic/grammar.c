#include "topic/grammar.h"

#include "base/memory.h"
#include "base/text.h"
#include "xml/encoding.h"

#include <ctype.h>

enum {
    MAX_UNION_MEMBERS = 1000
};

static const char undeclared_prefix[] = "a topic prefix that is not declared";

/* Prefixes that published examples and deployed devices use without declaring them. */
static const struct namespace_binding well_known[] = {
    {"ihe", "urn:ihe:iti:dsub:2009"},
    {"tns1", TOPIC_ONVIF_NAMESPACE},
};

/* A default namespace that starts like one of these is there for the envelope, and not for the topic. */
static const char *const protocol_namespaces[] = {
    "http://docs.oasis-open.org/wsn/",
    "http://docs.oasis-open.org/wsrf/",
    "http://schemas.xmlsoap.org/",
    "http://www.ibm.com/xmlns/stdwip/web-services/",
    "http://www.onvif.org/ver10/events/wsdl",
    "http://www.w3.org/2003/05/soap-envelope",
    "http://www.w3.org/2005/08/addressing",
    "http://www.w3.org/2011/03/ws-evt",
};

struct reader {
    const struct topic_source *source;
    enum topic_dialect dialect;
    const char *at;
    const char *end;
    struct path_list *list;
    const char *leniency;
    struct error *error;
};

struct span {
    const char *text;
    size_t size;
};

/* A name or "*", with what qualifies it: a namespace, or else an undeclared prefix, or else nothing. */
struct name {
    const char *uri; /* "" is the ad-hoc namespace, named outright */
    struct span prefix;
    struct span local;
};

static bool fail(const struct reader *reader, const char *problem)
{
    const char *text = reader->source->text;
    size_t column = 1;
    for (const char *byte = text; byte < reader->at; byte++)
        column += (*byte & 0xC0) != 0x80;
    char shown[200];
    text_copy(shown, sizeof shown, text);
    return error_set(reader->error, ERROR_TOPIC_EXPRESSION,
                     "\"%s\" is not a %s topic expression: at column %zu, %s", shown,
                     topic_dialect_name(reader->dialect), column, problem);
}

static bool tolerate(struct reader *reader, const char *quirk, const char *problem)
{
    reader->leniency = quirk;
    return !reader->source->strict || fail(reader, problem);
}

static bool take(struct reader *reader, const char *token)
{
    if (!text_starts(reader->at, token))
        return false;
    reader->at += strlen(token);
    return true;
}

static bool skip_spaces(struct reader *reader)
{
    const char *start = reader->at;
    while (xml_is_space(*reader->at))
        reader->at++;
    return reader->at != start;
}

static bool ends_path(const char *text)
{
    return !*text || *text == '|' || xml_is_space(*text);
}

static bool has_wildcards(const struct reader *reader)
{
    return reader->dialect == TOPIC_FULL || reader->dialect == TOPIC_XPATH;
}

static const char *well_known_namespace(struct span prefix)
{
    for (size_t i = 0; i < COUNT_OF(well_known); i++)
        if (strlen(well_known[i].prefix) == prefix.size &&
            !memcmp(well_known[i].prefix, prefix.text, prefix.size))
            return well_known[i].uri;
    return NULL;
}

bool topic_prefix_is_well_known(const char *prefix, size_t size)
{
    return well_known_namespace((struct span){prefix, size}) != NULL;
}

static bool use_namespace(struct reader *reader, struct name *name, const char *uri)
{
    if (!path_allows_namespace(uri, strnlen(uri, TOPIC_MAX_KEY_SIZE + 1)) || strlen(uri) > TOPIC_MAX_KEY_SIZE)
        return fail(reader, "the namespace is too long, or has a character that no URI can have");
    name->uri = text_equal(uri, TOPIC_AD_HOC_NAMESPACE) ? "" : uri;
    return true;
}

bool topic_takes_default_namespace(const char *uri)
{
    for (size_t i = 0; uri && i < COUNT_OF(protocol_namespaces); i++)
        if (text_starts(uri, protocol_namespaces[i]))
            return false;
    return uri && *uri;
}

static bool use_default_namespace(struct reader *reader, struct name *name)
{
    const char *uri = namespaces_lookup(reader->source->namespaces, "");
    return reader->dialect == TOPIC_XPATH || !topic_takes_default_namespace(uri) ||
           use_namespace(reader, name, uri);
}

/* Reads "prefix:", if that comes next. */
static bool read_prefix(struct reader *reader, struct name *name)
{
    struct span prefix = {reader->at, xml_ncname_span(reader->at, (size_t)(reader->end - reader->at))};
    if (prefix.size == 0 || prefix.text[prefix.size] != ':')
        return true;
    name->prefix = prefix;
    reader->at += prefix.size + 1;

    const char *uri = namespaces_lookup_sized(reader->source->namespaces, prefix.text, prefix.size);
    if (uri)
        return use_namespace(reader, name, uri);
    name->uri = well_known_namespace(prefix);
    reader->leniency = undeclared_prefix;
    if (reader->source->strict || (!name->uri && reader->dialect == TOPIC_XPATH))
        return error_set(
            reader->error, ERROR_TOPIC_EXPRESSION,
            "prefix \"%.*s\" in \"%.200s\" is not declared; add xmlns:%.*s=\"...\" to its element",
            (int)prefix.size, prefix.text, reader->source->text, (int)prefix.size, prefix.text);
    return true;
}

static bool is_wildcard(const struct name *name)
{
    return name->local.text[0] == '*';
}

static bool read_local(struct reader *reader, struct name *name)
{
    name->local.text = reader->at;
    name->local.size =
        *reader->at == '*' ? 1 : xml_ncname_span(reader->at, (size_t)(reader->end - reader->at));
    if (name->local.size == 0)
        return fail(reader, "a name must come next, starting with a letter or \"_\"");
    if (is_wildcard(name) && !has_wildcards(reader))
        return fail(reader, "\"*\" needs the Full dialect");
    reader->at += name->local.size;
    return true;
}

static void add_name(struct path_list *list, const struct name *name)
{
    struct buffer *step = path_list_open_step(list);
    if (name->uri && (*name->uri || is_wildcard(name))) {
        buffer_append_byte(step, '{');
        buffer_append_text(step, name->uri);
        buffer_append_byte(step, '}');
    } else if (!name->uri && name->prefix.size > 0) {
        buffer_append(step, name->prefix.text, name->prefix.size + 1);
    }
    buffer_append(step, name->local.text, name->local.size);
}

/* Reads what follows a "/". */
static bool read_child(struct reader *reader)
{
    if (reader->dialect == TOPIC_SIMPLE)
        return fail(reader, "a child topic needs the Concrete or Full dialect");
    if (take(reader, "/")) {
        bool is_subtree = *reader->at == '.' && ends_path(reader->at + 1);
        if (!has_wildcards(reader) && !(is_subtree && reader->dialect == TOPIC_CONCRETE_SET))
            return fail(reader, "\"//\" needs the Full dialect");
        path_list_add_gap(reader->list);
        if (take(reader, "."))
            return true;
    } else if (*reader->at == '.') {
        return has_wildcards(reader) ? take(reader, ".") : fail(reader, "\".\" needs the Full dialect");
    }

    struct name name = {0};
    if (!read_prefix(reader, &name) || !read_local(reader, &name))
        return false;
    if (!is_wildcard(&name))
        add_name(reader->list, &name);
    else if (name.prefix.size > 0)
        return fail(reader, "only a root \"*\" can have a prefix");
    else
        path_list_add_any(reader->list);
    return true;
}

static bool read_children(struct reader *reader)
{
    while (reader->list->open.size <= TOPIC_MAX_KEY_SIZE && take(reader, "/"))
        if (!read_child(reader))
            return false;
    return path_list_end_path(reader->list, reader->error);
}

/* Reads what follows "prefix://" or "//": a topic at any depth below `roots`, or one of those roots. */
static bool read_descendant(struct reader *reader, struct name roots)
{
    struct name name = {0};
    if (reader->dialect == TOPIC_XPATH && !read_prefix(reader, &name))
        return false;
    if (!read_local(reader, &name))
        return false;
    const char *children = reader->at;

    /* XPath's "//" starts above the TopicSet element, which a "*" would match too. */
    if (reader->dialect == TOPIC_XPATH &&
        (roots.prefix.size > 0 || (is_wildcard(&name) && (name.prefix.size > 0 || !ends_path(children))) ||
         text_equal(name.uri, TOPIC_SET_NAMESPACE)))
        return fail(reader, "this is not a plain path");

    if (!is_wildcard(&name)) {
        if (roots.prefix.size == 0 && !use_default_namespace(reader, &roots))
            return false;
        roots.local = name.local;
        add_name(reader->list, name.prefix.size > 0 ? &name : &roots);
        if (!read_children(reader))
            return false;
        reader->at = children;
    }
    roots.local = (struct span){"*", 1};
    add_name(reader->list, &roots);
    path_list_add_gap(reader->list);
    if (!is_wildcard(&name))
        add_name(reader->list, &name);
    return read_children(reader);
}

static bool read_path(struct reader *reader)
{
    struct name root = {0};
    if (!read_prefix(reader, &root))
        return false;
    if (reader->dialect == TOPIC_CONCRETE_SET && root.prefix.size > 0 && text_starts(reader->at, "//.") &&
        ends_path(reader->at + 3)) {
        if (!tolerate(reader, "\"prefix://.\" for a whole topic namespace", "a root topic must come next"))
            return false;
        root.local = (struct span){"*", 1};
    } else if (take(reader, "//")) {
        return has_wildcards(reader) ? read_descendant(reader, root)
                                     : fail(reader, "\"//\" needs the Full dialect");
    } else if (!read_local(reader, &root) ||
               (root.prefix.size == 0 && !is_wildcard(&root) && !use_default_namespace(reader, &root))) {
        return false;
    }
    add_name(reader->list, &root);
    return read_children(reader);
}

static bool read_union(struct reader *reader)
{
    for (size_t members = 1; read_path(reader); members++) {
        if (!*reader->at)
            return true;
        const char *path_end = reader->at;
        bool spaced = skip_spaces(reader);
        if (*reader->at != '|') {
            reader->at = path_end;
            return fail(reader, spaced ? "a topic cannot have white space in it"
                                       : "only \"/\" or the end of the path can come next");
        }
        if (reader->dialect == TOPIC_SIMPLE || reader->dialect == TOPIC_CONCRETE)
            return fail(reader, "\"|\" needs the Full dialect");
        if (members == MAX_UNION_MEMBERS)
            return fail(reader, "the union has too many members; use a wildcard");
        reader->at++;
        spaced |= skip_spaces(reader);
        if (spaced && reader->dialect != TOPIC_XPATH &&
            !tolerate(reader, "white space around \"|\" in a topic", "the white space around \"|\" must go"))
            return false;
    }
    return false;
}

/* Whether the text is "scheme://..." or "scheme:a:b", with a scheme that is not also a prefix. */
static bool is_uri(const struct reader *reader)
{
    struct span scheme = {reader->at, 0};
    while (isalnum((unsigned char)scheme.text[scheme.size]) ||
           (scheme.text[scheme.size] && strchr("+-.", scheme.text[scheme.size])))
        scheme.size++;
    if (!isalpha((unsigned char)scheme.text[0]) || scheme.text[scheme.size] != ':' ||
        namespaces_lookup_sized(reader->source->namespaces, scheme.text, scheme.size) ||
        well_known_namespace(scheme))
        return false;
    const char *rest = scheme.text + scheme.size + 1;
    return (text_starts(rest, "//") || rest[strcspn(rest, ":/")] == ':') && !text_ends(rest, "/.") &&
           path_allows_opaque(reader->at, (size_t)(reader->end - reader->at));
}

static bool read_uri(struct reader *reader)
{
    if (!tolerate(reader, "a URI as a topic",
                  "a URI, or a prefix that is not declared, cannot start a topic"))
        return false;
    buffer_printf(path_list_open_step(reader->list), "<%s>", reader->at);
    return path_list_end_path(reader->list, reader->error);
}

bool grammar_read(struct path_list *list, const struct topic_source *source, enum topic_dialect dialect,
                  const char **leniency, struct error *error)
{
    if (!*source->text)
        return error_set(error, ERROR_TOPIC_EXPRESSION,
                         "the topic is empty; name one, or leave its element out");
    struct reader reader = {source, dialect, source->text, source->text + strlen(source->text),
                            list,   NULL,    error};
    if (!(dialect != TOPIC_XPATH && is_uri(&reader) ? read_uri(&reader) : read_union(&reader)))
        return false;
    if (leniency && reader.leniency)
        *leniency = reader.leniency;
    return true;
}

struct namespaces *grammar_bindings(const struct topic_source *source, const char **leniency)
{
    struct namespaces *used = namespaces_used_by(source->namespaces, source->text);
    for (size_t i = 0; !source->strict && i < COUNT_OF(well_known); i++) {
        const char *prefix = well_known[i].prefix;
        if (!strstr(source->text, prefix) || namespaces_lookup(used, prefix))
            continue;
        struct namespaces *offered = namespaces_with(used, prefix, well_known[i].uri);
        namespaces_unref(used);
        used = namespaces_used_by(offered, source->text);
        namespaces_unref(offered);
        if (leniency && namespaces_lookup(used, prefix))
            *leniency = undeclared_prefix;
    }
    return used;
}
