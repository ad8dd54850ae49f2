// Reads a column in the common case, with no loop, and with no call while much is in registers.
//
// Each step either leaves the cursor as OP_Column itself could have, or declines. OP_Column then goes on from there,
// and it alone reports corruption. Nothing outside the row is read.
// The format is at https://sqlite.org/fileformat.html#record_format.

typedef _Bool BlockBits __attribute__((ext_vector_type(16)));
typedef u8 Bytes8 __attribute__((vector_size(8)));
typedef u16 Shorts8 __attribute__((vector_size(16)));
typedef u32 Words8 __attribute__((vector_size(32), aligned(4), may_alias));

#define LOW_HALF(block) __builtin_shufflevector(block, block, 0, 1, 2, 3, 4, 5, 6, 7)
#define HIGH_HALF(block) __builtin_shufflevector(block, block, 8, 9, 10, 11, 12, 13, 14, 15)

// The place of the first byte whose top bit is set, or BLOCK_BYTES.
static SQLITE_INLINE u32 firstMarked(Block block) {
  BlockBits marks = __builtin_convertvector(block >= 0x80, BlockBits);
  return __builtin_ctz(__builtin_bit_cast(u16, marks) | 1U << BLOCK_BYTES);
}

// The lengths of values whose serial types take one byte.
static SQLITE_INLINE Block lengthsOf(Block types) {
  Block ofText = __builtin_elementwise_sub_sat(types, (Block){0} + 12) >> 1;
  // Types 0 to 7 have the lengths 0, 1, 2, 3, 4, 6, 8 and 8.
  Block ofNumber =
      __builtin_elementwise_min(types + __builtin_elementwise_sub_sat(types, (Block){0} + 4), (Block){0} + 8);
  return ofText | (ofNumber & (Block)(types < 8));
}

static SQLITE_INLINE Shorts8 runningSums(Bytes8 lengths) {
  Shorts8 sums = __builtin_convertvector(lengths, Shorts8), none = {0};
  sums += __builtin_shufflevector(none, sums, 7, 8, 9, 10, 11, 12, 13, 14);
  sums += __builtin_shufflevector(none, sums, 6, 7, 8, 9, 10, 11, 12, 13);
  return sums + __builtin_shufflevector(none, sums, 4, 5, 6, 7, 8, 9, 10, 11);
}

static SQLITE_INLINE int startRow(VdbeCursor *cursor, u32 generation) {
  if (cursor->nullRow || cursor->deferredMoveto || sqlite3BtreeCursorHasMoved(cursor->uc.pCursor)) return 0;
  cursor->payloadSize = sqlite3BtreePayloadSize(cursor->uc.pCursor);
  cursor->aRow = sqlite3BtreePayloadFetch(cursor->uc.pCursor, &cursor->szRow);
  u32 headerBytes = cursor->aRow[0];
  if (headerBytes < 2 || headerBytes >= 0x80 || headerBytes > cursor->szRow) return 0;
  cursor->cacheStatus = generation;
  cursor->aOffset[0] = headerBytes;
  cursor->iHdrOffset = 1;
  cursor->nHdrParsed = 0;
  return 1;
}

// Parses a block of the row's header, up to a type of several bytes. A cursor has room for a block beyond its columns.
static SQLITE_INLINE int parseHeaderTo(VdbeCursor *cursor, u32 column) {
  u32 parsed = cursor->nHdrParsed, at = cursor->iHdrOffset, *offsets = cursor->aOffset, headerBytes = offsets[0];
  if (cursor->aRow == 0 || at >= headerBytes || at + BLOCK_BYTES > cursor->szRow) return 0;
  Block types = *(const Block *)(cursor->aRow + at), lengths = lengthsOf(types);
  u32 count = MIN(firstMarked(types), headerBytes - at), start = offsets[parsed];

  Words8 *storedTypes = (Words8 *)(cursor->aType + parsed), *ends = (Words8 *)(offsets + parsed + 1);
  Shorts8 low = runningSums(LOW_HALF(lengths)), high = runningSums(HIGH_HALF(lengths)) + low[7];
  storedTypes[0] = __builtin_convertvector(LOW_HALF(types), Words8);
  storedTypes[1] = __builtin_convertvector(HIGH_HALF(types), Words8);
  ends[0] = __builtin_convertvector(low, Words8) + start;
  ends[1] = __builtin_convertvector(high, Words8) + start;

  u32 end = offsets[parsed + count];
  if (end < start || end > cursor->payloadSize || (at + count == headerBytes && end != cursor->payloadSize)) return 0;
  cursor->nHdrParsed = (u16)(parsed + count);
  cursor->iHdrOffset = at + count;
  return column < parsed + count;
}

static SQLITE_INLINE int decodeValue(const VdbeCursor *cursor, u32 column, u8 encoding, Mem *value) {
  u32 start = cursor->aOffset[column], length = cursor->aOffset[column + 1] - start, type = cursor->aType[column];
  if (type >= 12) {
    if ((u32)value->szMalloc < length + 2) return 0;
    char *text = value->z = value->zMalloc;
    value->n = (int)length;
    value->enc = encoding;
    value->flags = type & 1 ? MEM_Str | MEM_Term : MEM_Blob;
    memcpy(text, cursor->aRow + start, length);
    text[length] = text[length + 1] = 0;
  } else if (type - 1 < 7) {
    if (cursor->szRow < sizeof(u64)) return 0;
    // Near the row's end, the word starts before the number.
    u32 from = MIN(start, cursor->szRow - (u32)sizeof(u64));
    u64 bits = __builtin_bswap64(*(const Word64 *)(cursor->aRow + from)) << 8 * (start - from);
    value->u.i = (i64)bits >> (64 - 8 * length);
    value->flags = type < 7 ? MEM_Int : IsNaN(bits) ? MEM_Null : MEM_Real;
  } else if (type == 8 || type == 9) {
    value->u.i = type - 8;
    value->flags = MEM_Int;
  } else if (type == 0) {
    value->flags = MEM_Null;
  } else {
    return 0;
  }
  return 1;
}

// `generation` tells whether what the cursor has parsed is of its current row.
static SQLITE_INLINE int readColumn(VdbeCursor *cursor, u32 column, u32 generation, u8 encoding, Mem *value) {
  int isOnRow = cursor->cacheStatus == generation ? !sqlite3BtreeCursorHasMoved(cursor->uc.pCursor)
                                                  : startRow(cursor, generation);
  if (!isOnRow || (cursor->nHdrParsed <= column && !parseHeaderTo(cursor, column))) return 0;
  if (cursor->aOffset[column + 1] > cursor->szRow || VdbeMemDynamic(value)) return 0;
  return decodeValue(cursor, column, encoding, value);
}
