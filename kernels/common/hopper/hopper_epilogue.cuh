// What happens to a finished sum: scales, bias, post-ops, zero point and rounding. It takes the
// macros and arguments of epilogue.cl ("@epilogue_defines", "@epilogue_args"), and means the same.
// The codes are repeated because users' manifests name that file, which must stay whole.
// A channel is a column of C, unless CHANNELS_ARE_ROWS.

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
#define EACH_POST_OP(f) JOIN(EACH_POST_OP_, POST_OPS)(f)

struct PostOp {
  const void* operand;
  float alpha, beta, scale;
};

#define POST_OP_MEMBER(i) PostOp post##i;
struct Epilogue {
  const void* bias;
  const float* wei_scales;
  const float* dst_scales;
  const int* dst_zero_points;
  float input_scale, dst_scale;
  int a_zero_point, dst_zero_point;
  EACH_POST_OP(POST_OP_MEMBER)
};

// The kernel knows the number of columns in any case.
#ifdef HAS_MATRIX_OPERAND
#define MATRIX_PARAMETER , int /*columns*/
#else
#define MATRIX_PARAMETER
#endif

#if QUANTIZED
#define QUANTIZATION_PARAMETERS                                                   \
  , const float *wei_scales, const float *dst_scales, const int *dst_zero_points, \
      float input_scale, float dst_scale, int a_zero_point, int dst_zero_point
#define QUANTIZATION_VALUES \
  wei_scales, dst_scales, dst_zero_points, input_scale, dst_scale, a_zero_point, dst_zero_point
#else
#define QUANTIZATION_PARAMETERS
#define QUANTIZATION_VALUES nullptr, nullptr, nullptr, 1.0f, 1.0f, 0, 0
#endif

#define POST_OP_PARAMETERS(i) \
  , const void *operand##i, float alpha##i, float beta##i, float scale##i
