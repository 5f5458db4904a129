// Converts between oneDNN's plan registry text and kernels with stated costs.
#pragma once

#include <string>
#include <string_view>

#include "importer/readers/onednn_plans/plan_entry.h"
#include "planreg/registry.h"
#include "planreg/writer.h"

namespace planreg::importer {

struct PlanImport {
  std::string text;
  size_t entries = 0;
  size_t twins = 0;
  size_t foreign_entries = 0;  // Those for another generation, which are kept and never fit.
};

// The device must have been added, with its EUs as compute units.
Result<PlanImport> ImportPlanRegistry(const std::string& path, std::string_view device,
                                      XeGeneration generation, Writer* writer);

// The text that was imported, comments included. An empty `device` takes the only one that has any.
Result<std::string> ExportPlanRegistry(const Registry& registry, std::string_view device);

}  // namespace planreg::importer
