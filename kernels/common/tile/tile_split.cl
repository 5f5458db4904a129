// A work-group for each tile, or for each of the equal parts into which its reduction is split. The
// grid's first axis is the tile, and its second the part.

kernel WORK_GROUP(THREADS, 1,
                  1) void tiled_product(global const void* restrict a,
                                        global const void* restrict b, global void* restrict c,
                                        global Sum4* restrict partials, DIVISOR_PARAMETERS(parts),
                                        GRID_PARAMETERS, PROBLEM_PARAMETERS, EPILOGUE_PARAMETERS) {
  local Sum4 buffers[2 * BUFFER_QUADS];
  const Epilogue epilogue = EPILOGUE;
  const Grid grid = GRID;
  const Divisor part_count = DIVISOR(parts);
  Problem problem = PROBLEM;
  const int tile_index = get_group_id(0);
  const int part = get_group_id(1);
  const Tile tile = SelectTile(&problem, grid, tile_index);

  const int share = Divide(StepCount(&problem) + parts - 1, part_count);
  const int steps = min(share, StepCount(&problem) - part * share);
  Sums sums;
  SumSteps(&problem, a, b, epilogue.a_zero_point, tile, part * share, steps, buffers, &sums);
  if (parts == 1) {
    FinishTile(&problem, epilogue, c, tile, &sums);
  } else {
    StorePartialTile(&sums, partials, tile_index * parts + part);
  }
}

kernel WORK_GROUP(FINISH_THREADS, 1, 1) void tiled_finish(global void* restrict c,
                                                          global const Sum4* restrict partials,
                                                          int parts, int lane_shift,
                                                          GRID_PARAMETERS, PROBLEM_PARAMETERS,
                                                          EPILOGUE_PARAMETERS) {
  local Sum4 lane_sums[FINISH_THREADS];
  const Epilogue epilogue = EPILOGUE;
  const Grid grid = GRID;
  Problem problem = PROBLEM;
  const int tile_index = FinishedTile(lane_shift);
  const Tile tile = SelectTile(&problem, grid, tile_index);
  FinishParts(&problem, epilogue, c, tile, partials, tile_index * parts, parts, lane_shift,
              lane_sums);
}
