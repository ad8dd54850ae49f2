// Compares and copies short runs of bytes with no loop and no call.
//
// These read whole blocks, and so up to 32 bytes past the end of what they are given. To wasm that is memory like any
// other: a page has slack behind it, and dlmalloc, the allocator, ends the heap with 40 bytes of its own.

typedef u8 Block __attribute__((vector_size(16), aligned(1), may_alias));
typedef _Bool BlockBits __attribute__((ext_vector_type(16)));

enum { BLOCK_BYTES = sizeof(Block) };

// The place of the first byte whose top bit is set, or BLOCK_BYTES.
static SQLITE_INLINE u32 firstMarked(Block block) {
  BlockBits marks = __builtin_convertvector(block >= 0x80, BlockBits);
  return __builtin_ctz(__builtin_bit_cast(u16, marks) | 1U << BLOCK_BYTES);
}

// Like memcmp, for pointers that are not null.
static SQLITE_INLINE int compareBytes(const void *left, const void *right, u32 length) {
  u32 same = firstMarked((Block)(*(const Block *)left != *(const Block *)right));
  if (same >= length) return 0;
  if (same < BLOCK_BYTES) return ((const u8 *)left)[same] - ((const u8 *)right)[same];
  return memcmp(left, right, length);
}

// The BINARY collation.
static SQLITE_INLINE int compareTexts(const char *left, int leftLength, const char *right, int rightLength) {
  int order = compareBytes(left, right, MIN(leftLength, rightLength));
  return order != 0 ? order : leftLength - rightLength;
}

// Like memcpy, into a buffer of `room` bytes, all of which it may change.
static SQLITE_INLINE void copyBytes(void *to, u32 room, const void *from, u32 length) {
  if (length <= 2 * BLOCK_BYTES && room >= 2 * BLOCK_BYTES) {
    ((Block *)to)[0] = ((const Block *)from)[0];
    ((Block *)to)[1] = ((const Block *)from)[1];
  } else {
    memcpy(to, from, length);
  }
}
