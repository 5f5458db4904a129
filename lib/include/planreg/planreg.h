// The C interface for lookup (C11). It mirrors the C++ headers, and docs/reference/c-api.md has an
// example.
//
// Errors. A call that can fail returns a status. If `error` is not null, *error becomes null on
// success, and otherwise an object for planreg_error_destroy. A handle that a failed call would
// have made becomes null.
//
// Null. A missing argument is PLANREG_INVALID_ARGUMENT. Destroying null does nothing, and an
// accessor gives 0, "" or null for it. An optional text or struct may be null.
//
// Structs that start with `struct_size` are inputs: start from their _INIT macro, and then set
// fields. Structs that an accessor points to are outputs, owned by the handle. Later versions may
// add fields at the end of either kind, and programs that are already built go on working.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Statuses and texts

typedef int32_t planreg_status;
enum {
  PLANREG_OK = 0,
  PLANREG_INVALID_ARGUMENT = 1,  // Malformed input, or sizes that overflow.
  PLANREG_UNSUPPORTED = 2,       // Well-formed, but planreg cannot do it.
  PLANREG_LIMIT_EXCEEDED = 3,
  PLANREG_NOT_FOUND = 4,
  PLANREG_IO_ERROR = 5,
  PLANREG_NOT_A_REGISTRY = 6,
  PLANREG_DAMAGED = 7,
  PLANREG_NEWER_FORMAT = 8,
  PLANREG_UNKNOWN_DEVICE = 9,
  PLANREG_NOTHING_FITS = 10,
  PLANREG_DEVICE_ERROR = 11,
  PLANREG_BUSY = 12,
  PLANREG_INTERRUPTED = 13,
  PLANREG_OUT_OF_MEMORY = 14,
  PLANREG_STALE = 15,
};

// A short constant name, such as "nothing fits".
const char* planreg_status_name(planreg_status status);

typedef struct planreg_error planreg_error;
// Names the cause and the place. It lives as long as the error.
const char* planreg_error_message(const planreg_error* error);
void planreg_error_destroy(planreg_error* error);

// Releases what a call wrote to its `char** text`.
void planreg_text_destroy(char* text);

// Traits

typedef int32_t planreg_type;
enum {
  PLANREG_TYPE_NONE = 0,
  PLANREG_TYPE_F32 = 1,
  PLANREG_TYPE_F16 = 2,
  PLANREG_TYPE_BF16 = 3,
  PLANREG_TYPE_S8 = 4,
  PLANREG_TYPE_U8 = 5,
  PLANREG_TYPE_S32 = 6,
  PLANREG_TYPE_F64 = 7,
  PLANREG_TYPE_F8_E5M2 = 8,
  PLANREG_TYPE_F8_E4M3 = 9,
  PLANREG_TYPE_S4 = 10,
  PLANREG_TYPE_U4 = 11,
  PLANREG_TYPE_F4_E2M1 = 12,
  PLANREG_TYPE_F4_E3M0 = 13,
};

typedef int32_t planreg_direction;
enum {
  PLANREG_DIRECTION_FORWARD = 0,
  PLANREG_DIRECTION_FORWARD_TRAINING = 1,
  PLANREG_DIRECTION_BACKWARD_DATA = 2,
  PLANREG_DIRECTION_BACKWARD_WEIGHTS = 3,
  PLANREG_DIRECTION_BACKWARD = 4,  // Data and weights together.
};

// The lowest precision that a kernel may compute in.
typedef int32_t planreg_math_mode;
enum {
  PLANREG_MATH_STRICT = 0,
  PLANREG_MATH_TF32 = 1,
  PLANREG_MATH_BF16 = 2,
  PLANREG_MATH_F16 = 3,
  PLANREG_MATH_ANY = 4,
};

