// Null arguments, bad files and a lack of memory.
#include <stdio.h>

#include "tests/lib/c/allocation_hooks.h"
#include "tests/lib/c/check.h"
#include "tests/lib/c/lookup_tests.h"

static void TestNullHandlesGiveEmptyAnswers(void) {
  planreg_error_destroy(NULL);
  planreg_text_destroy(NULL);
  planreg_problem_destroy(NULL);
  planreg_registry_destroy(NULL);
  planreg_selector_destroy(NULL);
  planreg_selection_destroy(NULL);
  planreg_plan_destroy(NULL);
  planreg_explanation_destroy(NULL);
  CHECK(!*planreg_error_message(NULL) && !*planreg_selector_staleness(NULL));
  CHECK(planreg_problem_operation_count(NULL) == 0 && planreg_problem_byte_count(NULL) == 0);
  CHECK(!planreg_problem_same_key(NULL, NULL) && !planreg_registry_device(NULL, 0));
  CHECK(!planreg_selector_device(NULL) && !planreg_selector_is_nearest_device(NULL));
  CHECK(!planreg_selection_count(NULL) && !planreg_selection_candidate(NULL, 0));
  CHECK(!planreg_selection_ignored(NULL) && !*planreg_selection_reason(NULL));
  CHECK(!*planreg_plan_kernel(NULL) && !*planreg_plan_family(NULL));
  CHECK(!planreg_plan_workspace_bytes(NULL) && !planreg_plan_payload(NULL, NULL));
  CHECK(!planreg_plan_parameter(NULL, 0) && !planreg_plan_buffer(NULL, 0));
  CHECK(!planreg_plan_step(NULL, 0) && !planreg_explanation_kernel(NULL, 0));
  CHECK(!planreg_explanation_note(NULL, 0) && !*planreg_explanation_reason(NULL));
  CHECK_TEXT(planreg_status_name(-1), "unknown status");
  CHECK_TEXT(planreg_source_name(4), "unknown source");
}

static void TestNullsForProblems(void) {
  planreg_problem* problem = NewProblem("matmul 8x8:8x8");
  const planreg_conv_shape shape = PLANREG_CONV_SHAPE_INIT;
  planreg_layout layout;
  int64_t size;
  char* text;
  CHECK_INVALID(planreg_layout_parse(NULL, &layout, &last_error), "tag is null");
  CHECK_INVALID(planreg_layout_parse("ab", NULL, &last_error), "layout is null");
  CHECK_INVALID(planreg_layout_to_text(PLANREG_LAYOUT_ANY, NULL, &last_error), "text is null");
  CHECK_INVALID(planreg_problem_create(NULL, &last_error), "problem is null");
  CHECK_INVALID(planreg_problem_to_text(NULL, &text, &last_error), "problem is null");
  CHECK_INVALID(planreg_problem_to_text(problem, NULL, &last_error), "text is null");
  CHECK_INVALID(planreg_problem_dimension(NULL, "m", &size, &last_error), "problem is null");
  CHECK_INVALID(planreg_problem_dimension(problem, NULL, &size, &last_error), "name is null");
  CHECK_INVALID(planreg_problem_dimension(problem, "m", NULL, &last_error), "size is null");
  CHECK_INVALID(planreg_problem_set_conv(NULL, &shape, NULL, &last_error), "problem is null");
  CHECK_INVALID(planreg_problem_set_conv(problem, NULL, NULL, &last_error), "shape is null");
  CHECK_INVALID(planreg_problem_set_deconv(problem, NULL, NULL, &last_error), "shape is null");
  CHECK_INVALID(planreg_problem_set_inner_product(problem, NULL, NULL, &last_error),
                "shape is null");
  CHECK_INVALID(planreg_problem_set_matmul(problem, NULL, NULL, &last_error), "shape is null");
  CHECK_INVALID(planreg_problem_set_custom(problem, NULL, NULL, 0, NULL, &last_error),
                "operation is null");
  CHECK_INVALID(planreg_problem_set_custom(problem, "op", NULL, 1, NULL, &last_error),
                "dimensions is null");
  CHECK_INVALID(planreg_problem_parse(problem, NULL, &last_error), "text is null");
  CHECK(planreg_problem_parse(problem, NULL, NULL) == PLANREG_INVALID_ARGUMENT);
  planreg_problem_destroy(problem);
}

