// The C interface for writing registries. The conventions are those of planreg.h.
#pragma once

#include "planreg/planreg.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct planreg_named_expression {
  const char* name;
  const char* expression;
} planreg_named_expression;

// A kernel of any API, which the engine launches itself. The writer copies all of it.
typedef struct planreg_kernel {
  size_t struct_size;
  const char* name;
  // With tile_m, tile_n or tile_k it gets the tiled cost model, which also reads split_k, threads,
  // regs and local_bytes. For your own operation, the tiling is found in the timings.
  const planreg_parameter* parameters;
  size_t parameter_count;
  const void* payload;  // Any bytes. A plan hands them back.
  size_t payload_size;
  const char* const* reqs;  // Expressions over the problem and the parameters.
  size_t req_count;
  bool deterministic;  // True by default.
  // It fits only problems with traits that it was timed on, unless this leaves that to `reqs`.
  bool any_traits;
  const char* workspace_bytes;  // An expression; null for none.
  // A formula in place of a fitted model: the time is the sum of the terms, which may use the
  // values. Parameters count as floats in both.
  const planreg_named_expression* cost_values;
  size_t cost_value_count;
  const planreg_named_expression* cost_terms_ns;
  size_t cost_term_count;
  // If given, the kernel is offered for such problems at once. With a formula it needs no timings.
  const planreg_problem* like;
  // More parameters, which planreg_candidate_parameter gives back as they are here. Numbers and
  // booleans also count as `parameters`, under lower-case names.
  const planreg_typed_parameter* typed_parameters;
  size_t typed_parameter_count;
} planreg_kernel;

typedef struct planreg_timing {
  size_t struct_size;
  // Whether the problem's timings also answer queries for it directly; true by default. Say no
  // where only a few arbitrary kernels were timed on it.
  bool is_exact;
  double time_ns;
  double spread;     // (slowest - fastest) / fastest over the runs behind time_ns, if known.
  int64_t programs;  // The work-groups that were launched, if known. It improves the model.
} planreg_timing;

// All but CUT_SHORT reject the kernel, so that it is never offered.
typedef int32_t planreg_failure_kind;
enum {
  PLANREG_FAILURE_COMPILE_ERROR = 0,
  PLANREG_FAILURE_LAUNCH_ERROR = 1,
  PLANREG_FAILURE_WRONG_RESULT = 2,
  PLANREG_FAILURE_OUT_OF_BOUNDS = 3,
  PLANREG_FAILURE_CRASH = 4,
  PLANREG_FAILURE_HANG = 5,
  PLANREG_FAILURE_CUT_SHORT = 6,  // So slow that it was not worth timing.
};

typedef int32_t planreg_pruning;
enum {
  PLANREG_PRUNING_AS_BEFORE = 0,
  PLANREG_PRUNING_OFF = 1,
  PLANREG_PRUNING_ON = 2,  // Keeps the fewest kernels that lose under 0.5%, and no coverage.
  // Keeps the fewest that lose under 1% on held-out problems, or every winner if problems are few.
  PLANREG_PRUNING_FEWEST = 3,
};

typedef struct planreg_fit_options {
  size_t struct_size;
  planreg_pruning pruning;
  bool with_residual;  // True by default. Without it, a fit is quicker and picks a little worse.
  bool everything;     // Also refit what has not changed.
  size_t max_kernels;  // In a bucket; 0 for any number. Any other implies FEWEST.
} planreg_fit_options;

// clang-format off
#define PLANREG_KERNEL_INIT \
  {sizeof(planreg_kernel), NULL, NULL, 0, NULL, 0, NULL, 0, true, false, NULL, \
   NULL, 0, NULL, 0, NULL, NULL, 0}
#define PLANREG_TIMING_INIT {sizeof(planreg_timing), true, 0, 0, 0}
#define PLANREG_FIT_OPTIONS_INIT \
  {sizeof(planreg_fit_options), PLANREG_PRUNING_AS_BEFORE, true, false, 0}
// clang-format on

