// Selectors, queries, plans and explanations, on the registries of fixtures.h.
#include <string.h>

#include "tests/lib/c/check.h"
#include "tests/lib/c/lookup_tests.h"

static const planreg_query kDefaultQuery = PLANREG_QUERY_INIT;

static planreg_problem* problem;
static planreg_selection* selection;

// The names of the candidates, best first, each followed by a space.
static const char* Ranking(const planreg_selector* selector, const planreg_query* query) {
  static char names[256];
  char* end = names;
  CHECK_OK(planreg_select(selector, problem, query, selection));
  for (size_t i = 0; i < planreg_selection_count(selection); ++i) {
    const char* kernel = planreg_selection_candidate(selection, i)->kernel;
    const size_t size = strlen(kernel);
    memcpy(end, kernel, size + 1);
    end[size] = ' ';
    end += size + 1;
  }
  *end = '\0';
  CHECK(!planreg_selection_candidate(selection, planreg_selection_count(selection)));
  return names;
}

static const planreg_candidate* Pick(void) { return planreg_selection_candidate(selection, 0); }

static void TestSources(const planreg_selector* selector) {
  SetMatmul(problem, 256, 256, 256);
  CHECK_CONTAINS(Ranking(selector, NULL), "split large small ");
  CHECK_TEXT(planreg_source_name(Pick()->source), "measured");
  CHECK(Pick()->time_ns == (float)(500 + 256.0 * 256 * 256 / 2000));
  CHECK(Pick()->workspace_bytes == 4 * 256 * 256);
  CHECK_TEXT(planreg_selection_reason(selection), "");
  planreg_query query = kDefaultQuery;
  query.model_only = true;
  CHECK_TEXT(Ranking(selector, &query), "split large small ");
  CHECK(Pick()->source == PLANREG_SOURCE_MODELLED);
  SetMatmul(problem, 80, 80, 80);
  CHECK_TEXT(Ranking(selector, &kDefaultQuery), "small large ");
  SetMatmul(problem, 9000, 9000, 9000);
  CHECK_TEXT(Ranking(selector, NULL), "large small ");
  CHECK(Pick()->source == PLANREG_SOURCE_EXTRAPOLATED);
  SetMatmul(problem, 80, 7, 80);
  CHECK_TEXT(Ranking(selector, NULL), "large small ");
  CHECK(Pick()->source == PLANREG_SOURCE_PINNED);

  CHECK_OK(planreg_problem_parse(problem, "conv --dir=FWD_I mb1ic24oc24ih14kh1", &last_error));
  CHECK_TEXT(Ranking(selector, NULL), "direct ");
  CHECK_OK(planreg_problem_parse(problem, "softmax rows10cols20", &last_error));
  CHECK_TEXT(Ranking(selector, NULL), "rowwise ");
}

static void TestAdvice(const planreg_selector* selector) {
  double expected_loss = -1;
  SetMatmul(problem, 256, 256, 256);
  CHECK_OK(planreg_advise(selector, problem, NULL, selection, &expected_loss));
  CHECK(planreg_selection_count(selection) == 0 && expected_loss == 0);
  // Here "small" and "large" take the same time.
  SetMatmul(problem, 128, 128, 129);
  CHECK_OK(planreg_advise(selector, problem, NULL, selection, &expected_loss));
  CHECK(expected_loss > 0 && expected_loss < 1);
  CHECK_OK(planreg_advise(selector, problem, NULL, selection, NULL));
  CHECK_OK(planreg_problem_parse(problem, "unknown rows=1", &last_error));
  CHECK(planreg_advise(selector, problem, NULL, selection, NULL) == PLANREG_NOTHING_FITS);
  CHECK(planreg_advise(NULL, problem, NULL, selection, NULL) == PLANREG_INVALID_ARGUMENT);
}

static void TestLimits(const planreg_selector* selector) {
  SetMatmul(problem, 512, 512, 512);
  planreg_query query = kDefaultQuery;
  query.max_workspace_bytes = 4 * 512 * 512;
  CHECK_TEXT(Ranking(selector, &query), "split large small ");
  --query.max_workspace_bytes;
  CHECK_TEXT(Ranking(selector, &query), "large small ");
  query = kDefaultQuery;
  query.deterministic = true;
  CHECK_TEXT(Ranking(selector, &query), "large small ");
  query.scope = PLANREG_SCOPE_TIMED;
  CHECK_TEXT(Ranking(selector, &query), "large small slow ");
}

