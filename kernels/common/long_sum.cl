// A sum that stays accurate over billions of terms. It has three levels, so that no addition
// joins numbers of very different sizes. Start from {0}.

typedef struct {
  Sum low;
  Sum middle;
  Sum high;
  uint count;
} LongSum;

#define TERMS_PER_LEVEL 512

INLINE void AddProduct(LongSum* sum, Sum a, Sum b) {
  sum->low = MULTIPLY_ADD(a, b, sum->low);
  if (++sum->count % TERMS_PER_LEVEL != 0) return;
  sum->middle += sum->low;
  sum->low = 0;
  if (sum->count % (TERMS_PER_LEVEL * TERMS_PER_LEVEL) != 0) return;
  sum->high += sum->middle;
  sum->middle = 0;
}

INLINE Sum Total(LongSum sum) { return sum.low + sum.middle + sum.high; }
