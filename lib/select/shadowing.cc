#include "lib/select/shadowing.h"

#include <algorithm>

#include "lib/store/conditions.h"
#include "lib/store/parameters.h"

namespace planreg::internal {
namespace {

// Families may differ in the cost terms that were fitted, but not in a stated cost.
bool HaveSameDefinition(const schema::FamilyT& a, const schema::FamilyT& b) {
  if (a.revision == kStatedRevision) return a.id == b.id;
  if (a.is_external) return a.revision == b.revision;
  return a.revision == b.revision && a.parameters == b.parameters &&
         std::equal(a.reqs.begin(), a.reqs.end(), b.reqs.begin(), b.reqs.end(),
                    [](const auto& x, const auto& y) { return x->text == y->text; });
}

auto DefinitionOf(const schema::Descriptor& descriptor) {
  std::vector<std::string_view> reqs;
  for (const flatbuffers::String* req : Items(descriptor.given_reqs())) reqs.push_back(View(req));
  return std::tuple(AsText(Span(descriptor.payload())), reqs, View(descriptor.given_workspace()),
                    descriptor.deterministic(), descriptor.any_traits());
}

bool AreDefinedAlike(const KernelEntry& a, const KernelEntry& b) {
  return HaveSameDefinition(a.family->record, b.family->record) &&
         DefinitionOf(*a.descriptor) == DefinitionOf(*b.descriptor) &&
         AreSameParameters(ParametersOf(*a.family, *a.descriptor),
                           ParametersOf(*b.family, *b.descriptor));
}

bool AreTwins(const KernelEntry& a, const KernelEntry& b) {
  const auto works = [](const KernelEntry& entry) {
    const schema::State state = entry.descriptor->state();
    return state == schema::State::Active || state == schema::State::Inactive;
  };
  return works(a) && works(b) && AreDefinedAlike(a, b);
}

int64_t SamplesBehindModel(const KernelEntry& entry) {
  const schema::Model* model = entry.descriptor->model();
  return model ? int64_t{model->samples()} : -1;
}

}  // namespace

std::vector<uint16_t> KernelEntry::FailureReqs() const {
  std::vector<uint16_t> nodes;
  for (const schema::Expression* req : Items(descriptor->reqs())) {
    const schema::Extension* extension = ExtensionBehind(*req, *descriptor);
    if (extension && View(extension->name()) != kUntriedTypes) nodes.push_back(req->node());
  }
  return nodes;
}

Shadowing::Shadowing(std::span<const BucketSource> layers) {
  if (layers.size() == 1) return;
  for (size_t layer = 0; layer < layers.size(); ++layer) {
    const StoredBucket& bucket = *layers[layer].bucket;
    for (size_t i = 0; i < bucket.families.size(); ++i) {
      for (const auto* descriptor : Items(bucket.record->groups()->Get(i)->descriptors())) {
        const KernelEntry entry{layer, bucket.families[i], descriptor};
        if (descriptor->regions()) with_regions_.emplace(View(descriptor->name()), entry);
        std::vector<KernelEntry>& known = entries_[View(descriptor->name())];
        if (known.empty() || known[0].descriptor->state() == schema::State::Untimed) {
          known = {entry};
        } else if (AreTwins(known[0], entry)) {
          known.push_back(entry);
        }
      }
    }
  }
}

bool Shadowing::IsVisible(const schema::Descriptor* descriptor) const {
  if (entries_.empty()) return true;
  const std::vector<KernelEntry>& entries = entries_.at(View(descriptor->name()));
  return std::max_element(entries.begin(), entries.end(), [](const auto& a, const auto& b) {
           return SamplesBehindModel(a) < SamplesBehindModel(b);
         })->descriptor == descriptor;
}

std::vector<const schema::Region*> Shadowing::RegionsOf(const KernelEntry& visible) const {
  const auto& own = Items(visible.descriptor->regions());
  std::vector<const schema::Region*> regions(own.begin(), own.end());
  for (auto [next, end] = with_regions_.equal_range(View(visible.descriptor->name())); next != end;
       ++next) {
    const KernelEntry& other = next->second;
    if (other.descriptor == visible.descriptor || !AreDefinedAlike(other, visible)) continue;
    for (const schema::Region* region : *other.descriptor->regions()) {
      if (region->has_failed()) regions.push_back(region);
    }
  }
  return regions;
}

std::span<const KernelEntry> Shadowing::TwinsOf(std::string_view name) const {
  const auto found = entries_.find(name);
  if (found == entries_.end() || found->second.size() < 2) return {};
  return found->second;
}

}  // namespace planreg::internal
