// Backward-data, a product for each stride phase of each group: rows are the phase's pixels of src,
// columns are input channels, and the reduction runs over the phase's taps and the output channels.
//
// Along an axis, input i receives tap t from output (i + pad - t * spacing) / stride, if that
// divides evenly. So the inputs with the same (i + pad) % stride, a phase, share their taps, and no
// product is spent on the zeros between strides. Phase 0 has the most taps, and starts first.

// One axis of a phase. Its input j is first_input + j * stride, its tap u is
// first_tap + u * tap_step, and they meet at output first_output + j - u * output_step.
typedef struct {
  int first_input;
  int first_output, output_step;
  int first_tap, tap_step;
  SmallDivisor taps;
} Phase;

typedef struct {
  Conv conv;
  Divisor group_count, stride_d, stride_h, stride_w;
  int strides_padded_d, strides_padded_h, strides_padded_w;  // pad / stride, rounded down.
  Product product;
  Phase d, h, w;
  SmallDivisor taps;
} Problem;

#define PROBLEM_PARAMETERS                                                                   \
  CONV_PARAMETERS, uint g_magic, int g_shift, uint sd_magic, int sd_shift, uint sh_magic,    \
      int sh_shift, uint sw_magic, int sw_shift, int strides_padded_d, int strides_padded_h, \
      int strides_padded_w
#define PROBLEM                                                                      \
  {                                                                                  \
    CONV, LAYER_DIVISOR(g), LAYER_DIVISOR(sd), LAYER_DIVISOR(sh), LAYER_DIVISOR(sw), \
        strides_padded_d, strides_padded_h, strides_padded_w                         \
  }

INLINE Phase MakePhase(Axis axis, Divisor stride, int strides_padded, int remainder) {
  Phase phase = {0};
  int count = 0;
  int first_reach = 0;  // How many outputs back the first tap looks.
  NO_UNROLL for (int tap = WINDOW_AXES ? axis.taps.value - 1 : 0; tap >= 0; --tap) {
    int reach = tap * axis.spacing;
    const bool belongs = TakeDigit(&reach, stride) == remainder;
    phase.tap_step = belongs ? phase.first_tap - tap : phase.tap_step;
    phase.output_step = belongs ? first_reach - reach : phase.output_step;
    phase.first_tap = belongs ? tap : phase.first_tap;
    first_reach = belongs ? reach : first_reach;
    count += belongs;
  }
  phase.taps = MakeSmallDivisor(count);
  const int first_stride = strides_padded + (strides_padded * axis.stride + remainder < axis.pad);
  phase.first_input = first_stride * axis.stride + remainder - axis.pad;
  phase.first_output = first_stride - first_reach;
  return phase;
}

INLINE void SelectProduct(Problem* problem, int batch) {
  const Conv* conv = &problem->conv;
  const int group = TakeDigit(&batch, problem->group_count);
  problem->w = MakePhase(conv->w, problem->stride_w, problem->strides_padded_w,
                         TakeDigit(&batch, problem->stride_w));
  problem->h = MakePhase(conv->h, problem->stride_h, problem->strides_padded_h,
                         TakeDigit(&batch, problem->stride_h));
  problem->d = MakePhase(conv->d, problem->stride_d, HAS_DEPTH ? problem->strides_padded_d : 0,
                         HAS_DEPTH ? batch : 0);
  problem->taps =
      MakeSmallDivisor(problem->d.taps.value * problem->h.taps.value * problem->w.taps.value);

  Product* product = &problem->product;
  product->m = GridPixels(conv);
  product->n = conv->icg.value;
  product->k = problem->taps.value * conv->ocg.value;
  product->a_start = group * conv->ocg.value;
  product->b_start = group * GroupWeights(conv);
  product->b_column_stride = B_ALONG_K ? conv->ocg.value : 1;
  product->c_column_stride = 1;
  product->first_channel = group * conv->icg.value;
}

INLINE int ReductionIndex(const Problem* problem, int k) {
  return TAPS_INNER ? TapsInnermost(k, problem->conv.ocg.value, problem->taps) : k;
}

// A term of the reduction: an output channel and, on each axis, one of the phase's taps.
typedef struct {
  int channel, d, h, w;
} Term;

INLINE Term TermAt(const Problem* problem, int k) {
  Term term = {k, 0, 0, 0};
  if (WINDOW_AXES == 0) return term;
  term.channel = TakeDigit(&k, problem->conv.ocg);
  term.w = TakeSmallDigit(&k, problem->w.taps);
  term.h = HAS_DEPTH ? TakeSmallDigit(&k, problem->h.taps) : k;
  term.d = HAS_DEPTH ? k : 0;
  return term;
}

INLINE Point DstPoint(const Conv* conv, Reach image, int d, int h, int w, int channel) {
  const Reach pixel = ((image * conv->d.out + d) * conv->h.out + h) * conv->w.out + w;
  const Point point = {pixel * OutputChannels(conv) + channel, d, h, w};
  return point;
}

INLINE Point RowOfA(const Problem* problem, int m) {
  if (WINDOW_AXES == 0) {
    // Here the reqs of the pointwise variant make phase 0, the only one with a tap, as large as
    // dst.
    const Point pixel = {(Offset)m * OutputChannels(&problem->conv)};
    return pixel;
  }
  const Pixel pixel = GridPixel(&problem->conv, m);
  return DstPoint(&problem->conv, pixel.image, problem->d.first_output + pixel.d,
                  problem->h.first_output + pixel.h, problem->w.first_output + pixel.w, 0);
}

INLINE Point DepthOfA(const Problem* problem, int k) {
  const Term term = TermAt(problem, k);
  return DstPoint(&problem->conv, 0, -term.d * problem->d.output_step,
                  -term.h * problem->h.output_step, -term.w * problem->w.output_step, term.channel);
}

INLINE bool IsInsideA(const Problem* problem, Point point) {
  return IsWithin(point, problem->conv.d.out, problem->conv.h.out, problem->conv.w.out);
}

INLINE Reach DepthOfB(const Problem* problem, int k) {
  const Conv* conv = &problem->conv;
  const Term term = TermAt(problem, k);
  const int d = problem->d.first_tap + term.d * problem->d.tap_step;
  const int h = problem->h.first_tap + term.h * problem->h.tap_step;
  const int w = problem->w.first_tap + term.w * problem->w.tap_step;
  const int tap = (d * conv->h.taps.value + h) * conv->w.taps.value + w;
  return B_ALONG_K ? tap * conv->icg.value * conv->ocg.value + term.channel
                   : (term.channel * TapCount(conv) + tap) * conv->icg.value;
}

// Every phase has the rows of the largest, so some may lie beyond the image.
INLINE Offset RowOfC(const Problem* problem, int m) {
  const Conv* conv = &problem->conv;
  const int channel = problem->product.first_channel;
  if (conv->d.stride * conv->h.stride * conv->w.stride == 1)
    return (Offset)m * InputChannels(conv) + channel;
  const Pixel pixel = GridPixel(conv, m);
  const Point point = SrcPoint(conv, pixel.image, problem->d.first_input + pixel.d * conv->d.stride,
                               problem->h.first_input + pixel.h * conv->h.stride,
                               problem->w.first_input + pixel.w * conv->w.stride, channel);
  const bool exists = (point.d < conv->d.in) & (point.h < conv->h.in) & (point.w < conv->w.in);
  return exists ? (Offset)point.offset : NO_ROW;
}
