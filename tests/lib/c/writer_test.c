#include <math.h>
#include <stdio.h>

#include "planreg/planreg_writer.h"
#include "tests/lib/c/allocation_hooks.h"
#include "tests/lib/c/check.h"
#include "tests/lib/c/fixtures.h"

#define SCRATCH_REGISTRY FIXTURE_DIR "/scratch.planreg"

static const char kCard[] = "Card A";

static planreg_writer* Reopen(const char* path) {
  planreg_writer* writer;
  CHECK_OK(planreg_writer_open(path, &writer, &last_error));
  return writer;
}

static void CheckSameBytes(const char* path, const char* other_path) {
  FILE* file = fopen(path, "rb");
  FILE* other = fopen(other_path, "rb");
  CHECK(file && other);
  for (int byte = 0; byte != EOF;) {
    byte = fgetc(file);
    CHECK(byte == fgetc(other));
  }
  fclose(file);
  fclose(other);
}

// Publishes, and checks the first pick for a problem.
static void CheckPick(planreg_writer* writer, const planreg_problem* problem, const char* kernel,
                      planreg_source source) {
  CHECK_OK(planreg_writer_publish(writer, SCRATCH_REGISTRY, &last_error));
  planreg_selector* selector = OpenSelector(SCRATCH_REGISTRY, kCard);
  planreg_selection* selection = NewSelection(1);
  CHECK_OK(planreg_select(selector, problem, NULL, selection));
  const planreg_candidate* pick = planreg_selection_candidate(selection, 0);
  CHECK_TEXT(pick->kernel, kernel);
  CHECK_TEXT(planreg_source_name(pick->source), planreg_source_name(source));
  planreg_selection_destroy(selection);
  planreg_selector_destroy(selector);
}

static void TestExtendingARegistry(void) {
  planreg_writer* writer = Reopen(SHIPPED_REGISTRY);
  planreg_problem* problem = NewProblem("matmul 100x100:100x100");
  planreg_kernel kernel = PLANREG_KERNEL_INIT;
  kernel.name = "new";
  kernel.any_traits = true;
  CHECK_OK(planreg_writer_add_kernel(writer, kCard, &kernel, &last_error));
  planreg_timing timing = PLANREG_TIMING_INIT;
  timing.time_ns = 200;
  timing.is_exact = false;
  CHECK_OK(planreg_writer_add_timing(writer, kCard, "new", problem, &timing, &last_error));
  CheckPick(writer, problem, "new", PLANREG_SOURCE_MODELLED);
  timing.is_exact = true;
  CHECK_OK(planreg_writer_add_timing(writer, kCard, "new", problem, &timing, &last_error));
  CheckPick(writer, problem, "new", PLANREG_SOURCE_MEASURED);
  planreg_problem* transposed = NewProblem("matmul --wtag=ba 100x100:100x100");
  CheckPick(writer, transposed, "new", PLANREG_SOURCE_MODELLED);
  planreg_problem_destroy(transposed);

  CHECK_OK(planreg_writer_set_pin(writer, kCard, "slow", problem, NULL, 0, &last_error));
  CheckPick(writer, problem, "slow", PLANREG_SOURCE_PINNED);
  CHECK_OK(planreg_writer_set_pin(writer, kCard, "", problem, NULL, 0, &last_error));
  CheckPick(writer, problem, "new", PLANREG_SOURCE_MEASURED);
  CHECK_OK(planreg_writer_add_failure(writer, kCard, "new", problem, PLANREG_FAILURE_CRASH, NULL,
                                      &last_error));
  CheckPick(writer, problem, "small", PLANREG_SOURCE_MODELLED);
  planreg_problem_destroy(problem);
  planreg_writer_destroy(writer);
}

