#include "tools/regtool/output/plan_output.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

namespace planreg::regtool {
namespace {

std::string_view RoleWord(BufferRole role) {
  constexpr std::string_view kWords[] = {"input", "output", "input_output", "scratch", "constant"};
  return kWords[static_cast<size_t>(role)];
}

std::vector<std::string_view> BuffersOf(const Plan& plan, const PlanStep& step) {
  std::vector<std::string_view> names;
  if (step.zeroed_buffer >= 0) names.push_back(plan.buffers()[step.zeroed_buffer].name);
  for (const PlanArgument& argument : step.arguments) {
    if (argument.kind == PlanArgument::Kind::kBuffer && argument.buffer >= 0)
      names.push_back(plan.buffers()[argument.buffer].name);
  }
  return names;
}

std::string GridText(std::span<const size_t> sizes) {
  while (sizes.size() > 1 && sizes.back() == 1) sizes = sizes.first(sizes.size() - 1);
  return fmt::format("{}", fmt::join(sizes, "x"));
}

Json ParametersToJson(std::span<const Parameter> parameters) {
  Json object = Json::object();
  for (const Parameter& parameter : parameters)
    object[std::string(parameter.name)] = parameter.value;
  return object;
}

// A term called "bnorm_apply.read" belongs to the launch bnorm_apply.
void PrintLaunchShares(std::span<const Parameter> terms_ns) {
  std::vector<Parameter> launches;
  double total_ns = 0;
  for (const auto& [name, time_ns] : terms_ns) {
    const std::string_view launch = name.substr(0, name.find('.'));
    if (launch == name) continue;
    auto known = std::find_if(launches.begin(), launches.end(),
                              [&](const Parameter& entry) { return entry.name == launch; });
    if (known == launches.end()) known = launches.insert(known, {launch});
    known->value += time_ns;
    total_ns += time_ns;
  }
  if (launches.empty()) return;
  Table table({"launch", ">time", ">share"});
  for (const auto& [name, time_ns] : launches) {
    table.AddRow(
        {std::string(name), FormatTime(time_ns), fmt::format("{:.0f}%", 100 * time_ns / total_ns)});
  }
  PrintLine();
  table.Print("    ");
}

void PrintCost(const KernelExplanation& kernel) {
  PrintHeading(fmt::format("  {}", kernel.kernel));
  Table table({"term", ">time", "", "fact", ">value"});
  for (size_t i = 0; i < std::max(kernel.terms_ns.size(), kernel.facts.size()); ++i) {
    std::vector<std::string> row(5);
    if (i < kernel.terms_ns.size()) {
      const auto [name, time_ns] = kernel.terms_ns[i];
      row[0] = name;
      row[1] = (time_ns < 0 ? "-" : "") + FormatTime(std::abs(time_ns));
    }
    if (i < kernel.facts.size()) {
      const auto [name, value] = kernel.facts[i];
      row[3] = name;
      row[4] =
          value == std::floor(value) ? fmt::format("{:.0f}", value) : fmt::format("{:.3f}", value);
    }
    table.AddRow(std::move(row));
  }
  table.Print("    ");
  PrintLaunchShares(kernel.terms_ns);
}

}  // namespace

void PrintPlan(const Plan& plan, std::span<const double> step_ns) {
  if (plan.steps().empty()) {
    return PrintLine(fmt::format("    launched by the engine, with a payload of {}",
                                 FormatBytes(static_cast<double>(plan.payload().size()))));
  }
  Table buffers({"buffer", "role", ">size", "type", "layout"});
  for (const PlanBuffer& buffer : plan.buffers()) {
    buffers.AddRow({std::string(buffer.name), std::string(RoleWord(buffer.role)),
                    FormatBytes(static_cast<double>(buffer.bytes)),
                    buffer.is_tensor() ? std::string(ToString(buffer.type)) : "",
                    buffer.is_tensor() ? buffer.layout.ToString() : ""});
  }
  buffers.Print("    ");
  Table steps({"step", "global", "local", "buffers", step_ns.empty() ? "" : ">time", ""});
  for (size_t i = 0; i < plan.steps().size(); ++i) {
    const PlanStep& step = plan.steps()[i];
    const bool launches = !step.kernel.empty();
    steps.AddRow({launches ? std::string(step.kernel) : "zero-fill",
                  launches ? GridText(step.global) : "", launches ? GridText(step.local) : "",
                  fmt::format("{}", fmt::join(BuffersOf(plan, step), " ")),
                  step_ns.empty() ? "" : FormatTime(step_ns[i]), step.once ? "once" : ""});
  }
  steps.Print("    ");
}

Json PlanToJson(const Plan& plan, std::span<const double> step_ns) {
  Json buffers = Json::array();
  for (const PlanBuffer& buffer : plan.buffers()) {
    buffers.push_back(
        {{"name", buffer.name}, {"role", RoleWord(buffer.role)}, {"bytes", buffer.bytes}});
    if (!buffer.is_tensor()) continue;
    buffers.back()["type"] = ToString(buffer.type);
    buffers.back()["layout"] = buffer.layout.ToString();
  }
  Json steps = Json::array();
  for (const PlanStep& step : plan.steps()) {
    Json object = {{"kernel", step.kernel},
                   {"global", step.global},
                   {"local", step.local},
                   {"buffers", BuffersOf(plan, step)},
                   {"once", step.once}};
    if (!step_ns.empty()) object["time_ns"] = step_ns[steps.size()];
    steps.push_back(std::move(object));
  }
  return {{"family", plan.family()},
          {"parameters", ParametersToJson(plan.parameters())},
          {"buffers", buffers},
          {"steps", steps}};
}

Json ConfigurationToJson(const Configuration& configuration) {
  Json object = Json::object();
  for (const auto [name, value] : configuration)
    object[std::string(name)] = std::visit([](auto typed) { return Json(typed); }, value);
  return object;
}

void PrintExplanation(const Explanation& explanation, size_t detailed) {
  for (const std::string& note : explanation.notes) PrintLine("  note: " + note);
  Table fitting({">modelled", ">measured", "state", "kernel"});
  Table others({"state", "kernel", "ruled out by"});
  size_t fit_count = 0;
  for (const KernelExplanation& kernel : explanation.kernels) {
    if (!kernel.obstacle.empty()) {
      others.AddRow({std::string(kernel.state), std::string(kernel.kernel), kernel.obstacle});
      continue;
    }
    if (fit_count++ < detailed) PrintCost(kernel);
    fitting.AddRow({FormatTime(kernel.modelled_ns),
                    kernel.measured_ns > 0 ? FormatTime(kernel.measured_ns) : "-",
                    std::string(kernel.state), std::string(kernel.kernel)});
  }
  for (const Table* table : {&fitting, &others}) {
    if (table->empty()) continue;
    PrintLine();
    table->Print("  ");
  }
}

Json ExplanationToJson(const Explanation& explanation) {
  Json kernels = Json::array();
  for (const KernelExplanation& kernel : explanation.kernels) {
    Json object = {{"kernel", kernel.kernel},
                   {"family", kernel.family},
                   {"state", kernel.state},
                   {"parameters", ParametersToJson(kernel.parameters)},
                   {"typed_parameters", ConfigurationToJson(kernel.configuration)}};
    if (kernel.obstacle.empty()) {
      object["modelled_ns"] = kernel.modelled_ns;
      if (kernel.measured_ns > 0) object["measured_ns"] = kernel.measured_ns;
      object["terms_ns"] = ParametersToJson(kernel.terms_ns);
      object["facts"] = ParametersToJson(kernel.facts);
    } else {
      object["obstacle"] = kernel.obstacle;
    }
    kernels.push_back(std::move(object));
  }
  return {{"notes", explanation.notes}, {"kernels", kernels}};
}

}  // namespace planreg::regtool
