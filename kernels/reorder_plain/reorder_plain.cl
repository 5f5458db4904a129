// Threads take the elements of dst in memory order, and fill the padding of its blocks with zeros.

kernel void reorder_plain(REORDER_PARAMETERS) {
  const Layout src_layout = MakeLayout(SRC_BLOCKS, src_order, REORDER_EXTENTS);
  const Layout dst_layout = MakeLayout(DST_BLOCKS, dst_order, REORDER_EXTENTS);
  for (Offset at = get_global_id(0); at < dst_layout.size; at += get_global_size(0)) {
    const Point point = PointAt(dst_layout, at);
    dst[at] = IsPadding(dst_layout, point) ? 0 : src[OffsetOf(src_layout, point)];
  }
}