// How an operand of the epilogue varies over the output.
typedef int32_t planreg_granularity;
enum {
  PLANREG_GRANULARITY_NONE = 0,
  PLANREG_GRANULARITY_COMMON = 1,
  PLANREG_GRANULARITY_PER_CHANNEL = 2,  // Or for each column of a matmul.
  PLANREG_GRANULARITY_PER_ROW = 3,
  PLANREG_GRANULARITY_PER_TENSOR = 4,  // One for each output element.
  PLANREG_GRANULARITY_PER_MATRIX = 5,  // A matmul's rows by columns, which all batches share.
};

// The order of a tensor's dimensions in memory; docs/reference/expressions.md gives the fields of
// the code.
typedef uint64_t planreg_layout;
#define PLANREG_LAYOUT_ANY UINT64_C(0)               // The registry chooses.
#define PLANREG_LAYOUT_PLAIN UINT64_C(0721)          // NCHW, OIHW, row-major.
#define PLANREG_LAYOUT_CHANNELS_LAST UINT64_C(0271)  // NHWC and its relatives.

// Takes letter tags ("acdb", "aBx16b"), named ones ("nhwc", "OIhw16i16o") and "any".
planreg_status planreg_layout_parse(const char* tag, planreg_layout* layout, planreg_error** error);
planreg_status planreg_layout_to_text(planreg_layout layout, char** text, planreg_error** error);

typedef int32_t planreg_post_op_kind;
enum {
  PLANREG_POST_OP_NONE = 0,
  PLANREG_POST_OP_SUM = 1,   // x + scale * (the output's earlier value - beta)
  PLANREG_POST_OP_RELU = 2,  // x > 0 ? x : alpha * x
  PLANREG_POST_OP_CLIP = 3,  // x limited to [alpha, beta]
  PLANREG_POST_OP_GELU_ERF = 4,
  PLANREG_POST_OP_GELU_TANH = 5,
  PLANREG_POST_OP_SWISH = 6,  // x / (1 + exp(-alpha * x))
  PLANREG_POST_OP_ADD = 7,
  PLANREG_POST_OP_MUL = 8,
};

typedef struct planreg_post_op {
  planreg_post_op_kind kind;
  planreg_type operand_type;        // For ADD and MUL.
  planreg_granularity granularity;  // For ADD and MUL.
  float alpha;
  float beta;
  float scale;  // Also multiplies the result of an activation, so it is 1 by default.
} planreg_post_op;

// A common one is `value`; a per-channel one is a tensor of the plan.
typedef struct planreg_scale {
  planreg_granularity granularity;
  float value;
} planreg_scale;

typedef struct planreg_zero_point {
  planreg_granularity granularity;
  int32_t value;
} planreg_zero_point;

enum { PLANREG_MAX_POST_OPS = 6, PLANREG_MAX_RANK = 6 };

// benchdnn's --flags for batch normalisation: G, C, H, R and A. Other operations ignore them.
typedef struct planreg_batch_norm_flags {
  bool given_statistics;
  bool scale;
  bool shift;
  bool relu;
  bool add_relu;
} planreg_batch_norm_flags;

// The defaults are forward, f32, strict, any layouts and no epilogue.
typedef struct planreg_traits {
  size_t struct_size;
  planreg_direction direction;
  planreg_type src_type;
  planreg_type wei_type;
  planreg_type dst_type;
  planreg_type bias_type;
  planreg_granularity bias_granularity;  // Only matmul has a choice.
  planreg_math_mode math_mode;
  bool deterministic;  // Only kernels that repeat bit for bit will do.
  planreg_layout src_layout;
  planreg_layout wei_layout;
  planreg_layout dst_layout;
  planreg_scale src_scale;
  planreg_scale wei_scale;
  planreg_scale dst_scale;
  planreg_zero_point src_zero_point;
  planreg_zero_point dst_zero_point;
  planreg_post_op post_ops[PLANREG_MAX_POST_OPS];  // The chain ends at the first NONE.
  planreg_batch_norm_flags batch_norm;
} planreg_traits;

// Problems

