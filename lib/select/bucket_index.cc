#include "lib/select/bucket_index.h"

#include <algorithm>

namespace planreg::internal {
namespace {

void SortAndDeduplicate(std::vector<uint16_t>* slots) {
  std::sort(slots->begin(), slots->end());
  slots->erase(std::unique(slots->begin(), slots->end()), slots->end());
}

// One, or a quarter of the usual number. None in a table of winners alone, and none for families,
// whose search times the kernels that the models favour.
size_t FewTimingsIn(const StoredBucket& bucket) {
  const bool is_imported =
      std::all_of(bucket.families.begin(), bucket.families.end(),
                  [](const Family* family) { return family->record.is_external; });
  const size_t problems = bucket.samples ? Span(bucket.samples->is_exact()).size() : 0;
  if (!is_imported || problems == 0) return 0;
  const size_t usual = (Span(bucket.samples->samples()).size() + problems / 2) / problems;
  return usual < 2 ? 0 : std::clamp<size_t>(usual / 4, 1, kBlockLanes);
}

class IndexBuilder {
 public:
  explicit IndexBuilder(std::span<const BucketSource> layers)
      : layers_(layers), shadowing_(layers) {}

  Result<BucketIndex> Build() {
    index_.requirements = layers_[0].bucket->requirements();
    index_.scalars.Constant(0);  // Unused operands read slot 0.
    own_programs_.reserve(layers_.size());
    for (const BucketSource& source : layers_)
      own_programs_.emplace_back(source.bucket->program, source.facts, &index_.scalars);
    for (const BucketSource& source : layers_) {
      const StoredBucket* bucket = source.bucket;
      ScalarProgram::Importer* own = &own_programs_[index_.layers.size()];
      index_.layers.push_back({.bucket = bucket,
                               .exact = source.uses_measured ? bucket->record->exact() : nullptr,
                               .facts = source.facts});
      for (size_t i = 0; i < bucket->families.size(); ++i) {
        PLANREG_TRY(At(bucket->families[i]->record.name, AddGroup(source, i, own)));
      }
      if (source.uses_pins) AddPins(&index_.layers.back(), own);
      index_.few_timings = std::max(index_.few_timings, FewTimingsIn(*bucket));
    }
    if (index_.scalars.overflowed() || index_.lanes.size() > kMaxDescriptorsInBucket ||
        index_.groups.size() > kMaxGroupsInBucket) {
      return Error(StatusCode::kLimitExceeded,
                   "more than {} kernels, {} families or {} distinct operations on a problem",
                   kMaxDescriptorsInBucket, kMaxGroupsInBucket, ScalarProgram::kMaxSlots);
    }
    for (size_t i = 0; i < index_.groups.size(); ++i) index_.groups_by_peak.push_back(i);
    std::ranges::stable_sort(index_.groups_by_peak, {},
                             [&](uint16_t i) { return index_.groups[i].least_ns_per_operation; });
    MakeSections();
    LinkNames();
    return std::move(index_);
  }

 private:
  // A kernel fits where any of its twins does, unless one above that twin has failed there.
  uint16_t JoinFits(std::span<const KernelEntry> twins) {
    ScalarProgram& scalars = index_.scalars;
    uint16_t fits = own_programs_[twins.back().layer].Slot(twins.back().descriptor->fits());
    for (size_t i = twins.size() - 1; i-- > 0;) {
      ScalarProgram::Importer& own = own_programs_[twins[i].layer];
      for (const uint16_t req : twins[i].FailureReqs())
        fits = scalars.Join(Opcode::And, own.Slot(req), fits);
      const uint16_t upper = own.Slot(twins[i].descriptor->fits());
      if (upper != fits) fits = scalars.Join(Opcode::Or, upper, fits);
    }
    return fits;
  }

  uint16_t AddRegions(const KernelEntry& kernel) {
    std::vector<Region> regions;
    for (const schema::Region* record : shadowing_.RegionsOf(kernel))
      regions.push_back(*Region::Load(*record, index_.requirements.signature));
    if (regions.empty()) return 0;
    index_.regions.push_back(std::move(regions));
    return index_.regions.size() - 1;
  }

