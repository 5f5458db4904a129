// What happens to a finished sum: scales, bias, post-ops, zero point, rounding and the store.
//
// A kernel ends its parameters with EPILOGUE_PARAMETERS, to match "@epilogue_args", makes
//   const Epilogue epilogue = EPILOGUE;
// and hands each output element to Finish or Finish4. It subtracts epilogue.a_zero_point from
// each element of A that is not padding.

#define NONE 0
#define COMMON 1
#define PER_CHANNEL 2
#define PER_ROW 3
#define PER_TENSOR 4
#define PER_MATRIX 5

#define POST_SUM 1
#define POST_RELU 2
#define POST_CLIP 3
#define POST_GELU_ERF 4
#define POST_GELU_TANH 5
#define POST_SWISH 6
#define POST_ADD 7
#define POST_MUL 8

// Applies a macro to the index of each post-op in the chain.
#define EACH_POST_OP_0(f)
#define EACH_POST_OP_1(f) f(0)
#define EACH_POST_OP_2(f) EACH_POST_OP_1(f) f(1)
#define EACH_POST_OP_3(f) EACH_POST_OP_2(f) f(2)
#define EACH_POST_OP_4(f) EACH_POST_OP_3(f) f(3)
#define EACH_POST_OP_5(f) EACH_POST_OP_4(f) f(4)
#define EACH_POST_OP_6(f) EACH_POST_OP_5(f) f(5)
#define EACH_POST_OP_OF(count, f) EACH_POST_OP_##count(f)
#define EACH_POST_OP_UP_TO(count, f) EACH_POST_OP_OF(count, f)
#define EACH_POST_OP(f) EACH_POST_OP_UP_TO(POST_OPS, f)

typedef struct {
  global const void* operand;
  float alpha;
  float beta;
  float scale;
} PostOp;

#define POST_OP_MEMBER(i) PostOp post##i;
typedef struct {
  global const void* bias;
  int columns;  // Of a per-matrix operand.
  global const float* wei_scales;
  global const float* dst_scales;
  global const int* dst_zero_points;
  float input_scale;
  float dst_scale;
  int a_zero_point;
  int dst_zero_point;
  EACH_POST_OP(POST_OP_MEMBER)
} Epilogue;

#ifdef HAS_MATRIX_OPERAND
#define MATRIX_PARAMETER , int matrix_columns
#define MATRIX_VALUE matrix_columns
#else
#define MATRIX_PARAMETER
#define MATRIX_VALUE 0
#endif

#if QUANTIZED
#define QUANTIZATION_PARAMETERS                                                                \
  , global const float *wei_scales, global const float *dst_scales,                            \
      global const int *dst_zero_points, float input_scale, float dst_scale, int a_zero_point, \
      int dst_zero_point
#define QUANTIZATION_VALUES \
  wei_scales, dst_scales, dst_zero_points, input_scale, dst_scale, a_zero_point, dst_zero_point
#else
#define QUANTIZATION_PARAMETERS
#define QUANTIZATION_VALUES 0, 0, 0, 1.0f, 1.0f, 0, 0
#endif

#define POST_OP_PARAMETERS(i) \
  , global const void *operand##i, float alpha##i, float beta##i, float scale##i
