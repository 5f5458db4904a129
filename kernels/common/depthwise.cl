// What the depthwise kernels share. Tensors and weights are channels last, and a thread has VECTOR
// (1 or 4) adjacent channels. A work-group is one cache line of channels wide, and its slices take
// neighbouring tiles of pixels, so that the inputs they have in common come from the first cache.

#if VECTOR == 4
typedef Sum4 Channels;
#define LoadChannels LoadSum4
#define FinishChannels Finish4
#else
typedef Sum Channels;
#define LoadChannels LoadSum
#define FinishChannels Finish
#endif

// To match "@depthwise_args".
#define DEPTHWISE_PARAMETERS \
  CONV_SHAPE_PARAMETERS, PIXEL_TILES_PARAMETERS, int lane_shift, DIVISOR_PARAMETERS(channel_blocks)

typedef struct {
  int first_channel;  // Of the work-group.
  int channel;        // Of the thread. It may be past the last.
  int slice;
  int slices;
  int group;  // Among the work-groups that have these channels.
} Share;

INLINE Share MakeShare(int lane_shift, Divisor channel_blocks) {
  const int thread = get_local_id(0);
  Share share;
  share.group = get_group_id(0);
  share.first_channel = (DivideInPlace(&share.group, channel_blocks) << lane_shift) * VECTOR;
  share.channel = share.first_channel + (thread & ((1 << lane_shift) - 1)) * VECTOR;
  share.slice = thread >> lane_shift;
  share.slices = THREADS >> lane_shift;
  return share;
}

#define SHARE MakeShare(lane_shift, (Divisor)DIVISOR(channel_blocks))

// One channel of one plane of an image.
typedef struct {
  global const void* data;
  int type;
  Sum zero_point;
  Offset at;
  int height;
  int width;
  int channels;
} Plane;

// Gives zeros outside the plane. It loads a nearby pixel even then, because with no branch in the
// way all of a thread's loads can be in flight at once.
INLINE Channels LoadPixel(Plane plane, int y, int x) {
  const Offset row_at = plane.at + clamp(y, 0, plane.height - 1) * plane.width * plane.channels;
  const Offset at = row_at + clamp(x, 0, plane.width - 1) * plane.channels;
  const Channels value = LoadChannels(plane.type, plane.data, at) - plane.zero_point;
  const bool is_inside = IsInside(y, plane.height) & IsInside(x, plane.width);
  return is_inside ? value : (Channels)0;
}