typedef struct planreg_conv_axis {
  int64_t input;
  int64_t filter;
  int64_t stride;
  int64_t padding;   // Leading. Trailing padding is whatever `output` implies.
  int64_t dilation;  // Zero-based: 0 is a dense filter.
  int64_t output;    // 0 deduces it, with equal padding on both sides.
} planreg_conv_axis;

typedef struct planreg_conv_shape {
  size_t struct_size;
  int64_t batch;
  int64_t in_channels;  // Both channel counts are summed over all groups.
  int64_t out_channels;
  int64_t groups;        // 0: no groups, and the weights have no group dimension.
  int32_t spatial_rank;  // 1 uses `width` alone, 2 (the default) adds `height`, 3 adds `depth`.
  planreg_conv_axis depth;
  planreg_conv_axis height;
  planreg_conv_axis width;
} planreg_conv_shape;

typedef struct planreg_inner_product_shape {
  size_t struct_size;
  int64_t batch;
  int64_t in_channels;
  int64_t out_channels;
  int32_t spatial_rank;
  int64_t depth;
  int64_t height;
  int64_t width;
} planreg_inner_product_shape;

// dst[..., m, n] = src[..., m, k] * wei[..., k, n]. A transposed operand is a layout ("ba").
typedef struct planreg_matmul_shape {
  size_t struct_size;
  int64_t m;
  int64_t n;
  int64_t k;
  int32_t batch_rank;  // How many entries of the two lists count. A size of 1 broadcasts.
  int64_t src_batch[PLANREG_MAX_RANK - 2];
  int64_t wei_batch[PLANREG_MAX_RANK - 2];
  // Element strides in logical order, for padded tensors. All zero: dense.
  int64_t src_strides[PLANREG_MAX_RANK];
  int64_t wei_strides[PLANREG_MAX_RANK];
  int64_t dst_strides[PLANREG_MAX_RANK];
} planreg_matmul_shape;

typedef struct planreg_batch_norm_shape {
  size_t struct_size;
  int64_t batch;
  int64_t channels;
  int32_t spatial_rank;  // 0 to 3; the default is 2.
  int64_t depth;
  int64_t height;
  int64_t width;
  float epsilon;  // The default is 1e-5.
} planreg_batch_norm_shape;

typedef struct planreg_dimension {
  const char* name;
  int64_t size;
} planreg_dimension;

// A key of an operation of the caller's own: a size, or a label that must match exactly.
typedef struct planreg_key {
  const char* name;
  int64_t size;       // Any value. It counts only if there is no label.
  const char* label;  // Null for a size. One that spells an integer is that size.
} planreg_key;

#define PLANREG_MAX_KEYS 32
// The operation's name, the keys' names and the labels together, counting one more for each.
#define PLANREG_MAX_KEY_TEXT 640

// Holds one problem at a time, and starts empty. Any number of threads may read it at once.
typedef struct planreg_problem planreg_problem;
planreg_status planreg_problem_create(planreg_problem** problem, planreg_error** error);
void planreg_problem_destroy(planreg_problem* problem);

// These replace the problem, and allocate nothing when they succeed. A failure leaves it empty.
// Null `traits` are the defaults.
planreg_status planreg_problem_set_conv(planreg_problem* problem, const planreg_conv_shape* shape,
                                        const planreg_traits* traits, planreg_error** error);
planreg_status planreg_problem_set_deconv(planreg_problem* problem, const planreg_conv_shape* shape,
                                          const planreg_traits* traits, planreg_error** error);
planreg_status planreg_problem_set_inner_product(planreg_problem* problem,
                                                 const planreg_inner_product_shape* shape,
                                                 const planreg_traits* traits,
                                                 planreg_error** error);
planreg_status planreg_problem_set_matmul(planreg_problem* problem,
                                          const planreg_matmul_shape* shape,
                                          const planreg_traits* traits, planreg_error** error);
// src and dst have one type, and all full-sized tensors have the layout of src.
planreg_status planreg_problem_set_batch_norm(planreg_problem* problem,
                                              const planreg_batch_norm_shape* shape,
                                              const planreg_traits* traits, planreg_error** error);