static void TestBans(const planreg_selector* selector) {
  SetMatmul(problem, 512, 512, 512);
  const planreg_range inside[] = {{"m", 1, 512}, {"n", 512, INT64_MAX}};
  const planreg_range outside[] = {{"k", 1, 511}};
  planreg_ban bans[40];
  for (int i = 0; i < 38; ++i) bans[i] = (planreg_ban){"large", outside, 1};
  bans[38] = (planreg_ban){"split", inside, 2};
  bans[39] = (planreg_ban){"absent", NULL, 0};
  planreg_query query = kDefaultQuery;
  query.bans = bans;
  query.ban_count = 39;
  CHECK_TEXT(Ranking(selector, &query), "large small ");
  CHECK(planreg_selection_ignored(selection) == 0);
  query.ban_count = 40;
  CHECK_TEXT(Ranking(selector, &query), "large small ");
  CHECK(planreg_selection_ignored(selection) == PLANREG_IGNORED_BAN);

  bans[0] = (planreg_ban){.kernel = "large"};
  bans[1] = (planreg_ban){.kernel = "small"};
  CHECK_TEXT(Ranking(selector, &query), "slow ");
  bans[2] = (planreg_ban){.kernel = "slow"};
  CHECK(planreg_select(selector, problem, &query, selection) == PLANREG_NOTHING_FITS);
  CHECK(planreg_selection_count(selection) == 0 && !Pick());
  CHECK_CONTAINS(planreg_selection_reason(selection), "rule out");
}

static void TestOverrides(const planreg_selector* selector) {
  SetMatmul(problem, 512, 512, 512);
  planreg_query query = kDefaultQuery;
  query.kernel = "slow";
  CHECK_TEXT(Ranking(selector, &query), "slow split large small ");
  query.kernel = "broken";
  CHECK_TEXT(Ranking(selector, &query), "split large small ");
  CHECK(planreg_selection_ignored(selection) == PLANREG_IGNORED_KERNEL);

  planreg_parameter tile = {"tile_m", 16};
  query = kDefaultQuery;
  query.parameters = &tile;
  query.parameter_count = 1;
  CHECK_TEXT(Ranking(selector, &query), "small ");
  tile.value = 17;
  CHECK_TEXT(Ranking(selector, &query), "split large small ");
  CHECK(planreg_selection_ignored(selection) == PLANREG_IGNORED_PARAMETERS);

  SetMatmul(problem, 80, 7, 80);
  query = kDefaultQuery;
  query.bans = &(planreg_ban){.kernel = "large"};
  query.ban_count = 1;
  CHECK_TEXT(Ranking(selector, &query), "small ");
  CHECK(planreg_selection_ignored(selection) == PLANREG_IGNORED_PIN);
}

static void TestPlanOfAnExternalKernel(const planreg_selector* selector) {
  SetMatmul(problem, 100, 200, 128);
  Ranking(selector, NULL);
  const planreg_candidate kept = *Pick();
  planreg_plan* plan;
  CHECK_OK(planreg_plan_create(&plan, &last_error));
  CHECK_OK(planreg_resolve(selector, problem, &kept, plan, &last_error));
  CHECK_TEXT(planreg_plan_kernel(plan), "split");
  CHECK(planreg_plan_workspace_bytes(plan) == 4 * 100 * 200);
  size_t size = 0;
  const void* payload = planreg_plan_payload(plan, &size);
  CHECK(size == 3 && memcmp(payload, "a\0\xff", 3) == 0);
  CHECK_TEXT(planreg_plan_parameter(plan, 1)->name, "tile_n");
  CHECK(planreg_plan_parameter(plan, 1)->value == 32 && !planreg_plan_parameter(plan, 2));
  const planreg_buffer* dst = planreg_plan_buffer(plan, 2);
  CHECK_TEXT(dst->name, "dst");
  CHECK(dst->role == PLANREG_BUFFER_OUTPUT && dst->type == PLANREG_TYPE_F32);
  CHECK(dst->rank == 2 && dst->dims[0] == 100 && dst->dims[1] == 200 && dst->bytes == 80000);
  CHECK(!planreg_plan_buffer(plan, 3) && !planreg_plan_step(plan, 0));

  SetMatmul(problem, 100, 200, 127);
  CHECK_FAILS(planreg_resolve(selector, problem, &kept, plan, &last_error), PLANREG_NOTHING_FITS,
              "split");
  CHECK_TEXT(planreg_plan_kernel(plan), "");
  CHECK(!planreg_plan_buffer(plan, 0) && !planreg_plan_payload(plan, &size) && size == 0);
  const planreg_candidate invented = {.kernel = "split", .handle = 12345};
  CHECK_INVALID(planreg_resolve(selector, problem, &invented, plan, &last_error), "not selected");
  planreg_plan_destroy(plan);
}

