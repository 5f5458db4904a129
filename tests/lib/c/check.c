#include "tests/lib/c/check.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Thread_local planreg_error* last_error;

void Check(bool holds, const char* condition, const char* file, int line) {
  if (holds) return;
  fprintf(stderr, "%s:%d: failed: %s\n", file, line, condition);
  exit(EXIT_FAILURE);
}

void CheckText(const char* text, const char* expected, bool whole, const char* file, int line) {
  if (text && (whole ? strcmp(text, expected) == 0 : strstr(text, expected) != NULL)) return;
  fprintf(stderr, "%s:%d: expected \"%s\", got \"%s\"\n", file, line, expected,
          text ? text : "(null)");
  exit(EXIT_FAILURE);
}

void CheckStatus(planreg_status status, planreg_status expected, const char* message_part,
                 const char* file, int line) {
  if (status != expected) fprintf(stderr, "message: %s\n", planreg_error_message(last_error));
  CheckText(planreg_status_name(status), planreg_status_name(expected), true, file, line);
  CheckText(planreg_error_message(last_error), message_part, status == PLANREG_OK, file, line);
  planreg_error_destroy(last_error);
  last_error = NULL;
}

planreg_selector* OpenSelector(const char* path, const char* device) {
  planreg_registry* registry;
  CHECK_OK(planreg_registry_open(path, &registry, &last_error));
  planreg_device wanted = PLANREG_DEVICE_INIT;
  wanted.name = device;
  planreg_selector_options options = PLANREG_SELECTOR_OPTIONS_INIT;
  options.device = &wanted;
  options.miss_log_capacity = 16;
  planreg_selector* selector;
  CHECK_OK(planreg_selector_create(&registry, 1, &options, &selector, &last_error));
  planreg_registry_destroy(registry);
  return selector;
}

planreg_problem* NewProblem(const char* text) {
  planreg_problem* problem;
  CHECK_OK(planreg_problem_create(&problem, &last_error));
  if (text) CHECK_OK(planreg_problem_parse(problem, text, &last_error));
  return problem;
}

planreg_selection* NewSelection(size_t capacity) {
  planreg_selection* selection;
  CHECK_OK(planreg_selection_create(capacity, &selection, &last_error));
  return selection;
}

void SetMatmul(planreg_problem* problem, int64_t m, int64_t n, int64_t k) {
  planreg_matmul_shape shape = PLANREG_MATMUL_SHAPE_INIT;
  shape.m = m;
  shape.n = n;
  shape.k = k;
  CHECK_OK(planreg_problem_set_matmul(problem, &shape, NULL, &last_error));
}