static void TestStatedCost(void) {
  planreg_writer* writer = Reopen(SHIPPED_REGISTRY);
  planreg_problem* problem = NewProblem("matmul 100x100:100x100");
  planreg_kernel kernel = PLANREG_KERNEL_INIT;
  kernel.name = "stated";
  kernel.any_traits = true;
  kernel.like = problem;
  kernel.cost_term_count = kernel.cost_value_count = 1;
  kernel.cost_values = &(planreg_named_expression){"outputs", "m * n"};
  kernel.cost_terms_ns = &(planreg_named_expression){"work", NULL};
  CHECK_INVALID(planreg_writer_add_kernel(writer, kCard, &kernel, &last_error), "cost_terms_ns[0]");
  kernel.cost_terms_ns = &(planreg_named_expression){"work", "inputs / 100"};
  CHECK_INVALID(planreg_writer_add_kernel(writer, kCard, &kernel, &last_error), "inputs");
  kernel.cost_terms_ns = &(planreg_named_expression){"work", "outputs / 100"};
  CHECK_OK(planreg_writer_add_kernel(writer, kCard, &kernel, &last_error));
  CheckPick(writer, problem, "stated", PLANREG_SOURCE_MODELLED);
  planreg_problem_destroy(problem);
  planreg_writer_destroy(writer);
}

static void RefuseBadKernels(planreg_writer* writer) {
  const planreg_kernel unnamed = PLANREG_KERNEL_INIT;
  CHECK_INVALID(planreg_writer_add_kernel(writer, kCard, &unnamed, &last_error), "needs a name");
  planreg_kernel named = unnamed;
  named.name = "new";
  CHECK_FAILS(planreg_writer_add_kernel(writer, "Card C", &named, &last_error),
              PLANREG_UNKNOWN_DEVICE, "Card C");
  planreg_kernel kernel = named;
  kernel.payload_size = 1;
  CHECK_INVALID(planreg_writer_add_kernel(writer, kCard, &kernel, &last_error), "payload is null");
  kernel = named;
  kernel.req_count = 1;
  CHECK_INVALID(planreg_writer_add_kernel(writer, kCard, &kernel, &last_error), "reqs is null");
  kernel.reqs = (const char*[]){NULL};
  CHECK_INVALID(planreg_writer_add_kernel(writer, kCard, &kernel, &last_error), "reqs[0] is null");
  kernel = named;
  kernel.parameter_count = 1;
  CHECK_INVALID(planreg_writer_add_kernel(writer, kCard, &kernel, &last_error),
                "parameters is null");
  kernel.parameters = &(planreg_parameter){NULL, 1};
  CHECK_INVALID(planreg_writer_add_kernel(writer, kCard, &kernel, &last_error), "name is null");
  kernel.parameters = &(planreg_parameter){"tile_m", 0};
  CHECK_INVALID(planreg_writer_add_kernel(writer, kCard, &kernel, &last_error), "tile_m");
  kernel.struct_size = 0;
  CHECK_INVALID(planreg_writer_add_kernel(writer, kCard, &kernel, &last_error),
                "kernel.struct_size");
}

static void RefuseBadResults(planreg_writer* writer, const planreg_problem* problem) {
  planreg_timing timing = PLANREG_TIMING_INIT;
  const double bad_times[] = {0, -1, NAN, INFINITY};
  for (int i = 0; i < 4; ++i) {
    timing.time_ns = bad_times[i];
    CHECK_INVALID(planreg_writer_add_timing(writer, kCard, "small", problem, &timing, &last_error),
                  "not a timing");
  }
  timing.time_ns = 1;
  CHECK_FAILS(planreg_writer_add_timing(writer, kCard, "absent", problem, &timing, &last_error),
              PLANREG_NOT_FOUND, "absent");
  CHECK_INVALID(planreg_writer_add_failure(writer, kCard, "small", problem, 256, "", &last_error),
                "failure is 256");
  CHECK_INVALID(planreg_writer_set_pin(writer, kCard, "small", problem,
                                       &(planreg_range){"height", 1, 2}, 1, &last_error),
                "height");
  CHECK_FAILS(planreg_writer_set_pin(writer, kCard, "", problem, NULL, 0, &last_error),
              PLANREG_NOT_FOUND, "no such pin");
  planreg_fit_options options = PLANREG_FIT_OPTIONS_INIT;
  options.pruning = -1;
  CHECK_INVALID(planreg_writer_fit(writer, &options, &last_error), "pruning is -1");
  planreg_device device = PLANREG_DEVICE_INIT;
  CHECK_INVALID(planreg_writer_add_device(writer, &device, &last_error), "needs a name");
  device.name = kCard;
  device.driver = "2.0";
  CHECK_INVALID(planreg_writer_add_device(writer, &device, &last_error), "2.0");
  CHECK_FAILS(planreg_writer_publish(writer, FIXTURE_DIR "/absent/a.planreg", &last_error),
              PLANREG_NOT_FOUND, "absent/a.planreg");
}