// Collects kernels and timings in memory, fits models and publishes a registry. One thread may use
// it at a time. A call that fails changes nothing, except that a writer which ran out of memory
// refuses every later call.
typedef struct planreg_writer planreg_writer;
planreg_status planreg_writer_create(planreg_writer** writer, planreg_error** error);
// Starts from everything that a registry holds.
planreg_status planreg_writer_open(const char* path, planreg_writer** writer,
                                   planreg_error** error);
// Waits for other writers of the file, and starts from what it then holds: nothing, if it is
// missing or empty. Others, in this process too, wait until this one publishes or is destroyed.
planreg_status planreg_writer_edit(const char* path, planreg_writer** writer,
                                   planreg_error** error);
void planreg_writer_destroy(planreg_writer* writer);

// The other calls refer to a device by name. Adding it again fills in facts that were unknown, and
// fails if the driver or the number of compute units differs.
planreg_status planreg_writer_add_device(planreg_writer* writer, const planreg_device* device,
                                         planreg_error** error);
// Declares a kernel. Its expressions are checked against `like`, or else with its first timing.
planreg_status planreg_writer_add_kernel(planreg_writer* writer, const char* device,
                                         const planreg_kernel* kernel, planreg_error** error);
// The time must be positive and finite. Of two timings of one pair, the lower is kept.
planreg_status planreg_writer_add_timing(planreg_writer* writer, const char* device,
                                         const char* kernel, const planreg_problem* problem,
                                         const planreg_timing* timing, planreg_error** error);
// `message` may be null.
planreg_status planreg_writer_add_failure(planreg_writer* writer, const char* device,
                                          const char* kernel, const planreg_problem* problem,
                                          planreg_failure_kind failure, const char* message,
                                          planreg_error** error);
// The kernel did not compile or ran out of resources on this problem. It is not offered on problems
// like this one, and still is on those like the ones that it was timed on. `message` may be null.
planreg_status planreg_writer_add_local_failure(planreg_writer* writer, const char* device,
                                                const char* kernel, const planreg_problem* problem,
                                                const char* message, planreg_error** error);
// Makes a kernel the first pick for the problem or, given ranges, for every problem with its traits
// inside them. A kernel of "" removes the pin.
planreg_status planreg_writer_set_pin(planreg_writer* writer, const char* device,
                                      const char* kernel, const planreg_problem* problem,
                                      const planreg_range* ranges, size_t range_count,
                                      planreg_error** error);
// Stores up to 1 MiB of the caller's own text, for planreg_registry_note. "" removes it.
planreg_status planreg_writer_set_note(planreg_writer* writer, const char* device,
                                       const char* operation, const char* text,
                                       planreg_error** error);
// Forgets an operation's kernels, timings, pins and note, whatever its keys, labels and types.
planreg_status planreg_writer_remove_operation(planreg_writer* writer, const char* device,
                                               const char* operation, planreg_error** error);
// Takes in all that `other` holds. Fails where the two disagree on a driver, a kernel or a pin.
planreg_status planreg_writer_merge(planreg_writer* writer, const planreg_writer* other,
                                    planreg_error** error);
// The same, but with `replace` the newer timings, failures, kernels, pins and notes win.
// `lower_kept` may be null. It gets the number of newer timings that have no effect, since an older
// time is lower or the kernel failed there.
planreg_status planreg_writer_update(planreg_writer* writer, const planreg_writer* newer,
                                     bool replace, size_t* lower_kept, planreg_error** error);
// Fits models where timings have changed. Null `options` are the defaults.
planreg_status planreg_writer_fit(planreg_writer* writer, const planreg_fit_options* options,
                                  planreg_error** error);
// Fits what still needs it, and gives what publishing would write, with no file.
planreg_status planreg_writer_to_registry(planreg_writer* writer, planreg_registry** registry,
                                          planreg_error** error);
// Fits what still needs it, and replaces the file in one step. If this writer started from that
// file, what others have published there since is kept too, or the result is PLANREG_BUSY.
planreg_status planreg_writer_publish(planreg_writer* writer, const char* path,
                                      planreg_error** error);

#ifdef __cplusplus
}
#endif
