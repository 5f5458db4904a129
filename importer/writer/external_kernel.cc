#include "importer/writer/external_kernel.h"

#include <fmt/format.h>

#include "importer/writer/bucket_program.h"
#include "importer/writer/cost_recipe.h"
#include "importer/writer/family_compiler.h"
#include "lib/base/error.h"
#include "lib/problem/words.h"
#include "lib/store/parameters.h"

namespace planreg::internal {
namespace {

using NamedNumbers = ByName<double>;

std::unique_ptr<schema::TypedParameterT> EncodeParameter(const TypedParameter& parameter) {
  auto record = std::make_unique<schema::TypedParameterT>();
  record->name = parameter.name;
  record->type = static_cast<schema::ValueType>(parameter.value.index());
  if (const auto* integer = std::get_if<int64_t>(&parameter.value)) record->integer = *integer;
  if (const auto* real = std::get_if<double>(&parameter.value)) record->real = *real;
  if (const auto* truth = std::get_if<bool>(&parameter.value)) record->integer = *truth ? 1 : 0;
  if (const auto* text = std::get_if<std::string_view>(&parameter.value)) record->text = *text;
  return record;
}

Status CheckNumbers(const NamedNumbers& numbers) {
  const bool has_tiles =
      numbers.contains("tile_m") || numbers.contains("tile_n") || numbers.contains("tile_k");
  for (const auto& [name, value] : numbers) {
    const bool is_count = has_tiles && IsCountParameter(name);
    if (!std::isfinite(value) || (is_count && (value < 1 || value != std::floor(value)))) {
      return Invalid("{} is {}, and must be {}", name, value,
                     is_count ? "a positive integer" : "finite");
    }
  }
  return {};
}

// Returns the names of the numbers.
Result<std::vector<std::string>> EncodeParameters(const ExternalKernel& kernel,
                                                  schema::DescriptorT* descriptor) {
  constexpr size_t kMaxParameters = 64;
  const size_t count = kernel.parameters.size() + kernel.typed_parameters.size();
  if (count > kMaxParameters)
    return Error(StatusCode::kLimitExceeded, "it has more than {} parameters", kMaxParameters);
  NamedNumbers numbers;
  std::vector<TypedParameter> all;
  all.reserve(count);
  for (const auto& [name, value] : kernel.parameters) {
    numbers[name] = value;
    all.push_back({name, ValueOfNumber(value)});
  }
  for (const auto& [name, value] : kernel.typed_parameters) {
    all.push_back({name, std::visit([](const auto& held) { return ParameterValue(held); }, value)});
    const auto record = EncodeParameter(all.back());
    if (name.empty() || (name + record->text).find('\0') != std::string::npos)
      return Invalid("a parameter has no name, or a zero byte in its name or text");
    if (record->type == schema::ValueType::Text) continue;
    numbers[LowerCase(name)] = record->real + static_cast<double>(record->integer);
  }
  ByName<TypedParameter> sorted;
  bool numbers_say_all = true;
  for (const TypedParameter& parameter : all) {
    const auto [kept, is_new] = sorted.try_emplace(LowerCase(parameter.name), parameter);
    if (kept->second.name != parameter.name) {
      return Invalid("parameters {} and {} differ only in case", kept->second.name, parameter.name);
    }
    if (!is_new) return Invalid("it has two values for {}", parameter.name);
    const auto number = numbers.find(parameter.name);
    numbers_say_all &= number != numbers.end() && ValueOfNumber(number->second) == parameter.value;
  }
  PLANREG_TRY(CheckNumbers(numbers));
  for (const auto& [folded_name, parameter] : sorted) {
    if (!numbers_say_all) descriptor->typed_parameters.push_back(EncodeParameter(parameter));
  }
  std::vector<std::string> names;
  for (const auto& [name, value] : numbers) {
    names.push_back(name);
    descriptor->parameters.push_back(value);
  }
  return names;
}

std::string ExternalFamilyKey(std::string_view signature, const DeclaredKernel& kernel) {
  const StatedCost& cost = kernel.stated_cost;
  std::string key = fmt::format("{}\n{}", signature, fmt::join(kernel.number_names, "\n"));
  for (const auto& [name, text] : cost.values) key += fmt::format("\nvalue {} = {}", name, text);
  for (const auto& [name, text] : cost.terms_ns) key += fmt::format("\nterm {} = {}", name, text);
  return key;
}

}  // namespace

Result<DeclaredKernel> DeclareKernel(const ExternalKernel& kernel) {
  if (kernel.name.empty()) return Invalid("a kernel needs a name");
  DeclaredKernel declared{.stated_cost = kernel.stated_cost};
  schema::DescriptorT& descriptor = declared.descriptor;
  PLANREG_ASSIGN(declared.number_names, EncodeParameters(kernel, &descriptor));
  descriptor.name = kernel.name;
  descriptor.payload.assign(kernel.payload.begin(), kernel.payload.end());
  descriptor.given_reqs = kernel.reqs;
  if (kernel.workspace_bytes != "0") descriptor.given_workspace = kernel.workspace_bytes;
  descriptor.deterministic = kernel.deterministic;
  descriptor.any_traits = kernel.any_traits;
  return declared;
}

Result<DraftKernel*> PlaceExternalKernel(const DeclaredKernel& kernel, Contents* contents,
                                         DraftBucket* bucket) {
  const std::string& signature = bucket->name.signature;
  auto& family = contents->external_families[ExternalFamilyKey(signature, kernel)];
  if (!family) {
    PLANREG_ASSIGN(Family compiled,
                   CompileExternalFamily(signature, kernel.number_names, kernel.stated_cost));
    family = std::make_shared<Family>(std::move(compiled));
  }
  schema::DescriptorT descriptor = kernel.descriptor;
  PLANREG_TRY(BucketProgram(signature).Add(*family, {}, &descriptor));
  const auto known = bucket->kernels.find(descriptor.name);
  if (known != bucket->kernels.end()) {
    if (!bucket->FamilyOf(known->second).record.is_external)
      return Invalid("a descriptor of family {} has that name", known->second.family_id);
    for (const auto& extension : known->second.descriptor.extensions)
      RecordExtension(*extension, &descriptor);
  }
  PLANREG_TRY(CheckRoomForKernel(family, descriptor, bucket));
  AdoptFamily(family, bucket);
  DraftKernel& placed = bucket->kernels[descriptor.name];
  placed.family_id = family->record.id;
  placed.descriptor = std::move(descriptor);
  return &placed;
}

OwnedParameterValue ToOwned(const ParameterValue& value) {
  if (const auto* integer = std::get_if<int64_t>(&value)) return *integer;
  if (const auto* real = std::get_if<double>(&value)) return *real;
  if (const auto* truth = std::get_if<bool>(&value)) return *truth;
  return std::string(std::get<std::string_view>(value));
}

}  // namespace planreg::internal