// An operation of the caller's own, with 1 to PLANREG_MAX_KEYS keys in any order. Names hold
// letters, digits and _, the operation's dots too, and their case does not matter. A label is
// printable ASCII without spaces, commas, quotes, backslashes or #.
planreg_status planreg_problem_set_keys(planreg_problem* problem, const char* operation,
                                        const planreg_key* keys, size_t key_count,
                                        const planreg_traits* traits, planreg_error** error);
// The same, with sizes alone.
planreg_status planreg_problem_set_custom(planreg_problem* problem, const char* operation,
                                          const planreg_dimension* dimensions,
                                          size_t dimension_count, const planreg_traits* traits,
                                          planreg_error** error);

// Replaces it with the problem in a text such as "conv --dir=FWD_I mb8ic64ih56oc64kh3ph1".
planreg_status planreg_problem_parse(planreg_problem* problem, const char* text,
                                     planreg_error** error);
planreg_status planreg_problem_to_text(const planreg_problem* problem, char** text,
                                       planreg_error** error);
// A size by benchdnn's name, given or deduced, such as "oh". Not for the hot path.
planreg_status planreg_problem_dimension(const planreg_problem* problem, const char* name,
                                         int64_t* size, planreg_error** error);
// The label of that key. Free it with planreg_text_destroy.
planreg_status planreg_problem_label(const planreg_problem* problem, const char* name, char** label,
                                     planreg_error** error);
// Two for each multiply-add. A custom operation's is unknown: it is 0, or the product of its sizes
// if its text has a descriptor such as "cols9rows4".
double planreg_problem_operation_count(const planreg_problem* problem);
// The size of all its tensors. 0 for a custom operation.
double planreg_problem_byte_count(const planreg_problem* problem);
// Whether a registry takes both for the same problem. False if either is empty.
bool planreg_problem_same_key(const planreg_problem* problem, const planreg_problem* other);

// Registries and selectors

// An input and an output. `name` identifies it; anything else may be null or 0.
typedef struct planreg_device {
  size_t struct_size;
  const char* name;
  const char* vendor;
  const char* driver;
  bool is_gpu;  // True by default.
  uint64_t compute_units;
  uint64_t max_threads;
  uint64_t max_local_bytes;
  uint64_t max_buffer_bytes;
  double launch_ns;             // What enqueueing one kernel costs the host.
  uint64_t compute_capability;  // NVIDIA's, times ten: 90 for Hopper.
} planreg_device;

// A registry file, checked and copied into memory. Any thread may use it.
typedef struct planreg_registry planreg_registry;
planreg_status planreg_registry_open(const char* path, planreg_registry** registry,
                                     planreg_error** error);
// Its selectors go on working.
void planreg_registry_destroy(planreg_registry* registry);
// Sorted by name. Like every accessor with an index, it gives null past the end.
const planreg_device* planreg_registry_device(const planreg_registry* registry, size_t index);
// The text that planreg_writer_set_note stored, or "". It lives as long as the registry.
const char* planreg_registry_note(const planreg_registry* registry, const char* device,
                                  const char* operation);

// What to do when the device's driver is not the one that the timings were taken with.
typedef int32_t planreg_stale_policy;
enum {
  PLANREG_STALE_KEEP = 0,         // Answer as usual.
  PLANREG_STALE_MODELS_ONLY = 1,  // Pass over measured results.
  PLANREG_STALE_REFUSE = 2,       // Fail with PLANREG_STALE.
};

typedef int32_t planreg_api;
enum { PLANREG_API_OPENCL = 0, PLANREG_API_CUDA = 1 };

enum { PLANREG_COMPILER_OPENCL_C = 1, PLANREG_COMPILER_CUDA_CPP = 2 };

