// Ranks the kernels for one matmul from C, in a program that links no device library.
//
//   example_lookup own_kernels.planreg
#include <planreg/planreg.h>
#include <stdio.h>

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: %s REGISTRY\n", argv[0]);
    return 2;
  }
  planreg_error* error = NULL;
  planreg_registry* registry = NULL;
  planreg_selector* selector = NULL;
  planreg_problem* problem = NULL;
  planreg_selection* selection = NULL;

  // Once, at start-up. Each thread needs a problem and a selection of its own.
  planreg_status status = planreg_registry_open(argv[1], &registry, &error);
  if (!status) status = planreg_selector_create(&registry, 1, NULL, &selector, &error);
  if (!status) status = planreg_problem_create(&problem, &error);
  if (!status) status = planreg_selection_create(3, &selection, &error);

  // For each shape. This allocates nothing.
  planreg_matmul_shape shape = PLANREG_MATMUL_SHAPE_INIT;
  shape.m = 24;
  shape.n = 64;
  shape.k = 100;
  planreg_traits traits = PLANREG_TRAITS_INIT;
  traits.src_layout = traits.wei_layout = traits.dst_layout = PLANREG_LAYOUT_PLAIN;
  if (!status) status = planreg_problem_set_matmul(problem, &shape, &traits, &error);
  if (!status) status = planreg_select(selector, problem, NULL, selection);

  for (size_t i = 0; i < planreg_selection_count(selection); ++i) {
    const planreg_candidate* candidate = planreg_selection_candidate(selection, i);
    printf("%s: %.0f ns, %s\n", candidate->kernel, candidate->time_ns,
           planreg_source_name(candidate->source));
  }
  if (status) {
    fprintf(stderr, "%s: %s\n", planreg_status_name(status),
            error ? planreg_error_message(error) : planreg_selection_reason(selection));
  }

  planreg_selection_destroy(selection);
  planreg_problem_destroy(problem);
  planreg_selector_destroy(selector);
  planreg_registry_destroy(registry);
  planreg_error_destroy(error);
  return status ? 1 : 0;
}