static void TestBadSelectors(void) {
  planreg_registry* layers[2] = {NULL, NULL};
  CHECK_INVALID(planreg_registry_open(NULL, layers, &last_error), "path is null");
  CHECK_INVALID(planreg_registry_open(LOCAL_REGISTRY, NULL, &last_error), "registry is null");
  CHECK_OK(planreg_registry_open(LOCAL_REGISTRY, layers, &last_error));
  planreg_selector* selector;
  CHECK_INVALID(planreg_selector_create(NULL, 1, NULL, &selector, &last_error), "layers is null");
  CHECK_INVALID(planreg_selector_create(layers, 0, NULL, &selector, &last_error), "at least one");
  CHECK_INVALID(planreg_selector_create(layers, 2, NULL, &selector, &last_error),
                "layers[1] is null");
  CHECK_INVALID(planreg_selector_create(layers, 1, NULL, NULL, &last_error), "selector is null");
  planreg_selector_options options = PLANREG_SELECTOR_OPTIONS_INIT;
  options.miss_log_capacity = SIZE_MAX;
  CHECK_FAILS(planreg_selector_create(layers, 1, &options, &selector, &last_error),
              PLANREG_LIMIT_EXCEEDED, "miss log");
  options.stale_policy = 3;
  CHECK_INVALID(planreg_selector_create(layers, 1, &options, &selector, &last_error),
                "stale_policy");
  options.device = &(planreg_device){.name = "Card A"};
  CHECK_INVALID(planreg_selector_create(layers, 1, &options, &selector, &last_error),
                "device.struct_size");
  CHECK(selector == NULL);
  planreg_registry_destroy(layers[0]);
}

// Selecting and explaining must both refuse, and no earlier answer may remain.
static void CheckRefused(const planreg_selector* selector, const planreg_problem* problem,
                         const planreg_query* query, planreg_selection* selection,
                         const char* message) {
  CHECK(planreg_select(selector, problem, query, selection) == PLANREG_INVALID_ARGUMENT);
  CHECK_CONTAINS(planreg_selection_reason(selection), message);
  CHECK(planreg_selection_count(selection) == 0);
  planreg_explanation* explanation;
  CHECK_INVALID(planreg_explain(selector, problem, query, &explanation, &last_error), message);
}

static void TestBadQueries(const planreg_selector* selector, const planreg_problem* problem) {
  planreg_selection* selection;
  CHECK_INVALID(planreg_selection_create(0, &selection, &last_error), "room for a candidate");
  CHECK_INVALID(planreg_selection_create(1, NULL, &last_error), "selection is null");
  CHECK(planreg_select(selector, problem, NULL, NULL) == PLANREG_INVALID_ARGUMENT);
  selection = NewSelection(1);
  CHECK_OK(planreg_select(selector, problem, NULL, selection));
  CheckRefused(NULL, problem, NULL, selection, "selector is null");
  CheckRefused(selector, NULL, NULL, selection, "problem is null");
  planreg_problem* empty = NewProblem(NULL);
  CheckRefused(selector, empty, NULL, selection, "the problem is empty");
  planreg_problem_destroy(empty);

  planreg_query query = PLANREG_QUERY_INIT;
  query.scope = 3;
  CheckRefused(selector, problem, &query, selection, "scope is 3");
  query.parameter_count = 1;
  CheckRefused(selector, problem, &query, selection, "parameters is null");
  query.parameters = &(planreg_parameter){NULL, 1};
  CheckRefused(selector, problem, &query, selection, "name is null");
  query.ban_count = 1;
  CheckRefused(selector, problem, &query, selection, "bans is null");
  planreg_ban ban = {NULL, NULL, 1};
  query.bans = &ban;
  CheckRefused(selector, problem, &query, selection, "kernel is null");
  ban.kernel = "small";
  CheckRefused(selector, problem, &query, selection, "ranges is null");
  ban.ranges = &(planreg_range){NULL, 0, 1};
  CheckRefused(selector, problem, &query, selection, "variable is null");
  query.struct_size = 0;
  CheckRefused(selector, problem, &query, selection, "query.struct_size");
  CHECK_OK(planreg_select(selector, problem, NULL, selection));
  CHECK_TEXT(planreg_selection_reason(selection), "");
  planreg_selection_destroy(selection);
}