typedef struct planreg_selector_options {
  size_t struct_size;
  // Null takes the registry's only device. Fields left null or 0 are taken from the registry.
  const planreg_device* device;
  planreg_stale_policy stale_policy;
  bool allow_nearest_device;  // If it has no entry, use the models of the most similar one.
  bool price_launches;        // True by default. Turn it off if launches are replayed.
  size_t cache_bytes;         // All the memory that remembering answers may take.
  size_t miss_log_capacity;   // How many distinct problems the miss log keeps.
  // If any are named, only these are prepared and answered for, which makes creation quicker.
  const char* const* operations;
  size_t operation_count;
  planreg_api api;  // How the caller launches. Families in CUDA C++ are offered only with CUDA.
  // Both by default. Without a compiler, only plans whose programs are all packed are offered.
  uint32_t compilers;
} planreg_selector_options;

// Ranks kernels for one device. Any number of threads may use it at once.
typedef struct planreg_selector planreg_selector;
// Earlier registries lie over later ones. Null `options` are the defaults.
planreg_status planreg_selector_create(planreg_registry* const* layers, size_t layer_count,
                                       const planreg_selector_options* options,
                                       planreg_selector** selector, planreg_error** error);
void planreg_selector_destroy(planreg_selector* selector);
// The entry that answers come from, and whether it only stands in for the device asked for.
const planreg_device* planreg_selector_device(const planreg_selector* selector);
bool planreg_selector_is_nearest_device(const planreg_selector* selector);
// Names the old and the new driver if they differ; otherwise "".
const char* planreg_selector_staleness(const planreg_selector* selector);
// The problems that were modelled or unanswered, with their counts, as a workload file.
planreg_status planreg_selector_miss_log(const planreg_selector* selector, char** text,
                                         planreg_error** error);

// Selecting

typedef struct planreg_parameter {
  const char* name;
  double value;
} planreg_parameter;

typedef int32_t planreg_value_type;
enum {
  PLANREG_VALUE_INTEGER = 0,
  PLANREG_VALUE_FLOAT = 1,
  PLANREG_VALUE_BOOLEAN = 2,
  PLANREG_VALUE_TEXT = 3,
};

// A parameter with the case of its name and its type. The type says which field holds the value.
typedef struct planreg_typed_parameter {
  const char* name;
  planreg_value_type type;
  int64_t integer;  // Also a boolean, as 0 or 1.
  double real;
  const char* text;
} planreg_typed_parameter;

// Both ends are included. `variable` is any variable of docs/reference/expressions.md, such as "mb"
// or "n".
typedef struct planreg_range {
  const char* variable;
  int64_t low;
  int64_t high;
} planreg_range;

// Rules out a kernel, or a whole family, for problems inside all the ranges.
typedef struct planreg_ban {
  const char* kernel;
  const planreg_range* ranges;
  size_t range_count;
} planreg_ban;

typedef int32_t planreg_scope;
enum {
  PLANREG_SCOPE_ACTIVE = 0,      // What pruning kept.
  PLANREG_SCOPE_TIMED = 1,       // Also what it set aside.
  PLANREG_SCOPE_ENUMERATED = 2,  // Also kernels that were never checked or timed.
};

typedef struct planreg_query {
  size_t struct_size;
  uint64_t max_workspace_bytes;  // No limit by default.
  bool deterministic;
  bool constant_weights;  // Weights are reordered once, so that is not priced.
  bool model_only;        // Passes over pins and measured results.
  planreg_scope scope;
  const planreg_ban* bans;
  size_t ban_count;
  const char* kernel;                   // This kernel comes first.
  const planreg_parameter* parameters;  // Only kernels with these values are ranked.
  size_t parameter_count;
  // More of those. Names match in any case. A text also matches the number or boolean it spells.
  const planreg_typed_parameter* typed_parameters;
  size_t typed_parameter_count;
  bool refuse_extrapolated;  // Leaves out the candidates that would be EXTRAPOLATED.
} planreg_query;