#define POST_OP_VALUES(i) \
  , { operand##i, alpha##i, beta##i, scale##i }
#define EPILOGUE_PARAMETERS \
  global const void* bias MATRIX_PARAMETER QUANTIZATION_PARAMETERS EACH_POST_OP(POST_OP_PARAMETERS)
#define EPILOGUE \
  { bias, MATRIX_VALUE, QUANTIZATION_VALUES EACH_POST_OP(POST_OP_VALUES) }

// Where an output element is.
typedef struct {
  Offset at;    // In the output, and in any per-tensor operand.
  int channel;  // Over all groups; the column of a matmul.
  int row;      // Of a matmul; other operations pass 0.
} Place;

// The operand's values at `lanes` (1 or 4) adjacent channels.
INLINE float4 LoadOperand(int lanes, int type, int granularity, global const void* data, int columns,
                          Place place) {
  if (granularity == COMMON) return LoadFloat(type, data, 0);
  if (granularity == PER_ROW) return LoadFloat(type, data, place.row);
  const Offset at = granularity == PER_CHANNEL ? place.channel : granularity == PER_MATRIX ? (Offset)place.row * columns + place.channel : place.at;
  return lanes == 4 ? LoadFloat4(type, data, at) : (float4)LoadFloat(type, data, at);
}

INLINE float4 ApplyPostOp(int lanes, int kind, int type, int granularity, PostOp op, float4 x,
                          global const void* output, int columns, Place place) {
  if (kind == POST_SUM) {
    return x + op.scale * (LoadOperand(lanes, C_TYPE, PER_TENSOR, output, columns, place) - op.beta);
  }
  if (kind == POST_ADD) return x + LoadOperand(lanes, type, granularity, op.operand, columns, place);
  if (kind == POST_MUL) return x * LoadOperand(lanes, type, granularity, op.operand, columns, place);
  if (kind == POST_RELU) x = x > 0.0f ? x : op.alpha * x;
  if (kind == POST_CLIP) x = fmin(fmax(x, op.alpha), op.beta);
  if (kind == POST_GELU_ERF) x = 0.5f * x * (1.0f + erf(x * M_SQRT1_2_F));
  if (kind == POST_GELU_TANH) {
    x = 0.5f * x * (1.0f + tanh(0.7978845608f * x * (1.0f + 0.044715f * x * x)));
  }
  if (kind == POST_SWISH) x = x / (1.0f + exp(-op.alpha * x));
  return op.scale * x;
}

INLINE float4 ApplyEpilogue(int lanes, Epilogue epilogue, float4 x, global const void* output,
                            Place place) {
  const int columns = epilogue.columns;
  if (QUANTIZED) x *= epilogue.input_scale;
  if (WEI_SCALE_GRANULARITY == PER_CHANNEL) {
    x *= LoadOperand(lanes, TYPE_F32, PER_CHANNEL, epilogue.wei_scales, columns, place);
  }
  if (ADDED_BIAS_TYPE != TYPE_NONE) {
    x += LoadOperand(lanes, ADDED_BIAS_TYPE, BIAS_GRANULARITY, epilogue.bias, columns, place);
  }
#define APPLY_POST_OP(i)                                                                          \
  x = ApplyPostOp(lanes, POST##i##_KIND, POST##i##_TYPE, POST##i##_GRANULARITY, epilogue.post##i, \
                  x, output, columns, place);
  EACH_POST_OP(APPLY_POST_OP)
  if (DST_SCALE_GRANULARITY == PER_CHANNEL) {
    x /= LoadOperand(lanes, TYPE_F32, PER_CHANNEL, epilogue.dst_scales, columns, place);
  }
  if (QUANTIZED) x = x / epilogue.dst_scale + (float)epilogue.dst_zero_point;
  if (DST_ZERO_POINT_GRANULARITY == PER_CHANNEL) {
    x += LoadOperand(lanes, TYPE_S32, PER_CHANNEL, epilogue.dst_zero_points, columns, place);
  }
  return x;
}

// With nothing to apply, an integer sum is stored as it is: float would round it past 2^24.
#define EXACT_INTEGER_OUTPUT \
  (INTEGER_SUMS && C_TYPE == TYPE_S32 && !QUANTIZED && !ADDED_BIAS_TYPE && !POST_OPS)

INLINE void Finish(Epilogue epilogue, Sum sum, global void* output, Place place) {
#if EXACT_INTEGER_OUTPUT
  ((global int*)output)[place.at] = sum;
#else
  StoreFloat(C_TYPE, output, place.at, ApplyEpilogue(1, epilogue, (float)sum, output, place).x);
#endif
}

// Four adjacent channels. place.at and place.channel must be multiples of 4.
INLINE void Finish4(Epilogue epilogue, Sum4 sums, global void* output, Place place) {
#if EXACT_INTEGER_OUTPUT
  *(global int4*)((global int*)output + place.at) = sums;
#else
  StoreFloat4(C_TYPE, output, place.at,
              ApplyEpilogue(4, epilogue, convert_float4(sums), output, place));
#endif
}
