#include <deque>
#include <memory>

#include "lib/api/c/selectors.h"

struct planreg_explanation {
  std::vector<planreg_kernel_explanation> kernels;
  std::vector<std::string> notes;
  std::string reason;

  // The kernels point into these. A deque never moves its entries.
  std::deque<std::string> texts;
  std::deque<std::vector<planreg_parameter>> lists;
  std::deque<std::vector<planreg_typed_parameter>> typed_lists;

  const char* Keep(std::string_view text) { return texts.emplace_back(text).c_str(); }

  const planreg_parameter* Keep(const std::vector<planreg::Parameter>& parameters) {
    std::vector<planreg_parameter>& list = lists.emplace_back();
    for (const auto& [name, value] : parameters) list.push_back({Keep(name), value});
    return list.data();
  }

  const planreg_typed_parameter* Keep(const planreg::Configuration& configuration) {
    std::vector<planreg_typed_parameter>& list = typed_lists.emplace_back();
    for (const planreg::TypedParameter parameter : configuration) {
      planreg_typed_parameter& kept = list.emplace_back(planreg::c::ViewTypedParameter(parameter));
      kept.name = Keep(kept.name);
      kept.text = Keep(kept.text);
    }
    return list.data();
  }

  void Add(const planreg::KernelExplanation& kernel) {
    kernels.push_back({.kernel = Keep(kernel.kernel),
                       .family = Keep(kernel.family),
                       .state = Keep(kernel.state),
                       .parameters = Keep(kernel.parameters),
                       .parameter_count = kernel.parameters.size(),
                       .obstacle = Keep(kernel.obstacle),
                       .terms_ns = Keep(kernel.terms_ns),
                       .term_count = kernel.terms_ns.size(),
                       .modelled_ns = kernel.modelled_ns,
                       .measured_ns = kernel.measured_ns,
                       .facts = Keep(kernel.facts),
                       .fact_count = kernel.facts.size(),
                       .typed_parameters = Keep(kernel.configuration),
                       .typed_parameter_count = kernel.configuration.size()});
  }
};

using namespace planreg;
using namespace planreg::c;

planreg_status planreg_explain(const planreg_selector* selector, const planreg_problem* problem,
                               const planreg_query* query, planreg_explanation** explanation,
                               planreg_error** error) {
  return Produce(explanation, "explanation", error, [&]() -> Result<planreg_explanation*> {
    PLANREG_REQUIRE(selector);
    PLANREG_TRY(CheckFilled(problem));
    QueryReader reader;
    Query read;
    PLANREG_TRY(reader.Read(query, &read));
    Explanation explained = selector->value.Explain(*problem->value, read);
    auto handle = std::make_unique<planreg_explanation>();
    for (const KernelExplanation& kernel : explained.kernels) handle->Add(kernel);
    handle->notes = std::move(explained.notes);
    handle->reason = std::move(explained.reason);
    return handle.release();
  });
}

void planreg_explanation_destroy(planreg_explanation* explanation) { delete explanation; }

const planreg_kernel_explanation* planreg_explanation_kernel(const planreg_explanation* explanation,
                                                             size_t index) {
  return explanation ? ItemAt(explanation->kernels, index) : nullptr;
}

const char* planreg_explanation_note(const planreg_explanation* explanation, size_t index) {
  const std::string* note = explanation ? ItemAt(explanation->notes, index) : nullptr;
  return note ? note->c_str() : nullptr;
}

const char* planreg_explanation_reason(const planreg_explanation* explanation) {
  return explanation ? explanation->reason.c_str() : "";
}
