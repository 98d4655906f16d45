/* What the tests of src/filter share. */
#pragma once

#include "base/buffer.h"
#include "base/memory.h"
#include "filter/index.h"
#include "unit.h"

#define PICK(seed, array) ((array)[unit_random(seed, COUNT_OF(array))])

enum {
    FILTER_TEST_NOW = 1000000 /* 1970-01-01T00:16:40Z */
};

struct filter_bench {
    struct settings *settings;
    struct evaluator *evaluator;
    struct namespaces *namespaces; /* p and q are urn:p, r is urn:r, and m is urn:example:market */
};

struct filter_bench filter_bench_open(void);
void filter_bench_close(struct filter_bench *bench);

/* Text with a "$" in it is a constraint, and any other is XPath. Ends the test if it does not compile. */
struct selector *filter_compile(const struct filter_bench *bench, const char *text);
enum filter_result filter_judge(const struct filter_bench *bench, const char *text, const char *payload,
                                enum budget budget);

/* Checks the result, and prints the case if it is wrong. */
void filter_expect(const struct filter_bench *bench, const char *text, const char *payload, bool holds);
void filter_expect_words(const struct error *error, const char *words);

/* What libxml2 makes of the text as it was written, with nothing of ours in between. */
bool filter_plain_xpath(const char *text, const char *payload);

/* From a small stock of names and values, so that selectors often match. */
void filter_random_payload(uint64_t *seed, struct buffer *output);
void filter_random_xpath(uint64_t *seed, struct buffer *output, int depth);
