// Finds a rowid in fewer steps than bisection, since most tables number their rows evenly.

// Bounds on the keys of the cells that a search has left: all are above `below`, and none is above `upTo`.
typedef struct {
  i64 below;
  i64 upTo;
} KeyRange;

// On each page, after which bisection takes over. It bounds what uneven keys can cost.
enum { MOST_GUESSES = 3 };

// The cell to look at next, from `first` to `last`. Any choice gives the same row.
static SQLITE_INLINE int likeliestCell(i64 key, KeyRange keys, int first, int last, int isLeaf, int guesses) {
  u64 width = (u64)keys.upTo - (u64)keys.below;
  if (guesses >= MOST_GUESSES || width - 1 >= 0xffffffff) return (first + last) / 2;
  // An interior page has one child more than it has cells.
  u64 ahead = ((u64)key - (u64)keys.below - 1) * (u64)(last - first + 2 - isLeaf) / width;
  return first + (int)MIN(ahead, (u64)(last - first));
}

// Moves to `key` if that is on the cursor's leaf, as many cells away as the keys are apart. The cursor's key must be
// known.
static SQLITE_INLINE int hopWithinLeaf(BtCursor *cursor, i64 key) {
  MemPage *leaf = cursor->pPage;
  u64 place = cursor->ix + ((u64)key - (u64)cursor->info.nKey);
  if (place >= leaf->nCell || !leaf->intKeyLeaf) return 0;
  const u8 *cell = findCell(leaf, place);
  // The key follows the row's size.
  const u8 *stored = cell + 1 + (cell[0] >= 0x80);
  if (stored[-1] >= 0x80 || sqlite3VarintValue(stored) != key) return 0;
  cursor->ix = (u16)place;
  cursor->curFlags &= ~(BTCF_AtLast | BTCF_ValidOvfl);
  cursor->info.nKey = key;
  cursor->info.nSize = 0;
  return 1;
}
