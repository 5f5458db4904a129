// The rows of PyTorch's TunableOp files, tuned or not:
//   GemmStridedBatchedTunableOp_float_TN,tn_50_50_64_B_12_ld_768_768_50,Gemm_Rocblas_1,0.04
#include <algorithm>

#include "importer/readers/logs/log_formats.h"
#include "lib/base/error.h"
#include "lib/problem/words.h"

namespace planreg::importer {
namespace {

constexpr std::string_view kTunableMarker = "TunableOp_";

std::optional<LogRecord> FindTunableRecord(std::string_view line) {
  size_t start = line.find(kTunableMarker);
  if (start == std::string_view::npos) {
    start = line.find("PT_VERSION");
    const bool is_validator = start != std::string_view::npos &&
                              line.substr(0, start).find("Validator") != std::string_view::npos;
    return is_validator ? std::optional(LogRecord{.text = line.substr(start)}) : std::nullopt;
  }
  const auto is_letter = [](char c) { return internal::IsLower(internal::LowerCase(c)); };
  while (start > 0 && is_letter(line[start - 1])) --start;
  RecordFields fields(line.substr(start));
  const std::string_view operation = fields.Next();
  // A row's first field ends in its two transpositions. Anything else only mentions the name.
  const std::string_view ending = operation.substr(operation.rfind('_') + 1);
  if (!internal::HasWord("NN NT TN TT", ending)) return std::nullopt;
  fields.Next();
  return LogRecord{operation, fields.taken()};
}

// A call of column-major BLAS: C[m, n] = A[m, k] * B[k, n].
struct BlasCall {
  bool transposes_a = false;
  bool transposes_b = false;
  int64_t m = 0, n = 0, k = 0;
  int64_t batch = 0;                  // 0 if the call is not batched.
  int64_t lda = 0, ldb = 0, ldc = 0;  // 0 in older files, which omit them.
  int64_t scales_rows = 0;
  std::string bias_type = "none";
};

Result<BlasCall> ParseBlasCall(std::string_view signature) {
  const std::string lower = internal::LowerCase(signature);
  const std::vector<std::string_view> parts = internal::SplitAt(lower, '_');
  size_t next = 1;
  bool is_valid = internal::HasWord("nn nt tn tt", parts[0]);
  const auto take_numbers = [&](std::initializer_list<int64_t*> targets) {
    for (int64_t* target : targets) {
      *target = next < parts.size() ? internal::ToInteger(parts[next++]).value_or(-1) : -1;
      is_valid = is_valid && *target >= 0 && *target <= INT32_MAX;
    }
  };
  BlasCall call = {lower.starts_with('t'), parts[0].ends_with('t')};
  take_numbers({&call.m, &call.n, &call.k});
  while (is_valid && next < parts.size()) {
    const std::string_view key = parts[next++];
    if (key == "b") {
      take_numbers({&call.batch});
    } else if (key == "ld") {
      take_numbers({&call.lda, &call.ldb, &call.ldc});
    } else if (key == "rw") {
      take_numbers({&call.scales_rows});
    } else if (key == "bias" && next < parts.size()) {
      call.bias_type = parts[next++];
    } else {
      is_valid = false;
    }
  }
  if (is_valid) return call;
  return internal::Invalid("{} is not of the form tn_M_N_K_ld_A_B_C", internal::Quoted(signature));
}

// Reads PyTorch's names of types, in lower case and joined by underscores.
Result<std::vector<std::string_view>> ParseTorchTypes(std::string_view names) {
  constexpr std::pair<std::string_view, std::string_view> kTypes[] = {{"float8_e4m3fn", "f8_e4m3"},
                                                                      {"float8_e5m2", "f8_e5m2"},
                                                                      {"float", "f32"},
                                                                      {"tf32", "f32"},
                                                                      {"half", "f16"},
                                                                      {"bfloat16", "bf16"},
                                                                      {"double", "f64"}};
  std::vector<std::string_view> types;
  for (std::string_view rest = names; !rest.empty() || types.empty();) {
    const auto* found = std::find_if(std::begin(kTypes), std::end(kTypes), [&](const auto& type) {
      const size_t size = type.first.size();
      return rest.starts_with(type.first) && (rest.size() == size || rest[size] == '_');
    });
    if (found == std::end(kTypes)) {
      return internal::Invalid("the type {} is not supported", internal::Quoted(names));
    }
    types.push_back(found->second);
    rest.remove_prefix(std::min(found->first.size() + 1, rest.size()));
  }
  return types;
}

// One operand of the row-major product.
struct BlasMatrix {
  int64_t rows;
  int64_t columns;
  bool is_transposed;
  int64_t leading;
};

// Sets the tag of a dense matrix; returns the strides of any other. The file does not record the
// distance between the matrices of a batch, so they are taken to follow one another.
std::string SetBlasLayout(const BlasMatrix& matrix, bool is_batched, std::string_view tag_option,
                          ProblemText& problem) {
  const auto [inner, outer] = matrix.is_transposed ? std::pair(matrix.rows, matrix.columns)
                                                   : std::pair(matrix.columns, matrix.rows);
  if (matrix.leading == 0 || matrix.leading == inner || outer == 1) {
    constexpr std::string_view kTags[2][2] = {{"ab", "ba"}, {"abc", "acb"}};
    problem.Set(tag_option, kTags[is_batched][matrix.is_transposed]);
    return "";
  }
  return (is_batched ? fmt::format("{}x", matrix.leading * outer) : "") +
         (matrix.is_transposed ? fmt::format("1x{}", matrix.leading)
                               : fmt::format("{}x1", matrix.leading));
}

// PyTorch's tensors are row-major, so it asks BLAS for the transposed product: B is its source, A
// its weights, and m and n swap.
ProblemText RowMajorProduct(const BlasCall& call) {
  const bool is_batched = call.batch > 0;
  const std::string batch = is_batched ? fmt::format("{}x", call.batch) : "";
  ProblemText problem = {
      "matmul", {}, fmt::format("{0}{1}x{2}:{0}{2}x{3}", batch, call.n, call.k, call.m)};
  const std::string src =
      SetBlasLayout({call.n, call.k, call.transposes_b, call.ldb}, is_batched, "stag", problem);
  const std::string wei =
      SetBlasLayout({call.k, call.m, call.transposes_a, call.lda}, is_batched, "wtag", problem);
  const std::string dst =
      SetBlasLayout({call.n, call.m, false, call.ldc}, is_batched, "dtag", problem);
  if (!(src + wei + dst).empty()) problem.Set("strides", fmt::format("{}:{}:{}", src, wei, dst));
  return problem;
}

Translation TranslateTunableRecord(std::string_view text) {
  RecordFields fields(text);
  const std::string_view operation = fields.Next();
  const size_t marker = operation.find(kTunableMarker);
  const std::string_view kind = operation.substr(0, marker);
  if (!internal::HasWord("Gemm GemmAndBias GemmStridedBatched ScaledGemm", kind)) {
    return std::vector<ProblemText>();
  }
  const std::string_view rest = operation.substr(marker + kTunableMarker.size());
  const std::string type_names = internal::LowerCase(rest.substr(0, rest.rfind('_')));
  PLANREG_ASSIGN(const auto types, ParseTorchTypes(type_names));  // One, or those of A, B and C.
  PLANREG_ASSIGN(const BlasCall call, ParseBlasCall(fields.Next()));

  ProblemText problem = RowMajorProduct(call);
  problem.Set("dt", fmt::format("{}:{}:{}", types[types.size() / 2], types.front(), types.back()));
  if (type_names == "tf32") problem.Set("attr-fpmath", "tf32");
  if (kind == "GemmAndBias") problem.Set("bia-dt", types.back());
  if (call.bias_type != "none") {
    PLANREG_ASSIGN(const auto bias_types, ParseTorchTypes(call.bias_type));
    problem.Set("bia-dt", bias_types.front());
  }
  if (kind == "ScaledGemm") {
    problem.Set("attr-scales",
                call.scales_rows != 0 ? "src:1+wei:per_oc" : "src:common+wei:common");
  }
  return std::vector{std::move(problem)};
}

}  // namespace

constinit const LogFormat kTunableOpFormat = {"TunableOp", FindTunableRecord,
                                              TranslateTunableRecord};

}  // namespace planreg::importer
