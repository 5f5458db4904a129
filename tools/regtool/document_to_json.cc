#include <flatbuffers/minireflect.h>
#include <fmt/format.h>

#include <cmath>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "tools/regtool/document_json.h"

namespace planreg::regtool {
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
  // Many readers of JSON would round a larger number.
  void ULong(uint64_t value) override {
    value >> 53 == 0 ? Print("{}", value) : Print("\"{}\"", value);
  }

  void Float(float value) override {
    // The shortest digits of a very few floats do not survive being read as a double.
    const std::string digits = fmt::format("{}", value);
    const double shortest = std::strtod(digits.c_str(), nullptr);
    Double(static_cast<float>(shortest) == value ? shortest : value);
  }
  void Double(double value) override {
    const bool is_plain = std::isfinite(value) && !(value == 0 && std::signbit(value));
    is_plain ? Print("{}", value) : Print("\"{}\"", value);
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

}  // namespace planreg::regtool
