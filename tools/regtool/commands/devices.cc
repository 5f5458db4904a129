#include "importer/tuner/device/devices.h"

#include <memory>
#include <nlohmann/json.hpp>

#include "importer/backends/backends.h"
#include "lib/base/error.h"
#include "tools/regtool/command.h"
#include "tools/regtool/output/output.h"

namespace planreg::regtool {
namespace {

Result<Exit> ShowDevices(std::string_view backend_name, bool as_json) {
  PLANREG_ASSIGN(const importer::Backend* backend, importer::FindBackend(backend_name));
  PLANREG_ASSIGN(const std::vector<importer::Device> devices, importer::ListDevices(*backend));
  PLANREG_ASSIGN(const importer::Device chosen, importer::ChooseDevice(*backend, "auto"));
  Table table({">#", "name", "type", ">units", ">memory", "driver", "platform", ""});
  for (const importer::Device& device : devices) {
    const DeviceInfo& info = device.info;
    const char* type = info.is_gpu ? "gpu" : "cpu";
    const bool is_auto = device.number == chosen.number;
    table.AddRow({std::to_string(device.number), info.name, type,
                  std::to_string(info.compute_units),
                  FormatBytes(static_cast<double>(device.memory_bytes)), info.driver,
                  device.platform, is_auto ? "(auto)" : ""});
    if (!as_json) continue;
    PrintJson({{"number", device.number},
               {"name", info.name},
               {"type", type},
               {"vendor", info.vendor},
               {"driver", info.driver},
               {"platform", device.platform},
               {"compute_units", info.compute_units},
               {"memory_bytes", device.memory_bytes},
               {"auto", is_auto}});
  }
  if (!as_json) table.Print();
  return Exit::kDone;
}

}  // namespace

Command DevicesCommand() {
  const auto as_json = std::make_shared<bool>();
  const auto backend = std::make_shared<std::string>(importer::Backends()[0].name);
  return {"devices",
          "List the devices",
          "regtool devices",
          {{"--backend", backend.get(), "NAME", "opencl, cuda or onednn"},
           {"--json", as_json.get(), "", "Print one JSON object a line"}},
          [backend, as_json] { return ShowDevices(*backend, *as_json); }};
}

}  // namespace planreg::regtool
