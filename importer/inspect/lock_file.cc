#include "importer/inspect/lock_file.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <set>

#include "importer/writer/external_kernel.h"
#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/problem/variables.h"
#include "lib/problem/words.h"
#include "lib/store/format.h"
#include "lib/store/parameters.h"

namespace planreg::importer {
namespace {

using Json = nlohmann::ordered_json;

OwnedParameterValue ReadLockedValue(const Json& value) {
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_string()) return value.get<std::string>();
  if (value.is_number_integer() && value.get<double>() < 0x1p63) return value.get<int64_t>();
  return value.get<double>();
}

std::vector<TypedParameter> ViewParameters(const KernelIdentity& identity) {
  std::vector<TypedParameter> parameters;
  for (const auto& [name, value] : identity.parameters) {
    parameters.push_back(
        {name, std::visit([](const auto& typed) { return ParameterValue(typed); }, value)});
  }
  return parameters;
}

Result<LockedPick> ReadLockLine(std::string_view line) {
  try {
    const Json object = Json::parse(line);
    PLANREG_ASSIGN(const Problem problem, Problem::Parse(object.at("problem").get<std::string>()));
    KernelIdentity identity{
        object.at("revision").get<std::string>(), {}, object.value("payload_hash", "")};
    for (const auto& [name, value] : object.at("parameters").get_ref<const Json::object_t&>())
      identity.parameters[name] = ReadLockedValue(value);
    return LockedPick{object.at("device").get<std::string>(), problem,
                      object.at("kernel").get<std::string>(), std::move(identity)};
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    return internal::Invalid("not a line of a lock file: {:.200}",
                             message.substr(message.find(']') + 2));
  }
}

std::string DescribeChange(const KernelIdentity& locked, const KernelIdentity& present) {
  std::set<std::string> changes;
  std::map<std::string, std::array<std::optional<TypedParameter>, 2>> sides;
  for (const int side : {0, 1}) {
    for (const TypedParameter& parameter : ViewParameters(side == 0 ? locked : present))
      sides[internal::LowerCase(parameter.name)][side] = parameter;
  }
  for (const auto& [key, pair] : sides) {
    const auto& [before, now] = pair;
    if (before && now && internal::ValuesMatch(before->value, now->value)) continue;
    changes.insert(fmt::format("{} was {} and is {}", before ? before->name : now->name,
                               before ? ToString(before->value) : "absent",
                               now ? ToString(now->value) : "absent"));
  }
  if (locked.revision != present.revision) {
    changes.insert(fmt::format("its revision was {} and is {}", locked.revision, present.revision));
  }
  if (locked.payload_hash != present.payload_hash) changes.insert("its payload differs");
  return fmt::format("has changed: {}", fmt::join(changes, ", "));
}

// In words that follow the kernel's name; empty if the pick holds.
std::string FindLockFault(Layers layers, const Selector& selector, const LockedPick& pick,
                          const std::optional<Query>& first_for) {
  const auto identity = FindIdentity(layers, pick.device, pick.problem, pick.kernel);
  if (!identity) return "is missing";
  if (*identity != pick.identity) return DescribeChange(pick.identity, *identity);
  std::string obstacle =
      FindObstacle(selector, pick.problem, pick.kernel, first_for.value_or(Query()));
  if (!obstacle.empty() || !first_for) return obstacle;
  Candidate first;
  if (!selector.Select(pick.problem, {&first, 1}, *first_for).ok()) return "is no longer offered";
  return first.kernel == pick.kernel ? "" : fmt::format("has given way to {}", first.kernel);
}

}  // namespace

bool KernelIdentity::operator==(const KernelIdentity& other) const {
  return revision == other.revision && payload_hash == other.payload_hash &&
         internal::AreSameParameters(ViewParameters(*this), ViewParameters(other));
}

KernelIdentity IdentityOf(const KernelView& kernel) {
  const schema::DescriptorT& descriptor = kernel.descriptor;
  KernelIdentity identity{.revision = kernel.family->record.revision};
  for (const auto& [name, value] : internal::ParametersOf(*kernel.family, descriptor)) {
    identity.parameters[std::string(name)] = internal::ToOwned(value);
  }
  if (!descriptor.payload.empty()) {
    identity.payload_hash =
        internal::ToHex(internal::HashBytes(internal::AsText(descriptor.payload)));
  }
  return identity;
}

std::optional<KernelIdentity> FindIdentity(Layers layers, std::string_view device,
                                           const Problem& like, std::string_view kernel) {
  for (const RegistryView& layer : layers) {
    const BucketView* bucket = layer.FindBucket(device, internal::RequirementsOf(like));
    if (!bucket) continue;
    const auto found = bucket->kernels.find(kernel);
    if (found != bucket->kernels.end()) return IdentityOf(found->second);
  }
  return std::nullopt;
}