typedef int32_t planreg_source;
enum {
  PLANREG_SOURCE_PINNED = 0,  // By the registry, or by the query's `kernel`.
  PLANREG_SOURCE_MEASURED = 1,
  PLANREG_SOURCE_MODELLED = 2,
  PLANREG_SOURCE_EXTRAPOLATED = 3,  // Modelled, outside the sizes that the model was fitted on.
};

const char* planreg_source_name(planreg_source source);

// A copy is valid as long as the selector.
typedef struct planreg_candidate {
  const char* kernel;
  double time_ns;  // Device time of the whole plan; infinite for a kernel with no timings.
  uint64_t workspace_bytes;
  planreg_source source;
  uint32_t handle;  // For planreg_resolve.
} planreg_candidate;

// Bits for the overrides that could not apply. The ranking goes on without them.
enum {
  PLANREG_IGNORED_KERNEL = 1,
  PLANREG_IGNORED_PARAMETERS = 2,
  PLANREG_IGNORED_PIN = 4,
  PLANREG_IGNORED_BAN = 8,  // It names no kernel or family, or one of its ranges no variable.
};

// Holds the latest answer, of up to `capacity` candidates. Give each thread its own.
typedef struct planreg_selection planreg_selection;
planreg_status planreg_selection_create(size_t capacity, planreg_selection** selection,
                                        planreg_error** error);
void planreg_selection_destroy(planreg_selection* selection);

// Fills `selection`, best first. A null `query` is the default one. It takes no lock, and allocates
// only when a query has more bans, ranges or parameters than 16 and than any before it.
// So that failing costs nothing either, the message is planreg_selection_reason.
planreg_status planreg_select(const planreg_selector* selector, const planreg_problem* problem,
                              const planreg_query* query, planreg_selection* selection);
// Fills `selection` with the kernels that are worth timing on the problem, most promising first,
// and with none if the model is sure. `expected_loss`, which may be null, gets the share of speed
// that the first pick is expected to lose to the best kernel. It allocates.
planreg_status planreg_advise(const planreg_selector* selector, const planreg_problem* problem,
                              const planreg_query* query, planreg_selection* selection,
                              double* expected_loss);

size_t planreg_selection_count(const planreg_selection* selection);
const planreg_candidate* planreg_selection_candidate(const planreg_selection* selection,
                                                     size_t index);
uint32_t planreg_selection_ignored(const planreg_selection* selection);
// Why the latest call failed, in brief; otherwise "".
const char* planreg_selection_reason(const planreg_selection* selection);

// These two take a candidate that was selected for this problem, and allocate nothing. What they
// give lives as long as the selector. The first fills `parameter`, or returns false past the end.
bool planreg_candidate_parameter(const planreg_selector* selector, const planreg_problem* problem,
                                 const planreg_candidate* candidate, size_t index,
                                 planreg_typed_parameter* parameter);
// As planreg_plan_payload.
const void* planreg_candidate_payload(const planreg_selector* selector,
                                      const planreg_problem* problem,
                                      const planreg_candidate* candidate, size_t* size);

// Plans

typedef int32_t planreg_buffer_role;
enum {
  PLANREG_BUFFER_INPUT = 0,
  PLANREG_BUFFER_OUTPUT = 1,
  PLANREG_BUFFER_INPUT_OUTPUT = 2,
  PLANREG_BUFFER_SCRATCH = 3,   // A part of the workspace; it holds nothing between runs.
  PLANREG_BUFFER_CONSTANT = 4,  // Written by the steps marked `once`, and kept between runs.
};

typedef struct planreg_buffer {
  const char* name;  // The caller's tensors have benchdnn's names: "src", "wei", "diff_dst".
  planreg_buffer_role role;
  uint64_t bytes;
  uint64_t workspace_offset;  // For SCRATCH; a multiple of 1,024.
  // For the caller's tensors. Where the problem said ANY, `layout` is the plan's choice.
  planreg_type type;
  int32_t rank;
  planreg_layout layout;
  int64_t dims[PLANREG_MAX_RANK];
} planreg_buffer;

