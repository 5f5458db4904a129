// The input is a problem's text.
#include "lib/problem/normal.h"
#include "lib/problem/text.h"
#include "lib/problem/variables.h"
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
  for (const std::string& name : internal::VariableNames(signature)) {
    const uint32_t id = internal::FindVariable(signature, name)->id;
    Expect(internal::ReadVariable(problem, id) == internal::ReadVariable(again.problem, id),
           "a variable has the same value after printing");
  }
  return true;
}

}  // namespace planreg::fuzz
