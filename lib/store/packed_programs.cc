#include "lib/store/packed_programs.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "lib/base/hash.h"
#include "lib/store/records.h"

namespace planreg::internal {

uint64_t ProgramIdOf(const Family& family, size_t step_index, const double* values) {
  const schema::StepT& step = *family.record.steps[step_index];
  // Each round is a bijection of the id, so programs that differ in one setting never collide.
  uint64_t id = HashBytes(family.record.revision).low + step_index;
  for (const auto* settings : {&step.defines, &step.options}) {
    for (const auto& setting : *settings) {
      constexpr uint64_t kLeftOut = UINT64_MAX;
      constexpr uint64_t kOddMixer = 0x9E3779B97F4A7C15;
      const double value = values[setting->value] + 0.0;  // Which makes one zero of the two.
      id ^= Holds(values[setting->when]) ? std::bit_cast<uint64_t>(value) : kLeftOut;
      id = (id ^ id >> 32) * kOddMixer;
    }
  }
  return id;
}

void PackedPrograms::Add(const schema::Packing& pack) {
  for (const schema::Binary* binary : Items(pack.binaries())) {
    const auto bytes = Span(binary->bytes());
    for (const flatbuffers::String* id : Items(binary->programs())) {
      binaries_.emplace_back(
          std::strtoull(id->c_str(), nullptr, 16),
          std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
    }
  }
  std::stable_sort(binaries_.begin(), binaries_.end(),
                   [](const auto& a, const auto& b) { return a.first < b.first; });
}

std::string_view PackedPrograms::Find(uint64_t program_id) const {
  const auto found =
      std::partition_point(binaries_.begin(), binaries_.end(),
                           [&](const auto& item) { return item.first < program_id; });
  return found != binaries_.end() && found->first == program_id ? found->second : "";
}

bool PackedPrograms::Covers(const Family& family, const Inputs& inputs) const {
  if (empty()) return false;
  double values[kMaxNodes];
  family.program.Evaluate(family.program_slice, inputs, values);
  for (size_t i = 0; i < family.record.steps.size(); ++i) {
    const schema::StepT& step = *family.record.steps[i];
    if (step.kernel.empty() || !Holds(values[step.when])) continue;
    if (Find(ProgramIdOf(family, i, values)).empty()) return false;
  }
  return true;
}

}  // namespace planreg::internal