typedef int32_t planreg_argument_kind;
enum {
  PLANREG_ARGUMENT_BUFFER = 0,
  PLANREG_ARGUMENT_INT = 1,
  PLANREG_ARGUMENT_UINT = 2,
  PLANREG_ARGUMENT_LONG = 3,
  PLANREG_ARGUMENT_FLOAT = 4,
  PLANREG_ARGUMENT_TENSOR_MAP = 5,  // The next of the step's tensor maps, over `buffer`.
};

typedef struct planreg_argument {
  planreg_argument_kind kind;
  int32_t buffer;  // An index for planreg_plan_buffer; -1 is a null pointer.
  double value;    // Exact for the integer kinds.
} planreg_argument;

// As planreg::TensorMap in plan.h.
typedef struct planreg_tensor_map {
  int32_t rank;
  bool is_im2col;
  bool rounds_to_tf32;
  int32_t element_bytes;
  int32_t swizzle_bytes;
  int32_t l2_promotion_bytes;
  uint64_t sizes[5];
  uint64_t strides_bytes[4];
  uint32_t box[5];
  uint32_t element_strides[5];
  int32_t lower_corner[3];
  int32_t upper_corner[3];
  uint64_t span_bytes;
} planreg_tensor_map;

typedef struct planreg_step {
  const char* kernel;  // The entry point; "" for a step that fills `zeroed_buffer` with zeros.
  int32_t zeroed_buffer;
  bool once;             // Needed only when the weights have changed.
  const char** sources;  // As clCreateProgramWithSource takes them.
  size_t source_count;
  const char* build_options;  // For clBuildProgram.
  size_t global[3];
  size_t local[3];
  const planreg_argument* arguments;
  size_t argument_count;
  const void* binary;  // From a packed registry, the compiled program. Otherwise null.
  size_t binary_size;
  // With PLANREG_API_CUDA the sources are CUDA C++, and the fields below apply.
  planreg_api api;
  bool is_dependent;    // Whether to use programmatic dependent launch.
  size_t shared_bytes;  // Dynamic shared memory.
  size_t cluster[3];    // In work-groups.
  const planreg_tensor_map* tensor_maps;
  size_t tensor_map_count;
} planreg_step;

// How to run one kernel on one problem. It starts empty. What its accessors give is valid until it
// is filled again or destroyed, and as long as the selector.
typedef struct planreg_plan planreg_plan;
planreg_status planreg_plan_create(planreg_plan** plan, planreg_error** error);
void planreg_plan_destroy(planreg_plan* plan);

// Fills `plan` for a candidate that was selected for this problem, reusing the plan's memory.
// A failure leaves it empty.
planreg_status planreg_resolve(const planreg_selector* selector, const planreg_problem* problem,
                               const planreg_candidate* candidate, planreg_plan* plan,
                               planreg_error** error);

const char* planreg_plan_kernel(const planreg_plan* plan);
const char* planreg_plan_family(const planreg_plan* plan);
uint64_t planreg_plan_workspace_bytes(const planreg_plan* plan);
// The bytes stored with a kernel of another API, in no particular alignment. Such a plan has no
// steps. `size` may be null.
const void* planreg_plan_payload(const planreg_plan* plan, size_t* size);
const planreg_parameter* planreg_plan_parameter(const planreg_plan* plan, size_t index);
// The caller's tensors come first.
const planreg_buffer* planreg_plan_buffer(const planreg_plan* plan, size_t index);
// To be run in order.
const planreg_step* planreg_plan_step(const planreg_plan* plan, size_t index);

// Explaining

typedef struct planreg_kernel_explanation {
  const char* kernel;
  const char* family;
  const char* state;  // "active", "inactive", "untimed" or "rejected".
  const planreg_parameter* parameters;
  size_t parameter_count;
  const char* obstacle;  // The req that failed or the limit that rules it out; "" if it fits.
  // The rest is filled in if it fits.
  const planreg_parameter* terms_ns;  // The parts of modelled_ns.
  size_t term_count;
  double modelled_ns;
  double measured_ns;              // 0 if it was not timed on this problem.
  const planreg_parameter* facts;  // Padded sizes, grid, thread and wave utilisation.
  size_t fact_count;
  // All its parameters as they were given, whether it fits or not.
  const planreg_typed_parameter* typed_parameters;
  size_t typed_parameter_count;
} planreg_kernel_explanation;

