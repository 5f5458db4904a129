#include <flatbuffers/minireflect.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "importer/inspect/document_json.h"
#include "importer/writer/contents.h"
#include "lib/base/error.h"

namespace planreg::importer {
namespace {

class JsonPrinter : public flatbuffers::IterationVisitor {
 public:
  std::string Take() { return std::move(text_); }

  void StartSequence() override { text_ += '{'; }
  void EndSequence() override { text_ += '}'; }
  void StartVector() override { text_ += '['; }
  void EndVector() override { text_ += ']'; }

  void Field(size_t index, size_t /*set_index*/, flatbuffers::ElementaryType type, bool is_vector,
             const flatbuffers::TypeTable* /*table*/, const char* name,
             const uint8_t* value) override {
    Print("{}\"{}\":", index > 0 ? "," : "", name);
    if (!value) text_ += is_vector ? "[]" : type == flatbuffers::ET_STRING ? "\"\"" : "null";
  }

  // Each record of a list gets a line, which suits diff and grep.
  void Element(size_t index, flatbuffers::ElementaryType type, const flatbuffers::TypeTable* table,
               const uint8_t* /*value*/) override {
    if (index > 0) text_ += ',';
    if (type == flatbuffers::ET_SEQUENCE && table->st == flatbuffers::ST_TABLE) text_ += '\n';
  }

  void Bool(bool value) override { Print("{}", value); }
  void UChar(uint8_t value, const char* name) override { UShort(value, name); }
  void UShort(uint16_t value, const char* name) override {
    name ? Print("\"{}\"", name) : Print("{}", value);
  }
  void UInt(uint32_t value, const char* /*name*/) override { Print("{}", value); }
  void Int(int32_t value, const char* /*name*/) override { Print("{}", value); }
  // Many readers of JSON would round a larger number.
  void ULong(uint64_t value) override { PrintNumber(value, value >> 53 == 0); }
  void Long(int64_t value) override { PrintNumber(value, value >> 53 == value >> 63); }

  void Float(float value) override {
    // The shortest digits of a very few floats do not survive being read as a double.
    const std::string digits = fmt::format("{}", value);
    const double shortest = std::strtod(digits.c_str(), nullptr);
    Double(static_cast<float>(shortest) == value ? shortest : value);
  }
  void Double(double value) override {
    PrintNumber(value, std::isfinite(value) && !(value == 0 && std::signbit(value)));
  }

  // Text that is not UTF-8 becomes a list of bytes.
  void String(const flatbuffers::String* value) override {
    const std::string text = value->str();
    try {
      text_ += nlohmann::json(text).dump(-1, ' ', /*ensure_ascii=*/true);
    } catch (const nlohmann::json::type_error&) {
      text_ += nlohmann::json(std::vector<uint8_t>(text.begin(), text.end())).dump();
    }
  }

 private:
  template <typename... Args>
  void Print(fmt::format_string<Args...> format, Args&&... args) {
    text_ += fmt::format(format, std::forward<Args>(args)...);
  }
  void PrintNumber(auto value, bool is_plain) { Print("{0}{1}{0}", is_plain ? "" : "\"", value); }

  std::string text_;
};

}  // namespace

std::string DocumentToJson(const schema::DocumentT& document) {
  flatbuffers::FlatBufferBuilder builder;
  builder.ForceDefaults(true);
  builder.Finish(schema::Document::Pack(builder, &document));
  JsonPrinter printer;
  flatbuffers::IterateFlatBuffer(builder.GetBufferPointer(), schema::DocumentTypeTable(), &printer);
  return printer.Take() + '\n';
}

Result<schema::DocumentT> DocumentOfPart(const RegistryView& part) {
  PLANREG_ASSIGN(internal::Contents contents, internal::Decode(RegistryAccess::Of(part.registry)));
  std::erase_if(contents.devices, [&](const auto& entry) { return !part.FindDevice(entry.first); });
  for (auto& [id, draft] : contents.buckets) {
    const BucketView* kept =
        part.FindBucket(draft.name.device, internal::RequirementsOf(draft.name));
    std::erase_if(draft.kernels,
                  [&](const auto& entry) { return !kept || !kept->kernels.contains(entry.first); });
    for (auto* pins : {&draft.exact_pins, &draft.range_pins}) {
      std::erase_if(*pins, [&](const auto& entry) {
        return !kept || std::ranges::count(kept->pins, entry.first, &PinView::key) == 0;
      });
    }
  }
  return internal::Encode(contents);
}

}  // namespace planreg::importer