static void TestNullsForAnswers(const planreg_selector* selector, const planreg_problem* problem) {
  const planreg_candidate blank = {0};
  planreg_plan* plan;
  char* text;
  CHECK_INVALID(planreg_plan_create(NULL, &last_error), "plan is null");
  CHECK_OK(planreg_plan_create(&plan, &last_error));
  CHECK_INVALID(planreg_resolve(NULL, problem, &blank, plan, &last_error), "selector is null");
  CHECK_INVALID(planreg_resolve(selector, NULL, &blank, plan, &last_error), "problem is null");
  CHECK_INVALID(planreg_resolve(selector, problem, NULL, plan, &last_error), "candidate is null");
  CHECK_INVALID(planreg_resolve(selector, problem, &blank, NULL, &last_error), "plan is null");
  CHECK_INVALID(planreg_resolve(selector, problem, &blank, plan, &last_error), "not selected");
  CHECK_INVALID(planreg_explain(selector, problem, NULL, NULL, &last_error), "explanation is null");
  CHECK_INVALID(planreg_selector_miss_log(NULL, &text, &last_error), "selector is null");
  CHECK_INVALID(planreg_selector_miss_log(selector, NULL, &last_error), "text is null");
  planreg_plan_destroy(plan);
}

static void TestBadFiles(void) {
  planreg_registry* registry;
  CHECK_FAILS(planreg_registry_open(FIXTURE_DIR "/absent.planreg", &registry, &last_error),
              PLANREG_NOT_FOUND, "absent.planreg");
  CHECK_FAILS(planreg_registry_open(FIXTURE_DIR "/CTestTestfile.cmake", &registry, &last_error),
              PLANREG_NOT_A_REGISTRY, "CTestTestfile.cmake");
  FILE* whole = fopen(SHIPPED_REGISTRY, "rb");
  FILE* damaged = fopen(FIXTURE_DIR "/damaged.planreg", "wb");
  CHECK(whole && damaged);
  for (int byte, offset = 0; (byte = fgetc(whole)) != EOF; ++offset) {
    fputc(offset == 9000 ? ~byte : byte, damaged);
  }
  fclose(whole);
  fclose(damaged);
  CHECK_FAILS(planreg_registry_open(FIXTURE_DIR "/damaged.planreg", &registry, &last_error),
              PLANREG_DAMAGED, "damaged.planreg");
  CHECK(registry == NULL);
}

// Makes every kind of handle, and stops at the first failure.
static planreg_status UseEverything(void) {
  planreg_registry* registry = NULL;
  planreg_selector* selector = NULL;
  planreg_problem* problem = NULL;
  planreg_selection* selection = NULL;
  planreg_plan* plan = NULL;
  planreg_explanation* explanation = NULL;
  char* text = NULL;
  planreg_status status = planreg_registry_open(PRODUCT_REGISTRY, &registry, &last_error);
  if (!status) status = planreg_selector_create(&registry, 1, NULL, &selector, &last_error);
  if (!status) status = planreg_problem_create(&problem, &last_error);
  if (!status) status = planreg_problem_parse(problem, "matmul --wtag=ba 5x6:6x7", &last_error);
  if (!status) status = planreg_selection_create(1, &selection, &last_error);
  if (!status) status = planreg_select(selector, problem, NULL, selection);
  const planreg_candidate* pick = planreg_selection_candidate(selection, 0);
  if (!status) status = planreg_plan_create(&plan, &last_error);
  if (!status) status = planreg_resolve(selector, problem, pick, plan, &last_error);
  if (!status) status = planreg_explain(selector, problem, NULL, &explanation, &last_error);
  if (!status) status = planreg_problem_to_text(problem, &text, &last_error);
  planreg_text_destroy(text);
  planreg_explanation_destroy(explanation);
  planreg_plan_destroy(plan);
  planreg_selection_destroy(selection);
  planreg_problem_destroy(problem);
  planreg_selector_destroy(selector);
  planreg_registry_destroy(registry);
  return status;
}

static void TestEachAllocationMayFail(void) {
  CHECK_OK(UseEverything());
  const long before = AllocationCount();
  CHECK_OK(UseEverything());
  const long needed = AllocationCount() - before;
  CHECK(needed > 0);
  for (long allowed = 0; allowed < needed; ++allowed) {
    FailAllocationsAfter(allowed);
    const planreg_status status = UseEverything();
    FailAllocationsAfter(-1);
    CHECK_FAILS(status, PLANREG_OUT_OF_MEMORY, "out of memory");
  }
}

void TestMisuse(void) {
  TestNullHandlesGiveEmptyAnswers();
  TestNullsForProblems();
  TestBadSelectors();
  planreg_selector* selector = OpenSelector(SHIPPED_REGISTRY, "Card A");
  planreg_problem* problem = NewProblem("matmul 8x8:8x8");
  TestBadQueries(selector, problem);
  TestNullsForAnswers(selector, problem);
  planreg_problem_destroy(problem);
  planreg_selector_destroy(selector);
  TestBadFiles();
  TestEachAllocationMayFail();
}