static void TestPlanWithSteps(void) {
  planreg_selector* selector = OpenSelector(PRODUCT_REGISTRY, NULL);
  CHECK_OK(planreg_problem_parse(problem, "matmul --wtag=ba 5x6:6x7", &last_error));
  planreg_query query = kDefaultQuery;
  query.constant_weights = true;
  CHECK_TEXT(Ranking(selector, &query), "product_t1 product_t2 product_t3 ");
  planreg_plan* plan;
  CHECK_OK(planreg_plan_create(&plan, &last_error));
  CHECK_OK(planreg_resolve(selector, problem, Pick(), plan, &last_error));
  CHECK_TEXT(planreg_plan_family(plan), "product");
  CHECK(planreg_plan_buffer(plan, 0)->layout == PLANREG_LAYOUT_PLAIN);

  const planreg_step* reorder = planreg_plan_step(plan, 0);
  CHECK(reorder->once);
  CHECK(planreg_plan_buffer(plan, reorder->arguments[1].buffer)->role == PLANREG_BUFFER_CONSTANT);
  const planreg_step* fill = planreg_plan_step(plan, 1);
  CHECK_TEXT(fill->kernel, "");
  CHECK_TEXT(planreg_plan_buffer(plan, fill->zeroed_buffer)->name, "sums");
  const planreg_step* product = planreg_plan_step(plan, 2);
  CHECK_TEXT(product->kernel, "add_product");
  CHECK_TEXT(product->build_options, "-DTHREADS=1 -cl-mad-enable");
  CHECK(!product->once && product->global[0] == 7 && product->global[1] == 5);
  CHECK(product->argument_count == 6 && product->arguments[2].buffer == -1);
  CHECK(product->arguments[5].kind == PLANREG_ARGUMENT_UINT && product->arguments[5].value == 6);
  CHECK(planreg_plan_step(plan, 3) && !planreg_plan_step(plan, 4));
  planreg_plan_destroy(plan);
  planreg_selector_destroy(selector);
}

static void TestExplanations(void) {
  planreg_selector* selector = OpenSelector(SHIPPED_REGISTRY, "Card A");
  planreg_explanation* unanswered;
  CHECK_OK(planreg_problem_parse(problem, "matmul --dt=f16 8x8:8x8", &last_error));
  CHECK_OK(planreg_explain(selector, problem, NULL, &unanswered, &last_error));
  planreg_explanation* explanation;
  planreg_query query = kDefaultQuery;
  query.kernel = "split";
  SetMatmul(problem, 500, 500, 500);
  CHECK_OK(planreg_explain(selector, problem, &query, &explanation, &last_error));
  planreg_selector_destroy(selector);

  CHECK_CONTAINS(planreg_explanation_reason(unanswered), "no kernels");
  CHECK_TEXT(planreg_explanation_reason(explanation), "");
  CHECK_CONTAINS(planreg_explanation_note(explanation, 0), "split was ignored");
  CHECK(!planreg_explanation_note(explanation, 1));
  const planreg_kernel_explanation* pick = planreg_explanation_kernel(explanation, 0);
  CHECK_TEXT(pick->kernel, "large");
  CHECK_TEXT(pick->state, "active");
  CHECK_TEXT(pick->obstacle, "");
  CHECK(pick->parameter_count == 2 && pick->parameters[0].value == 64 && pick->measured_ns == 0);
  double sum_ns = 0;
  for (size_t i = 0; i < pick->term_count; ++i) sum_ns += pick->terms_ns[i].value;
  CHECK(sum_ns > 0.999 * pick->modelled_ns && sum_ns < 1.001 * pick->modelled_ns);
  CHECK_TEXT(pick->facts[0].name, "padded_m");
  CHECK(pick->fact_count > 1 && pick->facts[0].value == 512);
  CHECK(planreg_explanation_kernel(explanation, 4) && !planreg_explanation_kernel(explanation, 5));
  for (size_t i = 3; i < 5; ++i) {
    const planreg_kernel_explanation* unfit = planreg_explanation_kernel(explanation, i);
    CHECK_CONTAINS(unfit->obstacle, strcmp(unfit->kernel, "split") == 0 ? "k % 64" : "failed");
  }
  planreg_explanation_destroy(explanation);
  planreg_explanation_destroy(unanswered);
}

