// A DATE or DATETIME column has numeric affinity, so each comparison first tries to read its text as a number. Text
// that starts with four digits and a hyphen is none.

static SQLITE_INLINE int startsLikeDate(const Mem *text) {
  if (text->n <= 4 || text->z[4] != '-') return 0;
  u32 year;
  memcpy(&year, text->z, sizeof year);
  // A digit is 0x30 to 0x39, so adding 6 leaves its high half at 3.
  return (year & 0xf0f0f0f0) == 0x30303030 && ((year + 0x06060606) & 0xf0f0f0f0) == 0x30303030;
}
