// The input is a problem's text.
#include "lib/problem/normal.h"
#include "lib/problem/operation.h"
#include "lib/problem/text.h"
#include "lib/problem/variables.h"
#include "lib/problem/words.h"
#include "tests/fuzz/harness.h"
#include "tests/fuzz/targets.h"

namespace planreg::fuzz {

bool FuzzProblem(std::string_view input) {
  const Result<internal::ParsedProblem> parsed = internal::ParseProblem(input);
  if (!IsAccepted(parsed.status())) return false;
  const Problem& problem = parsed->problem;
  const std::string text = parsed->ToString();
  const internal::ParsedProblem again = Expected(internal::ParseProblem(text));
  Expect(again.ToString() == text, "printed text reads back as itself");
  Expect(again.problem.SameKey(problem), "printed text has the same key");
  Expect(Expected(Problem::Parse(problem.ToString())).SameKey(problem),
         "so has the text without unsupported options");
  Expect(Expected(internal::WithTraits(problem, problem.traits())).SameKey(problem),
         "a problem is the same with its own traits");
  Expect(problem.OperationCount() >= 0 && problem.ByteCount() >= 0, "counts are not negative");

  const std::string_view signature = internal::RequirementsOf(problem).signature;
  std::vector<std::string_view> names = internal::SizeNamesOf(signature);
  const auto add = [&](std::string_view list) {
    for (const std::string_view name : internal::SplitWords(list)) names.push_back(name);
  };
  add("direction flops bytes src_layout wei_layout dst_layout post_ops post0_alpha "
      "dst_scale_value");
  for (const internal::VariableGroup& group : internal::OperationOf(problem).variables)
    add(group.names);
  for (const std::string_view name : names) {
    const uint32_t id = internal::FindVariable(signature, name)->id;
    Expect(internal::ReadVariable(problem, id) == internal::ReadVariable(again.problem, id),
           "a variable has the same value after printing");
  }
  return true;
}

}  // namespace planreg::fuzz
