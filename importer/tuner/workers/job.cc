#include "importer/tuner/workers/job.h"

#include <nlohmann/json.hpp>

namespace planreg::importer {
namespace {

// A compiler's log can be long, and need not be UTF-8.
constexpr size_t kMaxMessageBytes = 2000;

std::string ToLine(const nlohmann::json& fields) {
  return fields.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

Status WriteOutcome(std::string_view device, std::string_view kernel, const Problem& problem,
                    const Outcome& outcome, bool is_exact, Writer* writer) {
  return outcome.failure
             ? writer->AddFailure(device, kernel, problem, *outcome.failure, outcome.message)
             : writer->AddTiming(device, kernel, problem,
                                 {outcome.time_ns, outcome.spread, is_exact});
}

std::string EncodeOutcome(const Outcome& outcome) {
  return ToLine({outcome.failure ? static_cast<int>(*outcome.failure) : -1,
                 outcome.is_unknown ? 1 : 0, outcome.message.substr(0, kMaxMessageBytes),
                 outcome.time_ns, outcome.spread, outcome.calibration, outcome.thread_limit});
}

std::optional<Outcome> DecodeOutcome(std::string_view line) try {
  const auto fields = nlohmann::json::parse(line);
  Outcome outcome{std::nullopt, fields.at(1) != 0, fields.at(2),
                  fields.at(3), fields.at(4),      fields.at(5)};
  if (const int failure = fields.at(0); failure >= 0)
    outcome.failure = static_cast<Failure>(failure);
  if (fields.size() > 6) outcome.thread_limit = fields[6];  // Older journals lack it.
  return outcome;
} catch (const nlohmann::json::exception&) {
  return std::nullopt;
}

std::string EncodeRequest(const Job& job, const std::string& registry, Weights weights) {
  // A path is bytes, not text.
  return ToLine({job.kind, std::vector<uint8_t>(registry.begin(), registry.end()), job.kernel,
                 job.problem ? job.problem->ToString() : "", job.cut_off_ns, weights});
}

std::optional<Request> DecodeRequest(std::string_view line) try {
  const auto fields = nlohmann::json::parse(line);
  const std::vector<uint8_t> path = fields.at(1);
  return Request{fields.at(0), {path.begin(), path.end()}, fields.at(2), fields.at(3), fields.at(4),
                 fields.at(5)};
} catch (const nlohmann::json::exception&) {
  return std::nullopt;
}

}  // namespace planreg::importer
