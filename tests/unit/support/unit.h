/* Declares CUnit tests where they are written. `unit-tests [SUITE...]` runs all suites, or those named. */
#pragma once

#include <CUnit/CUnit.h>
#include <stdint.h>

void unit_register(const char *suite, const char *name, void (*run)(void));

#define TEST(suite, name)                                                                                    \
    static void suite##_##name(void);                                                                        \
    __attribute__((constructor)) static void register_##suite##_##name(void)                                 \
    {                                                                                                        \
        unit_register(#suite, #name, suite##_##name);                                                        \
    }                                                                                                        \
    static void suite##_##name(void)

/* Ends the test when `condition` is false, in a way that static analysis can follow. */
#define REQUIRE(condition)                                                                                   \
    ((condition) ? (void)CU_assertImplementation(CU_TRUE, __LINE__, #condition, __FILE__, "", CU_FALSE)      \
                 : unit_fail(#condition, __FILE__, __LINE__))
_Noreturn void unit_fail(const char *condition, const char *file, unsigned line);

/* Compares two strings, either of which may be NULL, and prints both when they differ. */
#define CHECK_TEXT(actual, expected) unit_check_text(actual, expected, __FILE__, __LINE__)
void unit_check_text(const char *actual, const char *expected, const char *file, unsigned line);

/* The next number below `bound` of the sequence that `*seed` stands at. */
uint32_t unit_random(uint64_t *seed, uint32_t bound);
