// Typed parameters and payloads.
#include "lib/api/c/selectors.h"

namespace planreg::c {
namespace {

Configuration ReadConfiguration(const planreg_selector* selector, const planreg_problem* problem,
                                const planreg_candidate* candidate) {
  if (!selector || !problem || !problem->value.ok() || !candidate) return {};
  return selector->value.ConfigurationOf(
      *problem->value, {.kernel = OrEmpty(candidate->kernel), .handle = candidate->handle});
}

}  // namespace

planreg_typed_parameter ViewTypedParameter(const TypedParameter& parameter) {
  planreg_typed_parameter view{.name = Terminated(parameter.name),
                               .type = static_cast<planreg_value_type>(parameter.value.index()),
                               .text = ""};
  if (const auto* integer = std::get_if<int64_t>(&parameter.value)) view.integer = *integer;
  if (const auto* real = std::get_if<double>(&parameter.value)) view.real = *real;
  if (const auto* truth = std::get_if<bool>(&parameter.value)) view.integer = *truth ? 1 : 0;
  if (const auto* text = std::get_if<std::string_view>(&parameter.value))
    view.text = Terminated(*text);
  return view;
}

Result<TypedParameter> ReadTypedParameter(const planreg_typed_parameter& parameter) {
  PLANREG_REQUIRE(parameter.name);
  switch (parameter.type) {
    case PLANREG_VALUE_INTEGER:
      return TypedParameter{parameter.name, parameter.integer};
    case PLANREG_VALUE_FLOAT:
      return TypedParameter{parameter.name, parameter.real};
    case PLANREG_VALUE_BOOLEAN:
      return TypedParameter{parameter.name, parameter.integer != 0};
    case PLANREG_VALUE_TEXT:
      PLANREG_REQUIRE(parameter.text);
      return TypedParameter{parameter.name, std::string_view(parameter.text)};
    default:
      return BadEnum("parameter.type", parameter.type);
  }
}

}  // namespace planreg::c

using namespace planreg;
using namespace planreg::c;

bool planreg_candidate_parameter(const planreg_selector* selector, const planreg_problem* problem,
                                 const planreg_candidate* candidate, size_t index,
                                 planreg_typed_parameter* parameter) {
  const Configuration configuration = ReadConfiguration(selector, problem, candidate);
  if (!parameter || index >= configuration.size()) return false;
  *parameter = ViewTypedParameter(configuration[index]);
  return true;
}

const void* planreg_candidate_payload(const planreg_selector* selector,
                                      const planreg_problem* problem,
                                      const planreg_candidate* candidate, size_t* size) {
  const auto payload = ReadConfiguration(selector, problem, candidate).payload();
  if (size) *size = payload.size();
  return payload.empty() ? nullptr : payload.data();
}