  // Appends the group's lanes, and returns their inputs.
  std::vector<Inputs> AddLanes(const schema::Group& stored, LaneGroup* group,
                               ScalarProgram::Importer* own) {
    const Family& family = *group->family;
    const std::vector<uint16_t> slice = family.program.Slice({&family.record.exact_only, 1});
    std::vector<double> values(family.program.size());
    std::vector<const schema::Descriptor*> sections[4];
    for (const schema::Descriptor* descriptor : Items(stored.descriptors())) {
      const schema::State state = descriptor->state();
      if (state == schema::State::Rejected || !shadowing_.IsVisible(descriptor)) continue;
      family.program.Evaluate(slice, InputsOf(*descriptor, group->facts), values.data());
      const int section = Holds(values[family.record.exact_only]) ? 3
                          : state == schema::State::Untimed       ? 2
                                                            : state == schema::State::Inactive;
      sections[section].push_back(descriptor);
    }
    std::vector<Inputs> inputs;
    for (int section = 0; section < 4; ++section) {
      for (const schema::Descriptor* descriptor : sections[section]) {
        Lane lane{.name = View(descriptor->name()),
                  .descriptor = descriptor,
                  .group = static_cast<uint16_t>(index_.groups.size()),
                  .fits_slot = own->Slot(descriptor->fits()),
                  .workspace_slot = own->Slot(descriptor->workspace_bytes()),
                  .regions = AddRegions({group->layer, &family, descriptor}),
                  .is_deterministic = descriptor->deterministic(),
                  .is_checked = descriptor->state() != schema::State::Untimed};
        if (const auto twins = shadowing_.TwinsOf(lane.name); !twins.empty()) {
          lane.fits_slot = JoinFits(twins);
          index_.twins[lane.name].assign(twins.begin(), twins.end());
        }
        if (const schema::Model* model = descriptor->model()) {
          lane.has_model = true;
          lane.range_low = Span(model->range_low()).data();
          lane.range_high = Span(model->range_high()).data();
        }
        if (section == 0) group->active_all_have_models &= lane.has_model;
        group->lane_fits_slots.push_back(lane.fits_slot);
        common_slots_.insert(common_slots_.end(), {lane.fits_slot, lane.workspace_slot});
        index_.lanes.push_back(lane);
        inputs.push_back(InputsOf(*descriptor, group->facts));
      }
      if (section < 3) group->lanes_in_scope[section] = inputs.size();
    }
    SortAndDeduplicate(&group->lane_fits_slots);
    return inputs;
  }

  Status AddGroup(const BucketSource& source, size_t position, ScalarProgram::Importer* own) {
    const StoredBucket& bucket = *source.bucket;
    const schema::Group& stored = *bucket.record->groups()->Get(position);
    LaneGroup group{.layer = index_.layers.size() - 1,
                    .facts = source.facts,
                    .family = bucket.families[position],
                    // Older files have only the whole error.
                    .ranking_error = stored.ranking_error() >= 0 ? stored.ranking_error()
                                                                 : stored.held_out_error(),
                    .first_lane = static_cast<uint32_t>(index_.lanes.size())};
    const std::vector<Inputs> inputs = AddLanes(stored, &group, own);
    if (inputs.empty()) return {};
    if (stored.peak_operations_per_ns() > 0)
      group.least_ns_per_operation = 1 / stored.peak_operations_per_ns();

    const Program& program = group.family->program;
    const schema::FamilyT& record = group.family->record;
    ScalarProgram::Importer scalars(program, source.facts, &index_.scalars);
    for (const uint16_t req : NodesOf(record.reqs)) {
      if (!(program[req].dependencies & kOnDescriptor))
        group.gate_slots.push_back(scalars.Slot(req));
    }
    if (!(program[record.fits].dependencies & kOnDescriptor)) {
      group.gate_slots = {scalars.Slot(record.fits)};
    }
    common_slots_.insert(common_slots_.end(), group.gate_slots.begin(), group.gate_slots.end());
    for (const uint16_t size : NodesOf(record.range))
      group.range_slots.push_back(scalars.Slot(size));

    if (stored.residual()) AddCorrection(*stored.residual(), inputs, &group);
    PLANREG_TRY(AddEstimates(inputs, &scalars, &group));
    PLANREG_TRY(AddExactPrograms(inputs, &scalars, &group));
    index_.groups.push_back(std::move(group));
    return {};
  }

  void AddCorrection(const schema::Residual& residual, std::span<const Inputs> inputs,
                     LaneGroup* group) {
    const Program& program = group->family->program;
    const std::vector<uint16_t> nodes = NodesOf(group->family->record.features);
    std::vector<uint16_t> roots = nodes;
    std::erase_if(roots, [&](uint16_t node) { return program[node].dependencies & kOnProblem; });
    const std::vector<uint16_t> slice = program.Slice(roots);
    std::vector<double> values(program.size());
    std::vector<double> features(nodes.size());
    group->correction.emplace(residual, *group->family);
    for (size_t row = 0; row < inputs.size(); ++row) {
      Lane& lane = index_.lanes[group->first_lane + row];
      if (!lane.has_model) continue;
      program.Evaluate(slice, inputs[row], values.data());
      for (size_t i = 0; i < nodes.size(); ++i) features[i] = values[nodes[i]];
      lane.correction_row =
          group->correction->AddKernel(lane.descriptor->model()->residual_index(), features);
    }
  }