Status WriteLockFile(const std::string& path, std::span<const LockedPick> picks) {
  std::set<std::string> lines;
  for (const LockedPick& pick : picks) {
    Json object = {{"device", pick.device},
                   {"problem", pick.problem.ToString()},
                   {"kernel", pick.kernel},
                   {"revision", pick.identity.revision},
                   {"parameters", Json::object()}};
    for (const auto& [name, value] : pick.identity.parameters) {
      object["parameters"][name] = std::visit([](const auto& typed) { return Json(typed); }, value);
    }
    if (!pick.identity.payload_hash.empty()) object["payload_hash"] = pick.identity.payload_hash;
    try {
      lines.insert(object.dump(-1, ' ', /*ensure_ascii=*/true));
    } catch (const Json::type_error&) {
      return internal::Invalid("cannot lock kernel {}: a name or a value is not UTF-8",
                               internal::Quoted(pick.kernel));
    }
  }
  return internal::ReplaceFile(path, fmt::format("{}\n", fmt::join(lines, "\n")));
}

Result<std::vector<LockedPick>> ParseLockFile(std::string_view text, std::string_view path) {
  std::vector<LockedPick> picks;
  size_t number = 0;
  for (std::string_view line : internal::SplitAt(text, '\n')) {
    ++number;
    line = internal::TrimSpace(line);
    if (line.empty() || line.starts_with('#')) continue;
    PLANREG_ASSIGN(LockedPick pick,
                   internal::At(fmt::format("{}:{}", path, number), ReadLockLine(line)));
    picks.push_back(std::move(pick));
  }
  if (picks.empty()) return internal::Invalid("{} holds no picks", path);
  return picks;
}

std::string FindObstacle(const Selector& selector, const Problem& problem, std::string_view kernel,
                         Query query) {
  query.kernel = kernel;
  Candidate first;
  if (!selector.Select(problem, {&first, 1}, query).ignored.kernel) return {};
  for (const KernelExplanation& known : selector.Explain(problem, query).kernels) {
    if (known.kernel == kernel && !known.obstacle.empty()) return known.obstacle;
  }
  return "is missing";
}

Result<std::vector<std::string>> CheckLock(Layers layers, std::span<const LockedPick> picks,
                                           const std::optional<Query>& first_for, Api api) {
  std::map<std::string, Result<Selector>> selectors;
  std::vector<std::string> faults;
  for (const LockedPick& pick : picks) {
    if (!selectors.contains(pick.device))
      selectors.emplace(pick.device, SelectorOver(layers, pick.device, api));
    const Result<Selector>& selector = selectors.at(pick.device);
    if (selector.status().code() != StatusCode::kUnknownDevice) PLANREG_TRY(selector.status());
    const std::string fault = selector.ok() ? FindLockFault(layers, *selector, pick, first_for)
                                            : "is missing, as " + selector.status().message();
    if (fault.empty()) continue;
    faults.push_back(
        fmt::format("{}: locked kernel {} {}", pick.problem.ToString(), pick.kernel, fault));
  }
  return faults;
}

Result<PickRequest> ChoosePicks(const RegistryView& registry, const std::string& device,
                                std::span<const WorkloadEntry> entries, const Query& query,
                                Api api) {
  PLANREG_ASSIGN(const Selector selector, SelectorOver({&registry, 1}, device, api));
  PickRequest request;
  for (const WorkloadEntry& entry : entries) {
    Candidate first{query.kernel};
    if (query.kernel.empty() && !selector.Select(entry.problem, {&first, 1}, query).ok()) {
      request.faults.push_back(fmt::format("{}: nothing fits: {}", entry.text,
                                           selector.Explain(entry.problem, query).reason));
      continue;
    }
    const auto identity = FindIdentity({&registry, 1}, device, entry.problem, first.kernel);
    if (!identity) {
      return internal::Error(StatusCode::kNotFound, "there is no kernel {} for {}", first.kernel,
                             internal::Describe(internal::RequirementsOf(entry.problem)));
    }
    request.picks.push_back({device, entry.problem, std::string(first.kernel), *identity});
    const std::string obstacle = FindObstacle(selector, entry.problem, first.kernel, query);
    if (obstacle.empty()) continue;
    request.faults.push_back(fmt::format("{}: {} {}", entry.text, first.kernel, obstacle));
  }
  return request;
}

Status DropRepeatedPicks(bool has_ranges, std::vector<LockedPick>* picks) {
  std::map<std::pair<std::string, std::string>, LockedPick> distinct;
  for (const LockedPick& pick : *picks) {
    const std::string key = has_ranges
                                ? internal::Describe(internal::RequirementsOf(pick.problem)) +
                                      internal::TraitsExpression(pick.problem)
                                : std::string(internal::CanonicalBytes(pick.problem));
    LockedPick& kept = distinct.try_emplace({pick.device, key}, pick).first->second;
    if (kept.kernel != pick.kernel) {
      return internal::Invalid("'{}' and '{}' share a pin, which cannot be both {} and {}",
                               kept.problem.ToString(), pick.problem.ToString(), kept.kernel,
                               pick.kernel);
    }
    if (pick.problem.ToString() < kept.problem.ToString()) kept = pick;
  }
  picks->clear();
  for (auto& [key, pick] : distinct) picks->push_back(std::move(pick));
  return {};
}

}  // namespace planreg::importer