#define POST_OP_VALUES(i) \
  , { operand##i, alpha##i, beta##i, scale##i }
#define EPILOGUE_PARAMETERS \
  const void* bias MATRIX_PARAMETER QUANTIZATION_PARAMETERS EACH_POST_OP(POST_OP_PARAMETERS)
#define EPILOGUE \
  { bias, QUANTIZATION_VALUES EACH_POST_OP(POST_OP_VALUES) }

// A bias that nothing precedes can be the sums' first value, and then costs the epilogue nothing.
constexpr bool kSumsStartAtBias =
    ADDED_BIAS_TYPE != TYPE_NONE && BIAS_GRANULARITY == PER_CHANNEL && !QUANTIZED && !INTEGER_SUMS;

// Where an output element is. A run lies along a row, and starts at a multiple of its length.
struct Place {
  Offset at;       // In the output, and in any per-tensor operand.
  Offset channel;  // Over all groups; the column of a matmul.
  int row;
  int columns;         // Of the output, and so of a per-matrix operand.
  bool exists;         // If not, operands read as zeros.
  const void* staged;  // In shared memory, the operand of the post-op STAGED_POST_OP, unless -1.
};

template <int kType>
INLINE float ToFloat(Element<kType> element) {
  if constexpr (kType == TYPE_F16) return HalfToFloat(element);
  if constexpr (kType == TYPE_BF16) return __uint_as_float((uint)element << 16);
  return element;
}

template <int kType, int kGranularity>
INLINE const Element<kType>* OperandAt(const void* data, Place place) {
  const Offset at = kGranularity == PER_TENSOR    ? place.at
                    : kGranularity == PER_CHANNEL ? place.channel
                    : kGranularity == PER_MATRIX ? (Offset)place.row * place.columns + place.channel
                    : kGranularity == PER_ROW    ? place.row
                                                 : 0;
  return (const Element<kType>*)data + at;
}

// Combines each lane of a run with an operand's value there.
template <int kType, int kGranularity, bool kIsStaged = false, int kLanes, typename Combine>
INLINE void WithOperand(float (&x)[kLanes], const void* data, Place place, Combine combine) {
  constexpr bool kVaries = kGranularity == PER_TENSOR || kGranularity == PER_MATRIX ||
                           (kGranularity == PER_CHANNEL && !CHANNELS_ARE_ROWS);
  constexpr int kLoaded = kVaries ? kLanes : 1;
  using Loaded = Run<Element<kType>, kLoaded>;
  const auto* address = (const Loaded*)OperandAt<kType, kGranularity>(data, place);
  const Loaded run = kIsStaged ? *(const Loaded*)place.staged : LoadIf(place.exists, address);
  UNROLL for (int i = 0; i < kLanes; ++i) {
    const float operand = ToFloat<kType>(run.lanes[i % kLoaded]);
    x[i] = combine(x[i], operand);
  }
}

INLINE float Instead(float, float operand) { return operand; }
INLINE float Plus(float x, float operand) { return x + operand; }
INLINE float Times(float x, float operand) { return x * operand; }
INLINE float Over(float x, float operand) { return __fdividef(x, operand); }

// The share of a normal distribution that lies above x, to 3e-7, for x from 0 to 8. The polynomial
// is a minimax fit of its logarithm. erff would take longer than the products of a short sum.
INLINE float NormalTail(float x) {
  constexpr float kCoefficients[] = {-6.8934017e-4f, 7.8234999e-3f, -5.302766e-2f,
                                     -0.45904154f,   -1.1511219f,   -1.0f};
  float logarithm = 2.386149e-5f;
  UNROLL for (const float coefficient : kCoefficients) logarithm = logarithm * x + coefficient;
  return Exp2(logarithm);
}

INLINE float Activate(int kind, PostOp op, float x) {
  if (kind == POST_RELU) return x > 0.0f ? x : op.alpha * x;
  if (kind == POST_CLIP) return fminf(fmaxf(x, op.alpha), op.beta);
  if (kind == POST_GELU_ERF) {
    const float size = fminf(fabsf(x), 8.0f);
    return (x < 0.0f ? 0.0f : x) - size * NormalTail(size);
  }
  // GELU's (1 + tanh(y)) / 2 is the logistic function of 2y.
  const float slope = kind == POST_SWISH ? op.alpha : 1.5957691216f * (1.0f + 0.044715f * x * x);
  return x * Reciprocal(1.0f + Exp2(-1.442695041f * slope * x));
}

template <int kKind, int kType, int kGranularity, bool kIsStaged, int kLanes>
INLINE void ApplyPostOp(PostOp op, float (&x)[kLanes], const void* output, Place place) {
  if constexpr (kKind == POST_SUM) {
    WithOperand<C_TYPE, PER_TENSOR, kIsStaged>(
        x, output, place, [&](float sum, float old) { return sum + op.scale * (old - op.beta); });
  } else if constexpr (kKind == POST_ADD || kKind == POST_MUL) {
    WithOperand<kType, kGranularity, kIsStaged>(x, op.operand, place,
                                                kKind == POST_ADD ? Plus : Times);
  } else {
    UNROLL for (float& lane : x) lane = op.scale * Activate(kKind, op, lane);
  }
}

template <int kLanes>
INLINE void ApplyEpilogue(const Epilogue& epilogue, float (&x)[kLanes], const void* output,
                          Place place) {
  if (QUANTIZED) {
    UNROLL for (float& lane : x) lane *= epilogue.input_scale;
  }
  if (WEI_SCALE_GRANULARITY == PER_CHANNEL) {
    WithOperand<TYPE_F32, PER_CHANNEL>(x, epilogue.wei_scales, place, Times);
  }
  if (ADDED_BIAS_TYPE != TYPE_NONE && !kSumsStartAtBias) {
    WithOperand<ADDED_BIAS_TYPE, BIAS_GRANULARITY>(x, epilogue.bias, place, Plus);
  }
#define APPLY_POST_OP(i)                                                                   \
  ApplyPostOp<POST##i##_KIND, POST##i##_TYPE, POST##i##_GRANULARITY, i == STAGED_POST_OP>( \
      epilogue.post##i, x, output, place);
  EACH_POST_OP(APPLY_POST_OP)
  if (DST_SCALE_GRANULARITY == PER_CHANNEL) {
    WithOperand<TYPE_F32, PER_CHANNEL>(x, epilogue.dst_scales, place, Over);
  }
  if (QUANTIZED) {
    UNROLL for (float& lane : x) lane = Over(lane, epilogue.dst_scale) + epilogue.dst_zero_point;
  }
  if (DST_ZERO_POINT_GRANULARITY == PER_CHANNEL) {
    WithOperand<TYPE_S32, PER_CHANNEL>(x, epilogue.dst_zero_points, place, Plus);
  }
}

template <int kLanes>
using Results = Run<Element<C_TYPE>, kLanes>;

template <int kLanes>
INLINE Results<kLanes> Round(const float (&values)[kLanes]) {
  Results<kLanes> results;
  UNROLL for (int lane = 0; lane < kLanes; ++lane) {
    if constexpr (C_TYPE == TYPE_F32) {
      results.lanes[lane] = values[lane];
    } else if constexpr (C_TYPE >= TYPE_S8) {
      results.lanes[lane] = RoundToInteger<C_TYPE>(values[lane]);
    } else if constexpr (kLanes == 1) {
      results.lanes[lane] = RoundTo16Bits<C_TYPE>(values[lane]);
    } else if (lane % 2 == 0) {
      ((uint*)&results)[lane / 2] = PackPair<C_TYPE>(values[lane], values[lane + 1]);
    }
  }
  return results;
}

// The output elements for the sums of kLanes adjacent columns.
template <int kLanes>
INLINE Results<kLanes> Finish(const Epilogue& epilogue, const Sum* sums, const void* output,
                              Place place) {
  // With nothing to apply, an integer sum is stored as it is: float would round it past 2^24.
  if constexpr (INTEGER_SUMS && C_TYPE == TYPE_S32 && !QUANTIZED && !ADDED_BIAS_TYPE && !POST_OPS) {
    Results<kLanes> results;
    UNROLL for (int lane = 0; lane < kLanes; ++lane) results.lanes[lane] = sums[lane];
    return results;
  } else {
    float values[kLanes];
    UNROLL for (int lane = 0; lane < kLanes; ++lane) values[lane] = sums[lane];
    ApplyEpilogue(epilogue, values, output, place);
    return Round(values);
  }
}
