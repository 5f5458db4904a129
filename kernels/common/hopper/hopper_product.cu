// The entry point, and a consumer's walk over its tiles.

// Teams multiply in the order of their tiles. That also keeps a team from waiting on a stage more
// than a lap ahead, which a parity could not tell from the lap before.
INLINE void AwaitTurn(int team) { Meet(1 + team, 2 * kTeamThreads); }
INLINE void PassTurn(int team) { Signal(2 - team, 2 * kTeamThreads); }

// All that a consumer does. `warp` counts over all teams.
INLINE void Consume(const Grid& grid, const Output& output, const Epilogue& epilogue, uint warp) {
  const int team = TEAMS > 1 ? warp / (4 * CONSUMERS) : 0;
  const uint in_team = warp % (4 * CONSUMERS);
  const int steps = StepsOfBlock(grid);
  Slot slot = SlotAfter({0, 0}, team * steps);
  uint round = 0;
  AwaitPreviousKernel();
  for (uint index = FirstTile() + team * TileStride(); index < grid.tiles;
       index += TEAMS * TileStride()) {
    const Tile tile = SelectTile(grid, index);
    BeginTile(output, tile, warp);
    Sums sums;
    if constexpr (kSumsStartAtBias) StartAtBias(output, epilogue, tile, in_team, sums);
    if (TEAMS > 1 && index != FirstTile()) AwaitTurn(team);
    const uint busy_stage = StartTile(slot, steps, in_team, sums);
    if (TEAMS > 1 && index + TileStride() < grid.tiles) PassTurn(team);
    EndTile(busy_stage, steps, sums);
    WriteTile(output, epilogue, tile, warp, round++, sums);
    if (SPLIT_K > 1) break;
    slot = SlotAfter(slot, TEAMS * steps);
  }
  EndOutput();
}

// The grid is a multiple of kSharers up to tiles * kSharers, by SPLIT_K; a split needs all of that.
extern "C" __global__ void __launch_bounds__(kThreads, RESIDENT_BLOCKS)
    hopper_product(MAP_PARAMETER(a_map), MAP_PARAMETER(a_edge_map), MAP_PARAMETER(b_map),
                   MAP_PARAMETER(b_edge_map), OUTPUT_PARAMETERS, GRID_PARAMETERS,
                   PROBLEM_PARAMETERS, WEIGHTS_PARAMETERS, EPILOGUE_PARAMETERS) {
  const Inputs inputs = {{&a_map, &a_edge_map}, {&b_map, &b_edge_map}, m, n};
  const Output output = OUTPUT;
  // The shuffle tells the compiler that all lanes agree.
  const uint warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
  if (warp == 1 && IsElected()) {
    if (MAPS_OUTPUT) PrefetchMap(output.map);
    if (STAGED_POST_OP >= 0) PrefetchMap(output.operand_map);
  }
  if (warp == 0 && IsElected()) {
    CreateRing();
    CreateOutputBarriers();
    PublishBarriers();
  }
  __syncthreads();
  if (kSharers > 1) {
    ArriveInCluster();
    AwaitCluster();
  }
  if (warp >= kConsumerWarps) {
    if constexpr (CONSUMER_REGISTERS > 0) ShrinkRegisters<kProducerRegisters>();
    if (warp == kConsumerWarps && IsElected()) Produce(PROBLEM, GRID, inputs);
  } else {
    if (IsElected()) FetchWeights(weights, pieces, piece_bytes, warp);
    if constexpr (CONSUMER_REGISTERS > 0) GrowRegisters<CONSUMER_REGISTERS>();
    Consume(GRID, output, EPILOGUE, warp);
  }
}
