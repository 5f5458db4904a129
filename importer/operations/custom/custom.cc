#include "importer/operations/custom/custom.h"

#include <cmath>
#include <limits>

#include "importer/operations/tensors/rounding.h"
#include "lib/base/error.h"
#include "lib/base/random.h"
#include "lib/plan/resolve.h"

namespace planreg::importer {
namespace {

HostTensor TensorOfBuffer(const PlanBuffer& buffer) {
  return {std::string(buffer.name),
          buffer.type,
          {buffer.dims.begin(), buffer.dims.begin() + buffer.rank}};
}

Status FillInRange(double low, double high, uint64_t seed, HostTensor* tensor) {
  constexpr int kMostAttempts = 64;
  constexpr double kLargest = std::numeric_limits<float>::max();
  const bool is_integer = IsInteger(tensor->type);
  const double first = is_integer ? std::ceil(low) : low;
  const double width = is_integer ? std::floor(high) + 1 - first : high - low;
  internal::Random random(seed);
  tensor->values.resize(ElementCount(tensor->dims));
  for (size_t i = 0; i < tensor->values.size(); ++i) {
    // The two ends are tried first, since mistakes lie there. Rounding may leave the range.
    for (int attempt = 0;; ++attempt) {
      if (attempt == kMostAttempts || !(low >= -kLargest && high <= kLargest)) {
        return internal::Invalid("the range of {} is [{}, {}], which holds no value of type {}",
                                 tensor->name, low, high, ToString(tensor->type));
      }
      double value = first + width * random.Uniform();
      if (attempt == 0 && i < 2) value = i == 0 ? high : first;
      const float rounded =
          RoundToType(tensor->type, static_cast<float>(is_integer ? std::floor(value) : value));
      tensor->values[i] = rounded;
      // A float's ends are rounded too, so that [0.1, 0.1] holds a value.
      const auto end = [&](double x) {
        return is_integer ? x : RoundToType(tensor->type, static_cast<float>(x));
      };
      if (low <= high && std::isfinite(rounded) && rounded >= end(low) && rounded <= end(high))
        break;
    }
  }
  return {};
}

}  // namespace

Result<std::vector<HostTensor>> RangedInputs(const Plan& plan, uint64_t seed) {
  std::vector<HostTensor> inputs;
  for (const auto& [buffer, low, high] : PlanAccess::Of(plan).input_ranges) {
    inputs.push_back(TensorOfBuffer(plan.buffers()[buffer]));
    PLANREG_TRY(FillInRange(low, high, seed * 64 + buffer, &inputs.back()));
  }
  return inputs;
}

Result<std::vector<HostTensor>> CustomInputs(const Plan& plan, uint64_t seed) {
  PLANREG_ASSIGN(std::vector<HostTensor> ranged, RangedInputs(plan, seed));
  std::vector<HostTensor> inputs;
  for (const PlanBuffer& buffer : plan.buffers()) {
    if (!buffer.is_tensor() || buffer.role == BufferRole::kOutput) continue;
    const HostTensor* found = FindTensor(ranged, buffer.name);
    inputs.push_back(found ? *found : TensorOfBuffer(buffer));
    if (!found) FillRandom(&inputs.back(), seed * 64 + inputs.size());
  }
  return inputs;
}

}  // namespace planreg::importer
