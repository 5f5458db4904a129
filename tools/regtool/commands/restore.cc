#include <memory>

#include "importer/inspect/document_json.h"
#include "importer/readers/text/text_file.h"
#include "importer/writer/document.h"
#include "lib/base/error.h"
#include "tools/regtool/arguments/registry_files.h"
#include "tools/regtool/command.h"

namespace planreg::regtool {
namespace {

struct RestoreOptions {
  std::string dump;
  std::string output;
};

Result<Exit> RestoreRegistry(const RestoreOptions& options) {
  constexpr size_t kMaxDumpBytes = size_t{1} << 30;
  PLANREG_TRY(CheckNotAnInput(options.output, {&options.dump, 1}));
  PLANREG_ASSIGN(const std::string text, importer::ReadDecodedFile(options.dump, kMaxDumpBytes));
  PLANREG_ASSIGN(const schema::DocumentT document,
                 internal::At(options.dump, importer::DocumentFromJson(text)));
  PLANREG_ASSIGN(const Writer lock, internal::StartReplacement(options.output, SayWaiting));
  PLANREG_TRY(internal::At(options.dump, internal::PublishDocument(document, options.output)));
  PLANREG_TRY(ReportWritten(options.output));
  return Exit::kDone;
}

}  // namespace

Command RestoreCommand() {
  const auto options = std::make_shared<RestoreOptions>();
  return {"restore",
          "Rebuild, byte for byte, the file that dump --json described",
          "regtool restore -o h200.planreg h200.json",
          {{"dump", &options->dump, "JSON", "The output of dump --json", true},
           {"-o,--output", &options->output, "FILE", "The registry to write", true}},
          [options] { return RestoreRegistry(*options); }};
}

}  // namespace planreg::regtool
