// The main loop: the ring of stages, the producer that fills it and the consumers that drain it.

// A position in the ring. The producer and each consumer keep their own.
struct Slot {
  uint stage;
  uint parity;  // Of the number of whole laps.
};

INLINE Slot Next(Slot slot) {
  return slot.stage == STAGES - 1 ? Slot{0, slot.parity ^ 1} : Slot{slot.stage + 1, slot.parity};
}

INLINE Slot SlotAfter(Slot slot, uint steps) {
  const uint stage = slot.stage + steps;
  return {stage % STAGES, (slot.parity + stage / STAGES) % 2};
}

// A stage is filled when its bytes have landed, and drained when every warp that reads it, in every
// block that a multicast writes to, is done with it.
INLINE uint Filled(uint stage) { return AddressOf(shared_memory) + kBarriersAt + 8 * stage; }
INLINE uint Drained(uint stage) { return Filled(STAGES + stage); }

INLINE void CreateRing() {
  UNROLL for (int stage = 0; stage < STAGES; ++stage) {
    CreateBarrier(Filled(stage), 1);
    CreateBarrier(Drained(stage), kSharers * kTeamThreads / 32);
  }
}

struct Inputs {
  Maps a, b;
  int m, n;
};

// What the producer needs for a tile.
struct Loads {
  Source a, b;
  Cursor cursor;
};

INLINE Loads LoadsOf(const Problem& problem, const Grid& grid, const Inputs& inputs, uint index) {
  const Tile tile = SelectTile(grid, index);
  const Source a =
      SourceOf<A_ACROSS_K, TILE_M, CLUSTER_N>(inputs.a, SharerColumn(), inputs.m - tile.row);
  const Source b =
      SourceOf<B_ACROSS_K, TILE_N, CLUSTER_M>(inputs.b, SharerRow(), inputs.n - tile.column);
  const Tile pieces = Shifted(tile, A_ACROSS_K ? 0 : a.first_line, B_ACROSS_K ? 0 : b.first_line);
  return {a, b, CursorAt(problem, pieces, FirstStep(grid, Part()))};
}

INLINE void LoadTile(const Problem& problem, Loads loads, int steps, Slot& slot) {
  // Masks of the cluster's blocks: every CLUSTER_M-th sharer, and CLUSTER_M adjacent ones.
  constexpr int kColumn = (1 << CLUSTER_M) - 1, kRow = ((1 << kSharers) - 1) / kColumn;
  const ushort need_a = kRow << RankOf(SharerRow(), Part());
  const ushort need_b = kColumn << RankOf(SharerColumn() * CLUSTER_M, Part());
  auto& [a, b, cursor] = loads;
  NO_UNROLL for (int step = 0; step < steps; ++step) {
    const uint stage = AddressOf(shared_memory) + slot.stage * kStageBytes;
    const Landing to_a = {stage, Filled(slot.stage), need_a};
    const Landing to_b = {stage + kBytesOfA, Filled(slot.stage), need_b};
    AwaitPhase(Drained(slot.stage), slot.parity ^ 1);
    ArriveExpecting(Filled(slot.stage), a.bytes + b.bytes);
    if (kSharers == 1 || a.map) LoadA(problem, cursor, a, AtLine(to_a, a.first_line));
    if (kSharers == 1 || b.map) LoadB(problem, cursor, b, AtLine(to_b, b.first_line));
    Advance(problem, cursor);
    slot = Next(slot);
  }
}

// All that the producer does. One thread calls it.
INLINE void Produce(const Problem& problem, const Grid& grid, const Inputs& inputs) {
  Loads loads = LoadsOf(problem, grid, inputs, FirstTile());
  if (loads.a.map) PrefetchMap(loads.a.map);
  if (loads.b.map) PrefetchMap(loads.b.map);
  AwaitPreviousKernel();
  // Before the wait, this would let several later kernels queue up, which is slower.
  AdmitNextKernel();
  Slot slot = {0, 0};
  for (uint next = FirstTile() + TileStride();; next += TileStride()) {
    LoadTile(problem, loads, StepsOfBlock(grid), slot);
    if (SPLIT_K > 1 || next >= grid.tiles) break;
    loads = LoadsOf(problem, grid, inputs, next);
  }
  // The block must outlive the other sharers' arrivals at its barriers.
  NO_UNROLL for (int i = 0; kSharers > 1 && i < STAGES; ++i, slot = Next(slot)) {
    AwaitPhase(Drained(slot.stage), slot.parity ^ 1);
  }
}

// A thread's sums. In each slab its warp has 16 lines of the left operand. Sum i belongs to line
// lane / 4 + 8 (i / 2 % 2) of those, and to line 8 (i / 4) + 2 (lane % 4) + i % 2 of the right one.
using Sums = Sum[kSlabs][WIDTH / 2];

// The first of a warp's lines of the left operand, for its number in the team.
INLINE int FirstLeftLine(uint warp, uint slab) {
  return (warp / 4 * kSlabs + slab) * 64 + warp % 4 * 16;
}

INLINE void MultiplyStage(uint stage, uint warp, bool adds, Sums& sums) {
  // An instruction takes 32 bytes of each line, or 16 of a panel's lines.
  constexpr int kLeftAdvance = (SWAPS ? B_ACROSS_K : A_ACROSS_K) ? 16 * kLineBytes : 32;
  constexpr int kRightAdvance = (SWAPS ? A_ACROSS_K : B_ACROSS_K) ? 16 * kLineBytes : 32;
  const MatrixDescriptor a = Moved(DescribeMatrix(AddressOf(shared_memory)), stage * kStageBytes);
  const MatrixDescriptor b = Moved(a, kBytesOfA);
  const MatrixDescriptor left = Moved(SWAPS ? b : a, warp / 4 * kSlabs * kSlabBytes);
  const MatrixDescriptor right = SWAPS ? a : b;
  BeginProducts();
  UNROLL for (int i = 0; i < kLineBytes / 32; ++i) {
    UNROLL for (int slab = 0; slab < kSlabs; ++slab) {
      Multiply(Moved(left, slab * kSlabBytes + i * kLeftAdvance), Moved(right, i * kRightAdvance),
               adds || i > 0, sums[slab]);
    }
  }
  CommitProducts();
}

INLINE void Release(uint stage) {
  if (kSharers == 1 && Lane() == 0) Arrive(Drained(stage));
  if (kSharers > 1 && Lane() < kSharers) ArriveInBlock(Drained(stage), RankOf(Lane(), Part()));
}

// Starts every product of a tile, and returns the stage that the last ones still read. A step's
// products are queued before those of the previous step end, so the tensor cores never idle.
INLINE uint StartTile(Slot slot, int steps, uint warp, Sums& sums) {
  __builtin_assume(steps > 0);
  uint busy_stage = 0;
  NO_UNROLL for (int step = 0; step < steps; ++step) {
    AwaitPhase(Filled(slot.stage), slot.parity);
    MultiplyStage(slot.stage, warp, kSumsStartAtBias || step > 0, sums);
    AwaitEarlierProducts();
    if (step > 0) Release(busy_stage);
    busy_stage = slot.stage;
    slot = Next(slot);
  }
  return busy_stage;
}

INLINE void EndTile(uint busy_stage, int steps, Sums& sums) {
  AwaitAllProducts(steps);
  UNROLL for (int slab = 0; slab < kSlabs; ++slab) PinSums(sums[slab]);
  Release(busy_stage);
}
