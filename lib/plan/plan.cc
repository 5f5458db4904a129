#include "planreg/plan.h"

#include <charconv>
#include <limits>

#include "lib/plan/build_options.h"
#include "lib/plan/resolve.h"

namespace planreg {

void internal::PlanData::Clear() {
  kernel = family = {};
  payload = {};
  workspace_bytes = 0;
  parameters.clear();
  buffers.clear();
  steps.clear();
  input_ranges.clear();
  relative_tolerance = absolute_tolerance = 0;
  texts.clear();
  defines.clear();
  arguments.clear();
  tensor_maps.clear();
  list_ends.clear();
  program_ids.clear();
  bindings.clear();
}

void internal::WriteBuildOptions(const PlanStep& step, std::string* text) {
  text->clear();
  for (const Parameter& define : step.defines) {
    // Not fmt::format_to, which Clang 14 cannot link from a fmt 9 that GCC built.
    char digits[std::numeric_limits<double>::max_exponent10 + 2];
    char* end =
        std::to_chars(digits, std::end(digits), define.value, std::chars_format::fixed, 0).ptr;
    text->append("-D").append(define.name).append("=").append(digits, end - digits).push_back(' ');
  }
  for (const std::string_view option : step.options) text->append(option).push_back(' ');
  if (!text->empty()) text->pop_back();
}

std::string PlanStep::BuildOptions() const {
  std::string text;
  internal::WriteBuildOptions(*this, &text);
  return text;
}

Plan::Plan() : data_(std::make_unique<internal::PlanData>()) {}
Plan::~Plan() = default;
Plan::Plan(Plan&&) noexcept = default;
Plan& Plan::operator=(Plan&&) noexcept = default;

std::string_view Plan::kernel() const { return data_->kernel; }
std::string_view Plan::family() const { return data_->family; }
std::span<const Parameter> Plan::parameters() const { return data_->parameters; }
std::span<const std::byte> Plan::payload() const { return data_->payload; }
std::span<const PlanBuffer> Plan::buffers() const { return data_->buffers; }
std::span<const PlanStep> Plan::steps() const { return data_->steps; }
uint64_t Plan::workspace_bytes() const { return data_->workspace_bytes; }

}  // namespace planreg
