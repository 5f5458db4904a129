// Assertions and helpers for the tests that are written in C. A failure ends the program.
#pragma once

#include "planreg/planreg.h"

// Calls under the macros below pass its address as their last argument.
extern _Thread_local planreg_error* last_error;

#define CHECK(condition) Check(condition, #condition, __FILE__, __LINE__)
#define CHECK_TEXT(text, expected) CheckText(text, expected, true, __FILE__, __LINE__)
#define CHECK_CONTAINS(text, part) CheckText(text, part, false, __FILE__, __LINE__)
#define CHECK_OK(call) CheckStatus(call, PLANREG_OK, "", __FILE__, __LINE__)
#define CHECK_FAILS(call, status, part) CheckStatus(call, status, part, __FILE__, __LINE__)
#define CHECK_INVALID(call, part) CHECK_FAILS(call, PLANREG_INVALID_ARGUMENT, part)

void Check(bool holds, const char* condition, const char* file, int line);
void CheckText(const char* text, const char* expected, bool whole, const char* file, int line);
// Also checks the message of `last_error`, and destroys it.
void CheckStatus(planreg_status status, planreg_status expected, const char* message_part,
                 const char* file, int line);

// The files that tests/lib/c/fixtures.h describes.
#define SHIPPED_REGISTRY FIXTURE_DIR "/shipped.planreg"
#define LOCAL_REGISTRY FIXTURE_DIR "/local.planreg"
#define PRODUCT_REGISTRY FIXTURE_DIR "/product.planreg"

// A selector that has outlived its registry. `device` may be null.
planreg_selector* OpenSelector(const char* path, const char* device);
planreg_problem* NewProblem(const char* text);
planreg_selection* NewSelection(size_t capacity);
void SetMatmul(planreg_problem* problem, int64_t m, int64_t n, int64_t k);
