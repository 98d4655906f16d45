#include "unit.h"

#include "base/log.h"
#include "base/text.h"

#include <CUnit/Basic.h>
#include <stdio.h>
#include <stdlib.h>

void unit_register(const char *suite, const char *name, void (*run)(void))
{
    if (!CU_registry_initialized() && CU_initialize_registry() != CUE_SUCCESS)
        abort();
    CU_pSuite found = CU_get_suite(suite);
    if (!CU_add_test(found ? found : CU_add_suite(suite, NULL, NULL), name, run))
        abort();
}

void unit_fail(const char *condition, const char *file, unsigned line)
{
    CU_assertImplementation(CU_FALSE, line, condition, file, "", CU_TRUE);
    abort();
}

void unit_check_text(const char *actual, const char *expected, const char *file, unsigned line)
{
    char *report =
        text_format("got [%s], expected [%s]", actual ? actual : "NULL", expected ? expected : "NULL");

    CU_assertImplementation(text_equal(actual, expected), line, report, file, "", CU_FALSE);
    free(report);
}

uint32_t unit_random(uint64_t *seed, uint32_t bound)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(((*seed >> 32) * bound) >> 32);
}

int main(int argc, char **argv)
{
    log_configure(LOG_LEVEL_ERROR, LOG_FORMAT_TEXT);
    for (CU_pSuite suite = CU_get_registry()->pSuite; suite; suite = suite->pNext)
        CU_set_suite_active(suite, argc == 1);
    for (int i = 1; i < argc; i++) {
        if (!CU_get_suite(argv[i])) {
            (void)fprintf(stderr, "there is no suite \"%s\"\n", argv[i]);
            return 2;
        }
        CU_set_suite_active(CU_get_suite(argv[i]), CU_TRUE);
    }
    CU_set_fail_on_inactive(CU_FALSE);
    CU_basic_set_mode(CU_BRM_NORMAL);
    CU_basic_run_tests();
    unsigned failures = CU_get_number_of_failure_records();
    CU_cleanup_registry();
    return failures ? 1 : 0;
}
