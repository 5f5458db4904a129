// What the reorders share. They move elements as bits, so one program serves all types of a size.

#if ELEMENT_SIZE == 1
typedef uchar Element;
#elif ELEMENT_SIZE == 2
typedef ushort Element;
#elif ELEMENT_SIZE == 4
typedef uint Element;
#else
typedef ulong Element;
#endif

// To match "@reorder_args".
#define REORDER_PARAMETERS                                                                     \
  global const Element *restrict src, global Element *restrict dst, long d0, long d1, long d2, \
      long d3, long d4, long d5, int src_order, int dst_order
#define REORDER_EXTENTS ((Point){{d0, d1, d2, d3, d4, d5}})