static void RefuseNulls(planreg_writer* writer, const planreg_problem* problem) {
  const planreg_device device = PLANREG_DEVICE_INIT;
  const planreg_kernel kernel = PLANREG_KERNEL_INIT;
  const planreg_timing timing = PLANREG_TIMING_INIT;
  planreg_writer* made = writer;
  CHECK_INVALID(planreg_writer_create(NULL, &last_error), "writer is null");
  CHECK_INVALID(planreg_writer_open(SHIPPED_REGISTRY, NULL, &last_error), "writer is null");
  CHECK_INVALID(planreg_writer_open(NULL, &made, &last_error), "path is null");
  CHECK(made == NULL);
  CHECK_INVALID(planreg_writer_add_device(NULL, &device, &last_error), "writer is null");
  CHECK_INVALID(planreg_writer_add_device(writer, NULL, &last_error), "device is null");
  CHECK_INVALID(planreg_writer_add_kernel(NULL, kCard, &kernel, &last_error), "writer is null");
  CHECK_INVALID(planreg_writer_add_kernel(writer, NULL, &kernel, &last_error), "device is null");
  CHECK_INVALID(planreg_writer_add_kernel(writer, kCard, NULL, &last_error), "kernel is null");
  const char* const messages[] = {"writer is null", "device is null", "kernel is null",
                                  "problem is null"};
  for (int missing = 0; missing < 4; ++missing) {
    planreg_writer* to = missing == 0 ? NULL : writer;
    const char* on = missing == 1 ? NULL : kCard;
    const char* of = missing == 2 ? NULL : "small";
    const planreg_problem* with = missing == 3 ? NULL : problem;
    CHECK_INVALID(planreg_writer_add_timing(to, on, of, with, &timing, &last_error),
                  messages[missing]);
    CHECK_INVALID(planreg_writer_add_failure(to, on, of, with, 0, "", &last_error),
                  messages[missing]);
    CHECK_INVALID(planreg_writer_set_pin(to, on, of, with, NULL, 0, &last_error),
                  messages[missing]);
  }
  CHECK_INVALID(planreg_writer_add_timing(writer, kCard, "small", problem, NULL, &last_error),
                "timing is null");
  CHECK_INVALID(planreg_writer_set_pin(writer, kCard, "small", problem, NULL, 1, &last_error),
                "ranges is null");
  CHECK_INVALID(planreg_writer_merge(NULL, writer, &last_error), "writer is null");
  CHECK_INVALID(planreg_writer_merge(writer, NULL, &last_error), "other is null");
  CHECK_INVALID(planreg_writer_fit(NULL, NULL, &last_error), "writer is null");
  CHECK_INVALID(planreg_writer_publish(NULL, SCRATCH_REGISTRY, &last_error), "writer is null");
  CHECK_INVALID(planreg_writer_publish(writer, NULL, &last_error), "path is null");
  planreg_writer_destroy(NULL);
}

