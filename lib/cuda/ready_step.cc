#include "lib/cuda/ready_step.h"

#include <algorithm>
#include <bit>

#include "lib/cuda/program_cache.h"

namespace planreg::cuda {
namespace {

using Kind = PlanArgument::Kind;

constexpr size_t kMaxArguments = 256;
constexpr size_t kMaxTensorMaps = 16;

size_t SizeOf(Kind kind) {
  if (kind == Kind::kTensorMap) return sizeof(EncodedTensorMap);
  return kind == Kind::kBuffer || kind == Kind::kLong ? 8 : 4;
}

// The driver reads a narrower argument from the low bytes.
uint64_t BitsOf(const PlanArgument& argument, const Address* addresses) {
  if (argument.kind == Kind::kBuffer) return argument.buffer < 0 ? 0 : addresses[argument.buffer];
  if (argument.kind != Kind::kFloat) return static_cast<int64_t>(argument.value);
  return std::bit_cast<uint32_t>(static_cast<float>(argument.value));
}

Status Encode(const Driver& driver, const TensorMap& map, Address address,
              EncodedTensorMap* encoded) {
  constexpr int kNotInterleaved = 0;
  constexpr int kFillWithZeros = 0;
  constexpr int kTf32 = 11;
  // Unsigned integers of the right size serve other types. The driver counts these three in steps.
  const int type = map.rounds_to_tf32 ? kTf32 : map.element_bytes == 8 ? 4 : map.element_bytes / 2;
  const int swizzle = std::bit_width(static_cast<unsigned>(map.swizzle_bytes / 32));
  const int promotion = std::bit_width(static_cast<unsigned>(map.l2_promotion_bytes / 64));
  const int code = map.is_im2col
                       ? driver.encode_im2col(encoded, type, map.rank, address, map.sizes.data(),
                                              map.strides_bytes.data(), map.lower_corner.data(),
                                              map.upper_corner.data(), map.box[0], map.box[1],
                                              map.element_strides.data(), kNotInterleaved, swizzle,
                                              promotion, kFillWithZeros)
                       : driver.encode_tiled(encoded, type, map.rank, address, map.sizes.data(),
                                             map.strides_bytes.data(), map.box.data(),
                                             map.element_strides.data(), kNotInterleaved, swizzle,
                                             promotion, kFillWithZeros);
  // Up to CUDA 13.1, drivers set a bit that can make a copy from a small tensor read past its end.
  constexpr int kLastFaultyVersion = 13010;
  constexpr uint64_t kSmallBytes = 128 << 10;
  if (driver.cuda_version <= kLastFaultyVersion && map.span_bytes < kSmallBytes) {
    encoded->words[1] &= ~(uint64_t{1} << 21);
  }
  return driver.Check(code, "encoding a tensor map");
}

}  // namespace

Result<ReadyStep> ReadyStep::Prepare(const PlanStep& step, std::span<const PlanBuffer> buffers,
                                     ProgramCache* cache) {
  ReadyStep ready;
  ready.once_ = step.once;
  if (step.kernel.empty()) {
    ready.action_ = "filling a buffer with zeros";
    ready.zeroed_buffer_ = step.zeroed_buffer;
    ready.zeroed_bytes_ = buffers[step.zeroed_buffer].bytes;
    return ready;
  }
  auto& state = *CacheAccess::Of(cache);
  const Driver& driver = state.driver;
  const std::string name(step.kernel);
  ready.action_ = "launching " + name;
  ready.arguments_.assign(step.arguments.begin(), step.arguments.end());
  ready.tensor_maps_.assign(step.tensor_maps.begin(), step.tensor_maps.end());
  PLANREG_ASSIGN(const internal::LoadedProgram* program, state.programs.Get(step));
  ready.module_ = program->handle;
  PLANREG_TRY(driver.Check(
      driver.find_function(&ready.function_, static_cast<Module>(ready.module_.get()),
                           name.c_str()),
      step.api == Api::kCuda ? "finding it, which must be extern \"C\"," : "finding it"));
  PLANREG_TRY(ready.CheckArguments(driver));
  PLANREG_TRY(ready.DescribeLaunch(driver, state.device, step));
  return ready;
}

// The driver takes the number and the sizes of the arguments from the kernel, and trusts the
// caller.
Status ReadyStep::CheckArguments(const Driver& driver) const {
  if (arguments_.size() > kMaxArguments || tensor_maps_.size() > kMaxTensorMaps) {
    return internal::Error(StatusCode::kLimitExceeded,
                           "a kernel may have {} arguments, {} of them tensor maps", kMaxArguments,
                           kMaxTensorMaps);
  }
  for (const TensorMap& map : tensor_maps_) {
    EncodedTensorMap trial{};
    PLANREG_TRY(Encode(driver, map, kAlignment, &trial));
  }
  if (!driver.parameter_info) return {};
  size_t count = 0;
  for (size_t offset = 0, size = 0; driver.parameter_info(function_, count, &offset, &size) == 0;
       ++count) {
    if (count < arguments_.size() && size != SizeOf(arguments_[count].kind)) {
      return internal::Invalid("its argument {} has {} bytes, and the plan's has {}", count, size,
                               SizeOf(arguments_[count].kind));
    }
  }
  if (count == arguments_.size()) return {};
  return internal::Invalid("it takes {} arguments, and the plan has {}", count, arguments_.size());
}

Status ReadyStep::DescribeLaunch(const Driver& driver, int device, const PlanStep& step) {
  constexpr size_t kMaxGroups[] = {INT32_MAX, UINT16_MAX, UINT16_MAX};
  LaunchAttribute cluster{.id = LaunchAttribute::Id::kCluster};
  for (size_t axis = 0; axis < 3; ++axis) {
    const size_t groups = step.global[axis] / step.local[axis];
    if (groups > kMaxGroups[axis]) {
      return internal::Error(StatusCode::kDeviceError,
                             "it has {} work-groups along axis {}, and CUDA launches at most {}",
                             groups, axis, kMaxGroups[axis]);
    }
    config_.grid[axis] = groups;
    config_.block[axis] = step.local[axis];
    cluster.value[axis] = step.cluster[axis];
  }
  if (step.cluster != PlanStep().cluster) attributes_.push_back(cluster);
  if (step.is_dependent) attributes_.push_back({LaunchAttribute::Id::kDependent, {1}});
  config_.shared_bytes = step.shared_bytes;

  int max_threads = 0;
  driver.function_attribute(&max_threads, FunctionAttribute::kMaxThreads, function_);
  if (const size_t threads = step.local[0] * step.local[1] * step.local[2];
      threads > static_cast<size_t>(max_threads)) {
    return internal::Error(StatusCode::kDeviceError,
                           "its registers allow {} threads in a work-group, and the plan has {}",
                           max_threads, threads);
  }
  if (step.shared_bytes == 0) return {};
  // Launchers share the function, so each asks for all that it could have.
  int static_bytes = 0;
  driver.function_attribute(&static_bytes, FunctionAttribute::kStaticSharedBytes, function_);
  const int most = driver.Attribute(device, DeviceAttribute::kMaxSharedBytes) - static_bytes;
  if (step.shared_bytes > static_cast<size_t>(most)) {
    return internal::Error(StatusCode::kDeviceError,
                           "it asks for {} bytes of dynamic shared memory, and can have {}",
                           step.shared_bytes, most);
  }
  return driver.Check(
      driver.set_function_attribute(function_, FunctionAttribute::kMaxDynamicSharedBytes, most),
      "reserving shared memory");
}

bool ReadyStep::Uses(int buffer) const {
  return zeroed_buffer_ == buffer ||
         std::any_of(arguments_.begin(), arguments_.end(),
                     [&](const PlanArgument& argument) { return argument.buffer == buffer; });
}

Status ReadyStep::Enqueue(const Driver& driver, Stream stream, const Address* addresses) const {
  if (!function_) {
    return driver.Check(driver.fill(addresses[zeroed_buffer_], 0, zeroed_bytes_, stream), action_);
  }
  uint64_t values[kMaxArguments];
  EncodedTensorMap maps[kMaxTensorMaps];
  void* pointers[kMaxArguments];
  size_t map = 0;
  for (size_t i = 0; i < arguments_.size(); ++i) {
    const PlanArgument& argument = arguments_[i];
    if (argument.kind == Kind::kTensorMap) {
      PLANREG_TRY(Encode(driver, tensor_maps_[map], addresses[argument.buffer], &maps[map]));
      pointers[i] = &maps[map++];
    } else {
      values[i] = BitsOf(argument, addresses);
      pointers[i] = &values[i];
    }
  }
  LaunchConfig config = config_;
  config.stream = stream;
  config.attributes = attributes_.data();
  config.attribute_count = attributes_.size();
  return driver.Check(driver.launch(&config, function_, pointers, nullptr), action_);
}

}  // namespace planreg::cuda
