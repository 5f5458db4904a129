#include "lib/plan/cuda_launch.h"

#include <bit>

#include "lib/base/error.h"

namespace planreg::internal {
namespace {

// Reads integers, and remembers the first that is out of its range.
class BoundedReader {
 public:
  explicit BoundedReader(const double* values) : values_(values) {}
  const Status& status() const { return status_; }

  int64_t Read(std::string_view name, uint16_t node, double low, double high) {
    const double value = values_[node];
    if (value >= low && value <= high) return static_cast<int64_t>(value);
    if (status_.ok()) status_ = Invalid("{} is {}, and must be {} to {}", name, value, low, high);
    return static_cast<int64_t>(low);
  }

  template <typename List>
  void ReadList(std::string_view name, const std::vector<uint16_t>& nodes, double low, double high,
                List* list) {
    for (size_t i = 0; i < nodes.size(); ++i) (*list)[i] = Read(name, nodes[i], low, high);
  }

 private:
  const double* values_;
  Status status_;
};

}  // namespace

Status FillCudaLaunch(const schema::CudaLaunchT& stored, const double* values, PlanStep* step) {
  constexpr size_t kMaxClusterSize = 8;
  BoundedReader reader(values);
  step->api = Api::kCuda;
  step->shared_bytes = reader.Read("shared_bytes", stored.shared_bytes, 0, INT32_MAX);
  step->is_dependent = reader.Read("dependent_launch", stored.is_dependent, 0, 1) != 0;
  reader.ReadList("cluster", stored.cluster, 1, kMaxClusterSize, &step->cluster);
  PLANREG_TRY(reader.status());
  size_t cluster_size = 1;
  for (size_t axis = 0; axis < step->cluster.size(); ++axis) {
    const size_t groups = step->global[axis] / step->local[axis];
    cluster_size *= step->cluster[axis];
    if (groups % step->cluster[axis] == 0) continue;
    return Invalid("{} work-groups do not make clusters of {}", groups, step->cluster[axis]);
  }
  if (cluster_size <= kMaxClusterSize) return {};
  return Invalid("a cluster has at most {} work-groups, not {}", kMaxClusterSize, cluster_size);
}

Result<TensorMap> ResolveTensorMap(const schema::TensorMapT& stored, const double* values,
                                   uint64_t buffer_bytes) {
  BoundedReader reader(values);
  TensorMap map{.rank = static_cast<int>(stored.sizes.size()),
                .is_im2col = !stored.lower_corner.empty()};
  map.element_bytes = reader.Read("element_bytes", stored.element_bytes, 1, 8);
  map.swizzle_bytes = reader.Read("swizzle_bytes", stored.swizzle_bytes, 0, 128);
  map.l2_promotion_bytes = reader.Read("l2_promotion_bytes", stored.l2_promotion_bytes, 0, 256);
  map.rounds_to_tf32 =
      reader.Read("rounds_to_tf32", stored.rounds_to_tf32, 0, map.element_bytes == 4) != 0;
  reader.ReadList("a size", stored.sizes, 1, 0x1p32, &map.sizes);
  reader.ReadList("a stride", stored.strides_bytes, 0, 0x1p40 - 1, &map.strides_bytes);
  reader.ReadList("the box", stored.box, 1, map.is_im2col ? 1024 : 256, &map.box);
  reader.ReadList("an element stride", stored.element_strides, 1, 8, &map.element_strides);
  reader.ReadList("a corner", stored.lower_corner, INT16_MIN, INT16_MAX, &map.lower_corner);
  reader.ReadList("a corner", stored.upper_corner, INT16_MIN, INT16_MAX, &map.upper_corner);
  PLANREG_TRY(reader.status());
  for (const int bytes : {map.element_bytes, map.swizzle_bytes, map.l2_promotion_bytes}) {
    if (std::popcount(static_cast<unsigned>(bytes)) <= 1) continue;
    return Invalid("{} bytes is not a power of two", bytes);
  }
  double span = static_cast<double>(map.sizes[0]) * map.element_bytes;
  for (int axis = 1; axis < map.rank; ++axis) {
    const uint64_t stride = map.strides_bytes[axis - 1];
    if (stride % 16 != 0) return Invalid("a stride of {} bytes is no multiple of 16", stride);
    span += static_cast<double>(map.sizes[axis] - 1) * static_cast<double>(stride);
  }
  if (span > static_cast<double>(buffer_bytes)) {
    return Invalid("it spans {} bytes of a buffer that has {}", span, buffer_bytes);
  }
  map.span_bytes = static_cast<uint64_t>(span);
  return map;
}

}  // namespace planreg::internal
