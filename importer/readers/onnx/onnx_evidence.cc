#include "importer/readers/onnx/onnx_evidence.h"

#include <fmt/core.h>

#include <utility>

#include "lib/problem/words.h"

namespace planreg::importer {
namespace {

constexpr size_t kMaxShapeWarnings = 5;

// The shape that the declaration makes of `known`. Exporters also write a scalar, or a size of 0,
// for what they do not know.
std::vector<int64_t> AsDeclared(std::vector<int64_t> known, const DeclaredTensor& declared) {
  if (!declared.dims || declared.dims->empty()) return known;
  if (declared.dims->size() != known.size()) return declared.is_whole() ? *declared.dims : known;
  for (size_t axis = 0; axis < known.size(); ++axis) {
    if ((*declared.dims)[axis] > 0) known[axis] = (*declared.dims)[axis];
  }
  return known;
}

}  // namespace

std::string DescribeOnnxShape(const std::vector<int64_t>& dims) {
  std::string text;
  for (const int64_t size : dims) {
    text += (text.empty() ? "" : "x") + (size < 0 ? "?" : std::to_string(size));
  }
  return text.empty() ? "a scalar" : text;
}

Result<OnnxTensor> ShapeJudge::Weigh(std::string_view tensor, ShapeEvidence evidence) {
  const DeclaredTensor& declared = evidence.declared;
  const Result<OnnxTensor>& inferred = evidence.inferred;
  if (!inferred.ok() && !evidence.profiled && !declared.is_whole()) return inferred;
  OnnxTensor result = inferred.ok()       ? *inferred
                      : evidence.profiled ? *evidence.profiled
                                          : OnnxTensor{declared.type, *declared.dims};
  // A profile has the type that the runtime computed in, which need not be the model's.
  if (declared.type != OnnxType::kUndefined) result.type = declared.type;

  std::vector<int64_t> best = evidence.profiled ? evidence.profiled->dims : result.dims;
  std::vector<int64_t> as_declared = AsDeclared(best, declared);
  const auto by_model = [&] { return "the model declares " + DescribeOnnxShape(*declared.dims); };
  const auto by_inference = [&] { return "inference gives " + DescribeOnnxShape(result.dims); };
  if (evidence.profiled) {
    if (as_declared != best || result.dims != best) {
      Disagree(tensor, "the profile has " + DescribeOnnxShape(best),
               as_declared != best ? by_model() : by_inference());
    }
  } else if (as_declared != best) {
    // Opening a model's batch by editing its inputs leaves the old one in the other declarations.
    if (as_declared.size() == best.size() && best[0] == evidence.open_batch)
      as_declared[0] = best[0];
    if (as_declared == best) {
      Disagree(tensor, by_inference(), by_model() + ", for another batch");
    } else {
      Disagree(tensor, by_model(), by_inference());
    }
    best = std::move(as_declared);
  }
  if (best != result.dims) result.values.reset();
  result.dims = std::move(best);
  return result;
}

void ShapeJudge::Disagree(std::string_view tensor, std::string_view taken, std::string_view other) {
  if (!tensors_.emplace(tensor).second || first_warnings_.size() == kMaxShapeWarnings) return;
  first_warnings_.push_back(
      fmt::format("warning: the shapes of {} disagree: {}, which is taken, but {}",
                  internal::Quoted(tensor), taken, other));
}

std::vector<std::string> ShapeJudge::Warnings() const {
  std::vector<std::string> warnings = first_warnings_;
  if (tensors_.size() > warnings.size()) {
    warnings.push_back(
        fmt::format("warning: so do the shapes of {} more", tensors_.size() - warnings.size()));
  }
  return warnings;
}

}  // namespace planreg::importer
