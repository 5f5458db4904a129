#include "tests/lib/c/fixtures.h"

#include "planreg/planreg_writer.h"
#include "tests/lib/c/check.h"
#include "tests/lib/c/product_registry.h"

static const char kCardA[] = "Card A";

static planreg_writer* NewWriterFor(const char* name, uint64_t compute_units) {
  planreg_writer* writer;
  CHECK_OK(planreg_writer_create(&writer, &last_error));
  planreg_device device = PLANREG_DEVICE_INIT;
  device.name = name;
  device.vendor = "Vendor";
  device.driver = "1.0";
  device.compute_units = compute_units;
  device.max_threads = 256;
  device.max_local_bytes = 1 << 15;
  device.max_buffer_bytes = UINT64_C(1) << 33;
  device.launch_ns = 100;
  device.compute_capability = 90;
  CHECK_OK(planreg_writer_add_device(writer, &device, &last_error));
  return writer;
}

static void AddTime(planreg_writer* writer, const char* device, const char* kernel,
                    const planreg_problem* problem, double time_ns) {
  planreg_timing timing = PLANREG_TIMING_INIT;
  timing.time_ns = time_ns;
  timing.spread = 0.01;
  CHECK_OK(planreg_writer_add_timing(writer, device, kernel, problem, &timing, &last_error));
}

static void AddMatmulKernel(planreg_writer* writer, const char* device, planreg_kernel kernel,
                            double tile, double launch_ns, double products_per_ns) {
  const planreg_parameter parameters[] = {{"tile_n", tile}, {"tile_m", tile}};
  kernel.parameters = parameters;
  kernel.parameter_count = 2;
  CHECK_OK(planreg_writer_add_kernel(writer, device, &kernel, &last_error));
  planreg_problem* problem = NewProblem(NULL);
  const int64_t sizes[] = {60, 256, 1024};
  for (int i = 0; i < 27; ++i) {
    if (kernel.req_count > 0 && sizes[i / 9] % 64 != 0) continue;
    SetMatmul(problem, sizes[i % 3], sizes[i / 3 % 3], sizes[i / 9]);
    const double products = planreg_problem_operation_count(problem) / 2;
    AddTime(writer, device, kernel.name, problem, launch_ns + products / products_per_ns);
  }
  planreg_problem_destroy(problem);
}

static planreg_kernel Named(const char* name) {
  planreg_kernel kernel = PLANREG_KERNEL_INIT;
  kernel.name = name;
  return kernel;
}

static void AddMatmulKernels(planreg_writer* writer) {
  AddMatmulKernel(writer, kCardA, Named("small"), 16, 1000, 100);
  AddMatmulKernel(writer, kCardA, Named("large"), 64, 20000, 1000);
  AddMatmulKernel(writer, kCardA, Named("slow"), 8, 200000, 100);
  AddMatmulKernel(writer, kCardA, Named("broken"), 4, 1, 1e12);
  planreg_kernel split = Named("split");
  const char* const reqs[] = {"k % 64 == 0"};
  split.reqs = reqs;
  split.req_count = 1;
  split.workspace_bytes = "4 * m * n";
  split.deterministic = false;
  split.payload = "a\0\xff";
  split.payload_size = 3;
  AddMatmulKernel(writer, kCardA, split, 32, 500, 2000);

  planreg_problem* problem = NewProblem("matmul 64x64:64x64");
  CHECK_OK(planreg_writer_add_failure(writer, kCardA, "broken", problem,
                                      PLANREG_FAILURE_WRONG_RESULT, "off by one", &last_error));
  const planreg_range seven = {"n", 7, 7};
  CHECK_OK(planreg_writer_set_pin(writer, kCardA, "large", problem, &seven, 1, &last_error));
  planreg_problem_destroy(problem);
}

static void AddOtherOperations(planreg_writer* writer) {
  const planreg_kernel direct = Named("direct");
  const planreg_kernel rowwise = Named("rowwise");
  CHECK_OK(planreg_writer_add_kernel(writer, kCardA, &direct, &last_error));
  CHECK_OK(planreg_writer_add_kernel(writer, kCardA, &rowwise, &last_error));
  planreg_problem* problem = NewProblem(NULL);
  for (int64_t size = 4; size <= 256; size *= 2) {
    planreg_conv_shape shape = PLANREG_CONV_SHAPE_INIT;
    shape.in_channels = shape.out_channels = size;
    shape.height.input = shape.width.input = 14;
    CHECK_OK(planreg_problem_set_conv(problem, &shape, NULL, &last_error));
    AddTime(writer, kCardA, "direct", problem, 1000 + planreg_problem_operation_count(problem));
    const planreg_dimension dimensions[] = {{"rows", size}, {"cols", 2 * size}};
    CHECK_OK(planreg_problem_set_custom(problem, "softmax", dimensions, 2, NULL, &last_error));
    AddTime(writer, kCardA, "rowwise", problem, 1000 + planreg_problem_operation_count(problem));
  }
  planreg_problem_destroy(problem);
}

static void WriteShipped(void) {
  planreg_writer* writer = NewWriterFor(kCardA, 8);
  AddMatmulKernels(writer);
  AddOtherOperations(writer);
  planreg_writer* second = NewWriterFor("Card B", 64);
  AddMatmulKernel(second, "Card B", Named("other"), 16, 1000, 100);
  CHECK_OK(planreg_writer_merge(writer, second, &last_error));
  planreg_writer_destroy(second);
  planreg_fit_options options = PLANREG_FIT_OPTIONS_INIT;
  options.pruning = PLANREG_PRUNING_ON;
  options.with_residual = false;
  CHECK_OK(planreg_writer_fit(writer, &options, &last_error));
  CHECK_OK(planreg_writer_publish(writer, SHIPPED_REGISTRY, &last_error));
  planreg_writer_destroy(writer);
}

static void WriteLocal(void) {
  planreg_writer* writer = NewWriterFor(kCardA, 8);
  planreg_problem* problem = NewProblem("matmul 1024x1024:1024x1024");
  CHECK_OK(planreg_writer_set_pin(writer, kCardA, "small", problem, NULL, 0, &last_error));
  CHECK_OK(planreg_writer_publish(writer, LOCAL_REGISTRY, &last_error));
  planreg_problem_destroy(problem);
  planreg_writer_destroy(writer);
}

void WriteFixtures(void) {
  WriteShipped();
  WriteLocal();
  CHECK(WriteProductRegistry(PRODUCT_REGISTRY));
}
