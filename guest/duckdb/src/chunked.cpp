// What every `memory.copy` and `memory.fill` in this module becomes; `componentize` redirects them.
//
// Long ones run in chunks, and the deadline is checked at the head of each loop. Short ones use plain loads and stores,
// since the real instructions cost a call into the runtime.

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace {

// About 0.2 ms, when every page has to be faulted in.
constexpr size_t CHUNK_BYTES = 256 * 1024;

template <size_t SIZE>
using Bytes [[gnu::vector_size(SIZE), gnu::aligned(1), gnu::may_alias]] = uint8_t;

// Copies the first and the last `SIZE` bytes, which between them cover one to two times that length.
template <size_t SIZE>
[[gnu::always_inline]] void CopyEnds(char *to, const char *from, size_t length) {
  Bytes<SIZE> first, last;
  __builtin_memcpy(&first, from, SIZE);
  __builtin_memcpy(&last, from + length - SIZE, SIZE);
  __builtin_memcpy(to, &first, SIZE);
  __builtin_memcpy(to + length - SIZE, &last, SIZE);
}

template <size_t SIZE>
[[gnu::always_inline]] void FillEnds(char *to, uint8_t byte, size_t length) {
  Bytes<SIZE> filled = Bytes<SIZE>{} + byte;
  __builtin_memcpy(to, &filled, SIZE);
  __builtin_memcpy(to + length - SIZE, &filled, SIZE);
}

}  // namespace

extern "C" [[clang::export_name("chunked_copy")]] void chunked_copy(char *to, const char *from, size_t length) {
  if (length < 16) {
    if (length >= 8) return CopyEnds<8>(to, from, length);
    if (length >= 4) return CopyEnds<4>(to, from, length);
    if (length >= 2) return CopyEnds<2>(to, from, length);
    if (length == 1) *to = *from;
    return;
  }
  if (length <= 32) return CopyEnds<16>(to, from, length);
  if (length <= 64) return CopyEnds<32>(to, from, length);
  // Chunks go in the direction in which an overlap is read before it is overwritten.
  for (size_t done = 0, count; done < length; done += count) {
    count = std::min(CHUNK_BYTES, length - done);
    size_t at = to < from ? done : length - done - count;
    __builtin_memmove(to + at, from + at, count);
  }
}

extern "C" [[clang::export_name("chunked_fill")]] void chunked_fill(char *to, int byte, size_t length) {
  if (length >= 4 && length < 8) return FillEnds<4>(to, byte, length);
  if (length >= 8 && length < 16) return FillEnds<8>(to, byte, length);
  if (length >= 16 && length <= 32) return FillEnds<16>(to, byte, length);
  for (size_t done = 0, count; done < length; done += count) {
    count = std::min(CHUNK_BYTES, length - done);
    __builtin_memset(to + done, byte, count);
  }
}
