// The lines that oneDNN 2.x and 3.x print under ONEDNN_VERBOSE.
#include <algorithm>

#include "importer/readers/logs/log_formats.h"
#include "lib/base/error.h"
#include "lib/problem/words.h"

namespace planreg::importer {
namespace {

struct VerboseLine {
  std::string_view event;  // "exec", "info", "create:cache_miss" and so on.
  std::string_view primitive;
  std::string_view propagation;
  std::string_view tensors;
  std::string_view attributes;
  std::string_view auxiliary;
  std::string_view descriptor;
  bool is_complete = false;
  std::string_view text;  // What was read: up to the time, or to an event other than "exec".
};

// `text` starts at the event, or at any field before it.
VerboseLine SplitVerboseLine(std::string_view text) {
  RecordFields fields(text);
  VerboseLine line;
  const auto precedes_event = [](std::string_view field) {
    const bool is_timestamp = !field.empty() && internal::IsDigit(field.front());
    return is_timestamp || field.ends_with("_verbose") || field == "v1" || field == "v0" ||
           field == "primitive";
  };
  do {
    line.event = fields.Next();
  } while (precedes_event(line.event));
  if (line.event == "exec") {
    fields.Next();  // The engine.
    line.primitive = fields.Next();
    fields.Next();  // The implementation.
    for (std::string_view* field :
         {&line.propagation, &line.tensors, &line.attributes, &line.auxiliary, &line.descriptor}) {
      *field = fields.Next();
    }
    line.is_complete = fields.has_more();
  }
  line.text = fields.taken();
  return line;
}

// Finds the "dnn" of onednn_verbose, dnnl_verbose or mkldnn_verbose, where a separator follows.
size_t FindVerboseMarker(std::string_view line, size_t from) {
  constexpr std::string_view kEnd = "verbose";
  for (size_t at = line.find(kEnd, from); at != std::string_view::npos;
       at = line.find(kEnd, at + 1)) {
    const std::string_view before = line.substr(0, at);
    const size_t next = line.find_first_not_of(" \"", at + kEnd.size());
    if ((before.ends_with("dnn_") || before.ends_with("dnnl_")) && next != std::string_view::npos &&
        (line[next] == ',' || line[next] == ';' || line[next] == '\t')) {
      return before.rfind("dnn");
    }
  }
  return std::string_view::npos;
}

std::optional<LogRecord> FindVerboseRecord(std::string_view text) {
  const size_t start = FindVerboseMarker(text, 0);
  if (start == std::string_view::npos) return std::nullopt;
  // Where processes share a file, one's line can break into another's.
  const size_t end = FindVerboseMarker(text, start + std::size("dnnl_verbose") - 1);
  const VerboseLine line = SplitVerboseLine(text.substr(start, end - start));
  if (line.event != "exec") return LogRecord{.text = line.text};
  const size_t event_start = line.event.data() - line.text.data();
  return LogRecord{line.primitive.empty() ? "call" : line.primitive, line.text.substr(event_start)};
}

struct VerboseTensor {
  std::string_view type;  // Empty if the call has no such tensor.
  std::string_view kind;
  std::string_view tag;
  std::string_view strides;
  std::string_view mask;
  bool was_left_open = false;  // The caller asked for `any`.
  bool shows_choice = false;   // Whether this version of oneDNN can say so.
};

// Reads "src_f32:props:kind:tag:flags" or "src:f32:props:kind:tag:strides:flags".
Result<VerboseTensor> FindVerboseTensor(std::string_view tensors, std::string_view name) {
  for (const std::string_view word : internal::SplitWords(tensors)) {
    if (!word.starts_with(name) || word.find_first_of("_:") != name.size()) continue;
    const std::vector<std::string_view> parts =
        internal::SplitAt(word.substr(name.size() + 1), ':');
    if (parts.size() < 5) return internal::Invalid("{} is not a tensor", internal::Quoted(word));
    if (parts[0] == "undef") break;
    const bool has_strides = !parts[4].starts_with('f');
    const size_t mask = word.rfind("_mask");
    return VerboseTensor{.type = parts[0],
                         .kind = parts[2],
                         .tag = parts[3],
                         .strides = has_strides ? parts[4] : "",
                         .mask = mask == std::string_view::npos ? "" : word.substr(mask + 5),
                         .was_left_open = parts[1].find('a') != std::string_view::npos,
                         .shows_choice = has_strides};
  }
  return VerboseTensor();
}

// Empty for `any`. Where the log cannot say who chose, only oneDNN would block a tensor, and
// frameworks always leave it a layer's weights.
std::string_view CallersTag(const VerboseTensor& tensor, bool is_layer_weights) {
  if (tensor.was_left_open || tensor.kind != "blocked" || !tensor.strides.empty()) return {};
  const bool is_blocked = std::any_of(tensor.tag.begin(), tensor.tag.end(), internal::IsDigit);
  return !tensor.shows_choice && (is_blocked || is_layer_weights) ? "" : tensor.tag;
}

Status SetProductTensors(std::string_view tensors, ProblemText& problem) {
  PLANREG_ASSIGN(const VerboseTensor src, FindVerboseTensor(tensors, "src"));
  PLANREG_ASSIGN(const VerboseTensor wei, FindVerboseTensor(tensors, "wei"));
  PLANREG_ASSIGN(const VerboseTensor dst, FindVerboseTensor(tensors, "dst"));
  PLANREG_ASSIGN(const VerboseTensor bias, FindVerboseTensor(tensors, "bia"));
  for (const VerboseTensor* tensor : {&src, &wei, &dst}) {
    if (tensor->type.empty()) return internal::Invalid("the line lacks src, wei or dst");
    if (tensor->kind == "sparse") return internal::Invalid("sparse tensors are not supported");
  }
  const bool is_matmul = problem.operation == "matmul";
  problem.Set("dt", fmt::format("{}:{}:{}", src.type, wei.type, dst.type));
  problem.Set("bia-dt", bias.type);
  problem.Set("bia-mask", bias.mask);
  problem.Set("stag", CallersTag(src, false));
  problem.Set("wtag", CallersTag(wei, !is_matmul));
  problem.Set("dtag", CallersTag(dst, false));
  const auto callers = [](const VerboseTensor& tensor) {
    return tensor.was_left_open ? "" : tensor.strides;
  };
  const std::string strides = fmt::format("{}:{}:{}", callers(src), callers(wei), callers(dst));
  if (strides == "::") return {};
  if (!is_matmul) return internal::Invalid("only matmul takes tensors with gaps");
  problem.Set("strides", strides);
  return {};
}

std::string ReplaceEach(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

Status SetBatchNormTensors(const VerboseLine& line, ProblemText& problem) {
  PLANREG_ASSIGN(VerboseTensor data, FindVerboseTensor(line.tensors, "data"));
  if (data.type.empty()) {
    PLANREG_ASSIGN(data, FindVerboseTensor(line.tensors, "src"));
  }
  if (data.type.empty()) return internal::Invalid("the line lacks the data tensor");
  if (!data.strides.empty()) return internal::Invalid("only matmul takes tensors with gaps");
  const std::string_view tag = CallersTag(data, false);
  problem.Set("dt", data.type);
  problem.Set("tag", tag.empty() ? "any" : tag);
  const std::string flags(line.auxiliary.substr(line.auxiliary.find(':') + 1));
  problem.Set("flags", ReplaceEach(flags, "S", "CH"));
  return {};
}

// Up to 2.2 the list is "oscale:2;post_ops:'sum;eltwise_relu;';". This gives it today's form.
std::string ModernAttributes(std::string_view attributes) {
  std::string text;
  bool is_quoted = false;
  for (const char c : ReplaceEach(std::string(attributes), ";'", "'")) {
    if (c == '\'') {
      is_quoted = !is_quoted;
    } else {
      text += c != ';' ? c : (is_quoted ? '+' : ' ');
    }
  }
  return text;
}

void SetVerboseAttribute(std::string_view word, ProblemText& problem) {
  if (word.starts_with("attr-")) word.remove_prefix(5);
  const size_t colon = word.find(':');
  std::string name = ReplaceEach(std::string(word.substr(0, colon)), "_", "-");
  // A star stands for a value that is given at run time.
  std::string value = ReplaceEach(std::string(word.substr(colon + 1)), ":*", "");
  value = ReplaceEach(value, ":host_scalar", "");  // Where the value lies, not what it is.
  if (name.starts_with("scratchpad")) return;
  if (name.starts_with("fpmath")) {
    name = "fpmath";
    value = ReplaceEach(value, "fpmath_mode_", "");
  } else if (name == "oscale") {
    name = "scales";
    value = value.starts_with('0') ? "wei:" + value : "wei:per_oc";
  } else if (name == "post-ops") {
    value = ReplaceEach(value, "eltwise_bounded_relu", "eltwise_clip:0");
  }
  problem.Set("attr-" + name, value);
}

Result<std::string_view> DirectionOfPropagation(std::string_view propagation) {
  constexpr std::pair<std::string_view, std::string_view> kDirections[] = {
      {"forward_training", "FWD_D"},
      {"forward_inference", "FWD_I"},
      {"backward_data", "BWD_D"},
      {"backward_weights", "BWD_W"},
      {"backward", "BWD_DW"}};
  for (const auto& [word, direction] : kDirections) {
    if (word == propagation) return direction;
  }
  return internal::Invalid("unknown propagation {}", internal::Quoted(propagation));
}

std::string OperationOfPrimitive(std::string_view primitive) {
  if (primitive == "convolution") return "conv";
  if (primitive == "deconvolution") return "deconv";
  if (primitive == "inner_product") return "ip";
  if (primitive == "batch_normalization") return "bnorm";
  return primitive == "matmul" ? "matmul" : "";
}

Translation TranslateVerboseRecord(std::string_view text) {
  const VerboseLine line = SplitVerboseLine(text);
  if (!line.is_complete) return internal::Invalid("the line is cut short");
  ProblemText problem = {
      OperationOfPrimitive(line.primitive), {}, BracketNegativePadding(line.descriptor)};
  if (problem.operation.empty()) return std::vector<ProblemText>();

  if (problem.operation != "matmul") {
    PLANREG_ASSIGN(const std::string_view direction, DirectionOfPropagation(line.propagation));
    problem.Set("dir", direction);
  }
  PLANREG_TRY(problem.operation == "bnorm" ? SetBatchNormTensors(line, problem)
                                           : SetProductTensors(line.tensors, problem));
  // The auxiliary field's algorithm is left out: it says how oneDNN computed, not what.
  const std::string attributes = ModernAttributes(line.attributes);
  for (const std::string_view word : internal::SplitWords(attributes)) {
    SetVerboseAttribute(word, problem);
  }
  return std::vector{std::move(problem)};
}

}  // namespace

constinit const LogFormat kOneDnnVerboseFormat = {"ONEDNN_VERBOSE", FindVerboseRecord,
                                                  TranslateVerboseRecord};

}  // namespace planreg::importer