static void TestMissLog(void) {
  planreg_selector* selector = OpenSelector(SHIPPED_REGISTRY, "Card A");
  SetMatmul(problem, 60, 60, 60);
  Ranking(selector, NULL);
  SetMatmul(problem, 65, 66, 67);
  Ranking(selector, NULL);
  Ranking(selector, NULL);
  char* log;
  CHECK_OK(planreg_selector_miss_log(selector, &log, &last_error));
  CHECK_CONTAINS(log, "65x67:67x66");
  CHECK_CONTAINS(log, "*2");
  CHECK(!strstr(log, "60x60"));
  planreg_text_destroy(log);
  planreg_selector_destroy(selector);
}

static void TestDevices(planreg_registry* shipped) {
  const planreg_device* second = planreg_registry_device(shipped, 1);
  CHECK_TEXT(second->name, "Card B");
  CHECK_TEXT(second->vendor, "Vendor");
  CHECK(second->is_gpu && second->compute_units == 64 && second->max_threads == 256);
  CHECK(second->max_local_bytes == 1 << 15 && second->max_buffer_bytes == UINT64_C(1) << 33);
  CHECK(second->launch_ns == 100 && second->compute_capability == 90);
  CHECK(!planreg_registry_device(shipped, 2));

  planreg_selector* selector;
  CHECK_FAILS(planreg_selector_create(&shipped, 1, NULL, &selector, &last_error),
              PLANREG_UNKNOWN_DEVICE, "'Card A', 'Card B'");
  planreg_device device = *second;
  device.name = "Card C";
  planreg_selector_options options = PLANREG_SELECTOR_OPTIONS_INIT;
  options.device = &device;
  CHECK_FAILS(planreg_selector_create(&shipped, 1, &options, &selector, &last_error),
              PLANREG_UNKNOWN_DEVICE, "Card C");
  options.allow_nearest_device = true;
  CHECK_OK(planreg_selector_create(&shipped, 1, &options, &selector, &last_error));
  CHECK(planreg_selector_is_nearest_device(selector));
  CHECK_TEXT(planreg_selector_device(selector)->name, "Card B");
  planreg_selector_destroy(selector);

  device.name = "Card B";
  device.driver = "2.0";
  options.stale_policy = PLANREG_STALE_REFUSE;
  CHECK_FAILS(planreg_selector_create(&shipped, 1, &options, &selector, &last_error), PLANREG_STALE,
              "stale");
  options.stale_policy = PLANREG_STALE_MODELS_ONLY;
  CHECK_OK(planreg_selector_create(&shipped, 1, &options, &selector, &last_error));
  CHECK(!planreg_selector_is_nearest_device(selector));
  CHECK_CONTAINS(planreg_selector_staleness(selector), "1.0");
  CHECK_CONTAINS(planreg_selector_staleness(selector), "2.0");
  SetMatmul(problem, 256, 256, 256);
  CHECK_TEXT(Ranking(selector, NULL), "other ");
  CHECK(Pick()->source == PLANREG_SOURCE_MODELLED);
  planreg_selector_destroy(selector);
}

static void TestLayers(planreg_registry* shipped) {
  planreg_registry* layers[] = {NULL, shipped};
  CHECK_OK(planreg_registry_open(LOCAL_REGISTRY, &layers[0], &last_error));
  planreg_selector_options options = PLANREG_SELECTOR_OPTIONS_INIT;
  options.device = planreg_registry_device(layers[0], 0);
  options.cache_bytes = 0;
  planreg_selector* selector;
  CHECK_OK(planreg_selector_create(layers, 2, &options, &selector, &last_error));
  planreg_registry_destroy(layers[0]);
  SetMatmul(problem, 1024, 1024, 1024);
  CHECK_CONTAINS(Ranking(selector, NULL), "small split large ");
  CHECK(Pick()->source == PLANREG_SOURCE_PINNED);
  planreg_selector_destroy(selector);
}

void TestSelections(void) {
  problem = NewProblem(NULL);
  selection = NewSelection(SIZE_MAX);
  planreg_selector* selector = OpenSelector(SHIPPED_REGISTRY, "Card A");
  TestSources(selector);
  TestAdvice(selector);
  TestLimits(selector);
  TestBans(selector);
  TestOverrides(selector);
  TestPlanOfAnExternalKernel(selector);
  planreg_selector_destroy(selector);
  TestPlanWithSteps();
  TestExplanations();
  TestMissLog();

  planreg_registry* shipped;
  CHECK_OK(planreg_registry_open(SHIPPED_REGISTRY, &shipped, &last_error));
  TestDevices(shipped);
  TestLayers(shipped);
  planreg_registry_destroy(shipped);
  planreg_selection_destroy(selection);
  planreg_problem_destroy(problem);
}