  // Reqs must be exact, so the estimated cost leaves them out.
  static Status AddEstimates(std::span<const Inputs> inputs, ScalarProgram::Importer* scalars,
                             LaneGroup* group) {
    const Program& program = group->family->program;
    const schema::FamilyT& record = group->family->record;
    const Program::Node& cost = program[record.cost_ns];
    std::vector<uint16_t> roots = {cost.op == Opcode::Require ? cost.b : record.cost_ns,
                                   record.time_ns};
    if (group->correction) {
      for (const uint16_t feature : NodesOf(record.features)) roots.push_back(feature);
    }
    size_t modelled_count = inputs.size();
    while (modelled_count > 0 && inputs[modelled_count - 1].coefficients.empty()) --modelled_count;
    group->estimated_lanes = modelled_count;
    group->estimate_table =
        std::make_unique<LaneTable<float>>(program, roots, inputs.first(modelled_count));
    PLANREG_ASSIGN(group->estimates,
                   ColumnProgram<float>::Create(program, roots, *group->estimate_table, scalars));
    return {};
  }

  static Status AddExactPrograms(std::span<const Inputs> inputs, ScalarProgram::Importer* scalars,
                                 LaneGroup* group) {
    const Program& program = group->family->program;
    const schema::FamilyT& record = group->family->record;
    std::vector<uint16_t> roots = {record.fits, record.launches, record.workspace_bytes,
                                   record.deterministic};
    for (const uint16_t layout : NodesOf(record.layouts)) {
      roots.push_back(layout);
      group->has_layouts |= program[layout].op != Opcode::Constant || program[layout].constant != 0;
    }
    group->table = std::make_unique<LaneTable<double>>(program, roots, inputs);
    const auto program_of_first = [&](size_t count) {
      return ColumnProgram<double>::Create(program, {roots.data(), count}, *group->table, scalars);
    };
    if (program[record.fits].dependencies & kOnDescriptor) {
      PLANREG_ASSIGN(group->fits, program_of_first(kFits + 1));
    }
    PLANREG_ASSIGN(group->details, program_of_first(kDetailCount));
    return {};
  }

  void AddPins(Layer* layer, ScalarProgram::Importer* own) {
    for (const schema::Pin* pin : Items(layer->bucket->record->pins())) {
      if (pin->condition()) {
        common_slots_.push_back(own->Slot(pin->condition()->node()));
        layer->range_pins.push_back({.record = pin, .condition_slot = common_slots_.back()});
      } else {
        layer->exact_pins.push_back(
            {.record = pin, .key = HashBytes(AsText(Span(pin->canonical())))});
      }
    }
    std::stable_sort(layer->exact_pins.begin(), layer->exact_pins.end(),
                     [](const IndexedPin& a, const IndexedPin& b) { return a.key < b.key; });
  }

  static std::vector<uint16_t> SlotsOf(const LaneGroup& group) {
    std::vector<uint16_t> slots = group.range_slots;
    for (const auto inputs : {group.estimates.scalar_slots(), group.details.scalar_slots()}) {
      slots.insert(slots.end(), inputs.begin(), inputs.end());
    }
    return slots;
  }

  void MakeSections() {
    const ScalarProgram& scalars = index_.scalars;
    std::vector<uint16_t> all_slots = common_slots_;
    for (const LaneGroup& group : index_.groups) {
      const std::vector<uint16_t> slots = SlotsOf(group);
      all_slots.insert(all_slots.end(), slots.begin(), slots.end());
    }
    index_.trait_memo = std::make_unique<TraitMemo>(scalars, all_slots);
    ScalarProgram::Section earlier = index_.trait_memo->section();
    index_.common_scalars = scalars.MakeSection(common_slots_, earlier);
    earlier.insert(earlier.end(), index_.common_scalars.begin(), index_.common_scalars.end());
    for (LaneGroup& group : index_.groups)
      group.scalars = scalars.MakeSection(SlotsOf(group), earlier);
  }

  // Pins and measured results reach a lane by name, so they follow a kernel that is hidden.
  void LinkNames() {
    index_.lanes_by_name.resize(index_.lanes.size());
    for (uint32_t i = 0; i < index_.lanes.size(); ++i) index_.lanes_by_name[i] = i;
    std::sort(index_.lanes_by_name.begin(), index_.lanes_by_name.end(),
              [&](uint32_t a, uint32_t b) { return index_.lanes[a].name < index_.lanes[b].name; });
    for (Layer& layer : index_.layers) {
      for (auto* pins : {&layer.exact_pins, &layer.range_pins}) {
        for (IndexedPin& pin : *pins) pin.lane = index_.FindLane(View(pin.record->kernel()));
      }
      for (const schema::Group* group : Items(layer.bucket->record->groups())) {
        const std::string& revision = layer.bucket->families[layer.lanes.size()]->record.revision;
        std::vector<uint32_t>& lanes = layer.lanes.emplace_back();
        for (const schema::Descriptor* descriptor : Items(group->descriptors())) {
          const uint32_t lane = index_.FindLane(View(descriptor->name()));
          const bool is_same_code =
              lane != kNoLane &&
              index_.groups[index_.lanes[lane].group].family->record.revision == revision;
          lanes.push_back(is_same_code ? lane : kNoLane);
        }
      }
    }
  }