static void TestRefusedCallsChangeNothing(void) {
  planreg_writer* writer = Reopen(SHIPPED_REGISTRY);
  planreg_problem* problem = NewProblem("matmul 100x100:100x100");
  RefuseBadKernels(writer);
  RefuseBadResults(writer, problem);
  RefuseNulls(writer, problem);
  CHECK_OK(planreg_writer_merge(writer, writer, &last_error));
  CHECK_OK(planreg_writer_fit(writer, NULL, &last_error));
  CHECK_OK(planreg_writer_publish(writer, SCRATCH_REGISTRY, &last_error));
  CheckSameBytes(SCRATCH_REGISTRY, SHIPPED_REGISTRY);
  planreg_problem_destroy(problem);
  planreg_writer_destroy(writer);
}

static void TestRunningOutOfMemory(void) {
  planreg_problem* problem = NewProblem("matmul 100x100:100x100");
  planreg_timing timing = PLANREG_TIMING_INIT;
  timing.time_ns = 200;
  planreg_fit_options options = PLANREG_FIT_OPTIONS_INIT;
  options.with_residual = false;
  planreg_status status = PLANREG_OUT_OF_MEMORY;
  for (long allowed = 0; status != PLANREG_OK; allowed += 1 + allowed / 8) {
    remove(SCRATCH_REGISTRY);
    planreg_writer* writer = Reopen(SHIPPED_REGISTRY);
    FailAllocationsAfter(allowed);
    status = planreg_writer_add_timing(writer, kCard, "small", problem, &timing, &last_error);
    if (status == PLANREG_OK) status = planreg_writer_fit(writer, &options, &last_error);
    if (status == PLANREG_OK)
      status = planreg_writer_publish(writer, SCRATCH_REGISTRY, &last_error);
    FailAllocationsAfter(-1);
    if (status != PLANREG_OK) {
      CHECK_FAILS(status, PLANREG_OUT_OF_MEMORY, "out of memory");
      CHECK_FAILS(planreg_writer_publish(writer, SCRATCH_REGISTRY, &last_error),
                  PLANREG_OUT_OF_MEMORY, "an earlier call");
    }
    CHECK(status != PLANREG_OK || allowed > 0);
    planreg_writer_destroy(writer);
  }
  planreg_problem_destroy(problem);
}

