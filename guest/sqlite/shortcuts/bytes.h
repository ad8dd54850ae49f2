// memcmp and memcpy for all of SQLite. Most runs of bytes are short, and here the compiler can inline their handling.
//
// A run is covered by two words that may overlap, one at each end. Nothing outside it is read or written.

typedef u8 Block __attribute__((vector_size(16), aligned(1), may_alias));
typedef u64 Word64 __attribute__((aligned(1), may_alias));
typedef u32 Word32 __attribute__((aligned(1), may_alias));

enum { BLOCK_BYTES = sizeof(Block) };

// One to seven bytes, in order and with some of them twice. Wasm is little-endian, so the first is the lowest.
static inline u64 packBytes(const u8 *bytes, size_t length) {
  if (length < sizeof(u32)) return bytes[0] | bytes[length / 2] << 8 | bytes[length - 1] << 16;
  return *(const Word32 *)bytes | (u64) * (const Word32 *)(bytes + length - sizeof(u32)) << 32;
}

static inline int compareWords(u64 left, u64 right) {
  return left == right ? 0 : __builtin_bswap64(left) < __builtin_bswap64(right) ? -1 : 1;
}

static inline int compareBytes(const void *left, const void *right, size_t length) {
  const u8 *one = left, *other = right;
  if (length < sizeof(u64)) return length ? compareWords(packBytes(one, length), packBytes(other, length)) : 0;
  size_t at = 0, last = length - sizeof(u64);
  while (at < last && *(const Word64 *)(one + at) == *(const Word64 *)(other + at)) at += sizeof(u64);
  at = MIN(at, last);
  return compareWords(*(const Word64 *)(one + at), *(const Word64 *)(other + at));
}

#define COPY_ENDS(Type)               \
  (*(Type *)to = *(const Type *)from, \
   *(Type *)((u8 *)to + length - sizeof(Type)) = *(const Type *)((const u8 *)from + length - sizeof(Type)))

static inline void *copyBytes(void *to, const void *from, size_t length) {
  if (length > 2 * sizeof(Block)) return __builtin_memcpy(to, from, length);
  if (length >= sizeof(Block)) {
    COPY_ENDS(Block);
  } else if (length >= sizeof(u64)) {
    COPY_ENDS(Word64);
  } else if (length >= sizeof(u32)) {
    COPY_ENDS(Word32);
  } else if (length > 0) {
    COPY_ENDS(u8);
    ((u8 *)to)[length / 2] = ((const u8 *)from)[length / 2];
  }
  return to;
}

#define memcmp compareBytes
#define memcpy(to, from, length) \
  (__builtin_constant_p(length) ? __builtin_memcpy(to, from, length) : copyBytes(to, from, length))
