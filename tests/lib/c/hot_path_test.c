// What an engine does for each new shape must allocate nothing, from any number of threads.
#include <pthread.h>

#include "tests/lib/c/allocation_hooks.h"
#include "tests/lib/c/check.h"
#include "tests/lib/c/lookup_tests.h"

enum { kThreads = 4, kShapesPerThread = 25000 };

typedef struct {
  const planreg_selector* selector;
  int64_t n;
  pthread_t thread;
} Share;

static void* SelectNewShapes(void* argument) {
  const Share* share = argument;
  planreg_problem* problem = NewProblem(NULL);
  planreg_selection* selection = NewSelection(2);
  planreg_query query = PLANREG_QUERY_INIT;
  query.bans = &(planreg_ban){"large", &(planreg_range){"m", 1, 10}, 1};
  const long before = AllocationCount();
  for (int64_t i = 0; i < kShapesPerThread; ++i) {
    SetMatmul(problem, 1 + i % 500, share->n, 1 + i / 500);
    query.ban_count = i % 2;
    CHECK_OK(planreg_select(share->selector, problem, &query, selection));
    CHECK(planreg_selection_candidate(selection, 0)->source >= PLANREG_SOURCE_MODELLED);
  }
  CHECK(AllocationCount() == before);
  planreg_selection_destroy(selection);
  planreg_problem_destroy(problem);
  return NULL;
}

static void TestNewShapesOnThreads(const planreg_selector* selector) {
  Share shares[kThreads];
  for (int i = 0; i < kThreads; ++i) {
    shares[i] = (Share){.selector = selector, .n = 100 + i};
    CHECK(pthread_create(&shares[i].thread, NULL, SelectNewShapes, &shares[i]) == 0);
  }
  for (int i = 0; i < kThreads; ++i) pthread_join(shares[i].thread, NULL);
}

static void TestOtherOperationsAndMisses(const planreg_selector* selector) {
  planreg_problem* problem = NewProblem(NULL);
  planreg_selection* selection = NewSelection(1);
  const planreg_conv_shape conv = PLANREG_CONV_SHAPE_INIT;
  const planreg_inner_product_shape layer = PLANREG_INNER_PRODUCT_SHAPE_INIT;
  const planreg_traits traits = PLANREG_TRAITS_INIT;
  const planreg_dimension length = {"length", 10};
  const long before = AllocationCount();
  CHECK_OK(planreg_problem_set_deconv(problem, &conv, &traits, &last_error));
  CHECK_OK(planreg_problem_set_inner_product(problem, &layer, &traits, &last_error));
  CHECK_OK(planreg_problem_set_conv(problem, &conv, &traits, &last_error));
  CHECK_OK(planreg_select(selector, problem, NULL, selection));
  CHECK_OK(planreg_problem_set_custom(problem, "scan", &length, 1, &traits, &last_error));
  CHECK(planreg_select(selector, problem, NULL, selection) == PLANREG_NOTHING_FITS);
  const planreg_key keys[] = {{"T", 0, "4096"}, {"causal", 0, NULL}, {"dtype", 0, "bf16"}};
  CHECK_OK(planreg_problem_set_keys(problem, "fla.Scan", keys, 3, &traits, &last_error));
  CHECK(planreg_select(selector, problem, NULL, selection) == PLANREG_NOTHING_FITS);
  CHECK(AllocationCount() == before);
  planreg_selection_destroy(selection);
  planreg_problem_destroy(problem);
}

static void TestResolvingAgain(void) {
  planreg_selector* selector = OpenSelector(PRODUCT_REGISTRY, NULL);
  planreg_problem* problem = NewProblem(NULL);
  planreg_selection* selection = NewSelection(1);
  planreg_plan* plan;
  CHECK_OK(planreg_plan_create(&plan, &last_error));
  for (int64_t m = 1; m < 10; ++m) {
    const long before = AllocationCount();
    SetMatmul(problem, m, 8, 8);
    CHECK_OK(planreg_select(selector, problem, NULL, selection));
    const planreg_candidate* pick = planreg_selection_candidate(selection, 0);
    CHECK_OK(planreg_resolve(selector, problem, pick, plan, &last_error));
    CHECK((AllocationCount() == before) == (m > 1));
  }
  planreg_plan_destroy(plan);
  planreg_selection_destroy(selection);
  planreg_problem_destroy(problem);
  planreg_selector_destroy(selector);
}

void TestHotPath(void) {
  planreg_selector* selector = OpenSelector(SHIPPED_REGISTRY, "Card A");
  TestNewShapesOnThreads(selector);
  TestOtherOperationsAndMisses(selector);
  planreg_selector_destroy(selector);
  TestResolvingAgain();
}