  std::span<const BucketSource> layers_;
  Shadowing shadowing_;
  BucketIndex index_;
  std::vector<ScalarProgram::Importer> own_programs_;  // By layer.
  std::vector<uint16_t> common_slots_;
};

}  // namespace

Inputs InputsOf(const schema::Descriptor& descriptor, const DeviceFacts& device,
                const Problem* problem) {
  const schema::Model* model = descriptor.model();
  return {problem, &device, Span(descriptor.parameters()),
          model ? Span(model->coefficients()) : std::span<const float>()};
}

Result<BucketIndex> BucketIndex::Create(std::span<const BucketSource> layers) {
  return IndexBuilder(layers).Build();
}

uint32_t BucketIndex::FindLane(std::string_view name) const {
  const auto found = std::partition_point(lanes_by_name.begin(), lanes_by_name.end(),
                                          [&](uint32_t lane) { return lanes[lane].name < name; });
  return found != lanes_by_name.end() && lanes[*found].name == name ? *found : kNoLane;
}

const Lane* BucketIndex::LaneOf(const Candidate& candidate) const {
  const uint32_t lane = candidate.handle & ~kConstantWeightsFlag;
  return lane < lanes.size() && lanes[lane].name == candidate.kernel ? &lanes[lane] : nullptr;
}

const Region* BucketIndex::FindRegion(const Lane& lane, const Problem& problem,
                                      bool has_failed) const {
  for (const Region& region : regions[lane.regions]) {
    if (region.has_failed() == has_failed && region.Contains(problem)) return &region;
  }
  return nullptr;
}

bool BucketIndex::HasKernelOrFamily(std::string_view name) const {
  return FindLane(name) != kNoLane ||
         std::any_of(groups.begin(), groups.end(),
                     [&](const LaneGroup& group) { return group.family->record.name == name; });
}

const schema::Descriptor& BucketIndex::EvaluateOwnReqs(const Lane& lane, const Problem& problem,
                                                       std::vector<double>* values,
                                                       const Program** program) const {
  const KernelEntry alone{groups[lane.group].layer, groups[lane.group].family, lane.descriptor};
  const auto found = twins.find(lane.name);
  const auto entries = found == twins.end() ? std::span(&alone, 1) : std::span(found->second);
  for (const KernelEntry* entry = entries.data();; ++entry) {
    const Layer& layer = layers[entry->layer];
    values->resize(std::max(values->size(), layer.bucket->program.size()));
    layer.bucket->program.EvaluateAll({&problem, &layer.facts}, values->data());
    if (program) *program = &layer.bucket->program;
    const auto holds = [&](uint16_t node) { return Holds((*values)[node]); };
    if (entry == &entries.back() || holds(entry->descriptor->fits())) return *entry->descriptor;
    const std::vector<uint16_t> failures = entry->FailureReqs();
    if (!std::all_of(failures.begin(), failures.end(), holds)) return *entry->descriptor;
  }
}

std::span<const schema::Measured> Layer::FindMeasured(const Problem& problem) const {
  if (!exact) return {};
  const Hash128 key = KeyOf(problem);
  const auto problems = Span(exact->problems());
  if (problems.empty()) return {};
  // Keys are random, so a search with branches would mispredict every other one.
  auto found = problems.begin();
  for (auto count = std::ssize(problems); count > 1; count -= count / 2)
    found += found[count / 2].key_high() < key.high ? count / 2 : 0;
  while (found != problems.end() && Hash128{found->key_high(), found->key_low()} < key) ++found;
  if (found == problems.end() || Hash128{found->key_high(), found->key_low()} != key ||
      AsText(Span(exact->canonical()).subspan(found->canonical_start(), found->canonical_size())) !=
          CanonicalBytes(problem)) {
    return {};
  }
  return Span(exact->measured()).subspan(found->measured_start(), found->measured_size());
}

const IndexedPin* Layer::FindExactPin(const Problem& problem) const {
  const Hash128 key = KeyOf(problem);
  const auto found = std::partition_point(exact_pins.begin(), exact_pins.end(),
                                          [&](const IndexedPin& pin) { return pin.key < key; });
  const bool matches = found != exact_pins.end() &&
                       AsText(Span(found->record->canonical())) == CanonicalBytes(problem);
  return matches ? &*found : nullptr;
}

}  // namespace planreg::internal