// For each kernel, why it does not fit or what it costs. It does not depend on the selector.
typedef struct planreg_explanation planreg_explanation;
// Meant for people, and not fast. It succeeds when nothing fits, too.
planreg_status planreg_explain(const planreg_selector* selector, const planreg_problem* problem,
                               const planreg_query* query, planreg_explanation** explanation,
                               planreg_error** error);
void planreg_explanation_destroy(planreg_explanation* explanation);
// The pick, the others that fit by time, and then the rest.
const planreg_kernel_explanation* planreg_explanation_kernel(const planreg_explanation* explanation,
                                                             size_t index);
// What became of each override, and the device's state.
const char* planreg_explanation_note(const planreg_explanation* explanation, size_t index);
// Why nothing fits; "" if something does.
const char* planreg_explanation_reason(const planreg_explanation* explanation);

// Defaults

// clang-format off
#define PLANREG_POST_OP_INIT {0, 0, 0, 0, 0, 1}
#define PLANREG_TRAITS_INIT                                                                  \
  {sizeof(planreg_traits), PLANREG_DIRECTION_FORWARD, PLANREG_TYPE_F32, PLANREG_TYPE_F32,    \
   PLANREG_TYPE_F32, PLANREG_TYPE_NONE, PLANREG_GRANULARITY_PER_CHANNEL, PLANREG_MATH_STRICT, \
   false, 0, 0, 0, {0, 0}, {0, 0}, {0, 0}, {0, 0}, {0, 0},                                   \
   {PLANREG_POST_OP_INIT, PLANREG_POST_OP_INIT, PLANREG_POST_OP_INIT,                        \
    PLANREG_POST_OP_INIT, PLANREG_POST_OP_INIT, PLANREG_POST_OP_INIT},                       \
   {false, false, false, false, false}}
#define PLANREG_CONV_AXIS_INIT {1, 1, 1, 0, 0, 0}
#define PLANREG_CONV_SHAPE_INIT                \
  {sizeof(planreg_conv_shape), 1, 1, 1, 0, 2, \
   PLANREG_CONV_AXIS_INIT, PLANREG_CONV_AXIS_INIT, PLANREG_CONV_AXIS_INIT}
#define PLANREG_INNER_PRODUCT_SHAPE_INIT {sizeof(planreg_inner_product_shape), 1, 1, 1, 0, 1, 1, 1}
#define PLANREG_MATMUL_SHAPE_INIT \
  {sizeof(planreg_matmul_shape), 1, 1, 1, 0, {1, 1, 1, 1}, {1, 1, 1, 1}, {0}, {0}, {0}}
#define PLANREG_BATCH_NORM_SHAPE_INIT {sizeof(planreg_batch_norm_shape), 1, 1, 2, 1, 1, 1, 1e-5F}
#define PLANREG_DEVICE_INIT {sizeof(planreg_device), NULL, NULL, NULL, true, 0, 0, 0, 0, 0, 0}
#define PLANREG_SELECTOR_OPTIONS_INIT \
  {sizeof(planreg_selector_options), NULL, PLANREG_STALE_KEEP, false, true, 8 << 20, 0, NULL, 0, \
   PLANREG_API_OPENCL, PLANREG_COMPILER_OPENCL_C | PLANREG_COMPILER_CUDA_CPP}
#define PLANREG_QUERY_INIT                                                        \
  {sizeof(planreg_query), UINT64_MAX, false, false, false, PLANREG_SCOPE_ACTIVE, \
   NULL, 0, NULL, NULL, 0, NULL, 0, false}
// clang-format on

#ifdef __cplusplus
}
#endif
