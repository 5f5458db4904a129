// A family of kernels, as its manifest describes it. docs/reference/families.md explains
// each field. Strings that are not names or file contents are expressions.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "planreg/plan.h"

namespace planreg {

struct NamedExpression {
  std::string name = {};
  std::string expression = {};
};

// A macro, a compiler option or a kernel argument. It is left out where `when` is 0.
struct SettingSpec {
  std::string name = {};         // The macro, the whole option, or the buffer.
  std::string expression = "0";  // For a tensor map, the name of one of the family's.
  std::string when = "1";
  PlanArgument::Kind kind = PlanArgument::Kind::kBuffer;
};

struct StepSpec {
  std::string kernel = {};
  std::string zero = {};  // In place of a kernel: the buffer to fill with zeros.
  std::string when = "1";
  std::vector<std::string> sources = {};  // Names of FamilySpec::sources.
  std::vector<SettingSpec> defines = {};
  std::vector<SettingSpec> options = {};
  std::vector<std::string> global = {};
  std::vector<std::string> local = {};
  std::string local_bytes = "0";
  std::vector<SettingSpec> arguments = {};
  // These are for a family in CUDA C++.
  std::string shared_bytes = "0";
  std::vector<std::string> cluster = {};
  std::string dependent_launch = "0";
};

// The fields are those of TensorMap. With corners, it is an im2col map.
struct TensorMapSpec {
  std::string name = {};
  std::string element_bytes = "src_size";
  std::vector<std::string> sizes = {};
  std::vector<std::string> strides_bytes = {};
  std::vector<std::string> box = {};
  std::vector<std::string> element_strides = {};
  std::vector<std::string> lower_corner = {};
  std::vector<std::string> upper_corner = {};
  std::string swizzle_bytes = "0";
  std::string l2_promotion_bytes = "128";
  std::string rounds_to_tf32 = "0";
};

struct TensorSpec {
  std::string name = {};
  std::vector<std::string> shape = {};
  std::string type = "src_type";
  BufferRole role = BufferRole::kInput;
  std::vector<std::string> range = {};  // Empty, or an input's lowest and highest value.
};

struct SourceFile {
  std::string name = {};
  std::string text = {};
};

struct InterpolationTable {
  std::string name = {};
  std::vector<std::pair<double, double>> points = {};
};

enum class CostModel : uint8_t { kGeneric = 0, kTiled = 1, kNone = 2, kAnalytic = 3 };

struct FamilySpec {
  std::string name = {};
  std::string description = {};
  std::string operation = {};
  std::vector<std::string> dimensions = {};  // These two are for a custom operation.
  std::vector<TensorSpec> tensors = {};
  bool is_fallback = false;

  std::vector<std::string> parameters = {};
  std::string label = {};
  std::vector<std::string> constraints = {};
  std::vector<std::string> reqs = {};
  std::string deterministic = "1";
  std::string exact_only = "0";
  std::vector<NamedExpression> values = {};
  std::vector<InterpolationTable> tables = {};

  std::string src_layout = "0";
  std::string wei_layout = "0";
  std::string dst_layout = "0";
  std::vector<NamedExpression> scratch = {};
  std::vector<SourceFile> sources = {};
  std::vector<StepSpec> steps = {};

  CostModel cost_model = CostModel::kGeneric;
  std::vector<NamedExpression> terms = {};
  std::vector<NamedExpression> features = {};
  std::vector<NamedExpression> explain = {};

  Api api = Api::kOpenCl;
  std::vector<TensorMapSpec> tensor_maps = {};
  std::vector<std::string> tolerance = {};  // Empty, or the relative and the absolute one.
};

}  // namespace planreg