static void TestOwnKernels(void) {
  const char path[] = FIXTURE_DIR "/own.planreg";
  remove(path);
  planreg_writer* writer;
  CHECK_OK(planreg_writer_edit(path, &writer, &last_error));
  planreg_device device = PLANREG_DEVICE_INIT;
  device.name = kCard;
  CHECK_OK(planreg_writer_add_device(writer, &device, &last_error));
  planreg_typed_parameter given[] = {{"BLOCK_M", PLANREG_VALUE_INTEGER, 64, 0, NULL},
                                     {"EVEN_K", PLANREG_VALUE_BOOLEAN, 1, 0, NULL},
                                     {"precision", PLANREG_VALUE_TEXT, 0, 0, "tf32"},
                                     {"scale", PLANREG_VALUE_FLOAT, 0, 2, NULL}};
  planreg_kernel kernel = PLANREG_KERNEL_INIT;
  kernel.name = "big";
  kernel.typed_parameters = given, kernel.typed_parameter_count = 4;
  kernel.payload = "cubin", kernel.payload_size = 6;
  CHECK_OK(planreg_writer_add_kernel(writer, kCard, &kernel, &last_error));
  given[0].type = 4;
  CHECK_INVALID(planreg_writer_add_kernel(writer, kCard, &kernel, &last_error), "type is 4");
  planreg_problem* narrow = NewProblem("attn dim64seq16");
  planreg_problem* wide = NewProblem("attn dim128seq16");
  planreg_problem* longer = NewProblem("attn dim64seq32");
  planreg_timing timing = PLANREG_TIMING_INIT;
  timing.time_ns = 200, timing.programs = 4;
  CHECK_OK(planreg_writer_add_timing(writer, kCard, "big", narrow, &timing, &last_error));
  CHECK_OK(planreg_writer_add_local_failure(writer, kCard, "big", wide, NULL, &last_error));
  CHECK_OK(planreg_writer_set_note(writer, kCard, "attn", "keys", &last_error));
  CHECK_OK(planreg_writer_publish(writer, path, &last_error));

  planreg_selector* selector = OpenSelector(path, kCard);
  planreg_selection* selection = NewSelection(1);
  CHECK(planreg_select(selector, wide, NULL, selection) == PLANREG_NOTHING_FITS);
  planreg_query query = PLANREG_QUERY_INIT;
  query.typed_parameters = &given[1], query.typed_parameter_count = 3;
  FailAllocationsAfter(0);
  CHECK(planreg_select(selector, longer, &query, selection) == PLANREG_OK);
  CHECK(planreg_selection_ignored(selection) == 0);
  const planreg_candidate* pick = planreg_selection_candidate(selection, 0);
  planreg_typed_parameter read[5];
  size_t count = 0;
  while (planreg_candidate_parameter(selector, longer, pick, count, &read[count])) ++count;
  FailAllocationsAfter(-1);
  CHECK(count == 4);
  CHECK_TEXT(read[0].name, "BLOCK_M");
  CHECK(read[0].type == PLANREG_VALUE_INTEGER && read[0].integer == 64);
  CHECK(read[1].type == PLANREG_VALUE_BOOLEAN && read[1].integer == 1);
  CHECK_TEXT(read[2].text, "tf32");
  CHECK(read[3].type == PLANREG_VALUE_FLOAT && read[3].real == 2);
  CHECK_TEXT(planreg_candidate_payload(selector, longer, pick, NULL), "cubin");
  CHECK(!planreg_candidate_parameter(selector, longer, NULL, 0, read));
  query.refuse_extrapolated = true;
  CHECK(planreg_select(selector, longer, &query, selection) == PLANREG_NOTHING_FITS);
  planreg_explanation* explanation;
  CHECK_OK(planreg_explain(selector, wide, NULL, &explanation, &last_error));
  planreg_selector_destroy(selector);
  CHECK_TEXT(planreg_explanation_kernel(explanation, 0)->obstacle, "failed where dim > 64");
  CHECK_TEXT(planreg_explanation_kernel(explanation, 0)->typed_parameters[2].text, "tf32");
  planreg_explanation_destroy(explanation);

  planreg_writer* faster = Reopen(path);
  timing.time_ns = 100;
  CHECK_OK(planreg_writer_add_timing(faster, kCard, "big", narrow, &timing, &last_error));
  CHECK_OK(planreg_writer_update(faster, writer, false, &count, &last_error));
  CHECK(count == 1);
  CHECK_OK(planreg_writer_update(faster, writer, true, &count, &last_error));
  CHECK(count == 0);
  planreg_writer_destroy(faster);

  planreg_registry* registry;
  CHECK_OK(planreg_writer_to_registry(writer, &registry, &last_error));
  CHECK_TEXT(planreg_registry_note(registry, kCard, "ATTN"), "keys");
  planreg_registry_destroy(registry);
  CHECK_OK(planreg_writer_remove_operation(writer, kCard, "attn", &last_error));
  CHECK_OK(planreg_writer_to_registry(writer, &registry, &last_error));
  CHECK_TEXT(planreg_registry_note(registry, kCard, "attn"), "");
  planreg_registry_destroy(registry);
  planreg_selection_destroy(selection);
  planreg_problem_destroy(narrow);
  planreg_problem_destroy(wide);
  planreg_problem_destroy(longer);
  planreg_writer_destroy(writer);
}

int main(void) {
  WriteFixtures();
  TestExtendingARegistry();
  TestStatedCost();
  TestOwnKernels();
  TestRefusedCallsChangeNothing();
  TestRunningOutOfMemory();
  return 0;
}
