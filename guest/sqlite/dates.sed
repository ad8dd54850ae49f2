# Our one change to SQLite's source, which alters no result.
#
# A DATE or DATETIME column has numeric affinity, so each comparison first tries to read its text as a number. Text
# that starts with four digits and a hyphen is none, and this says so at once.
/^static void applyNumericAffinity(Mem \*pRec, int bTryForInt){$/a\
  if( pRec->n>4 && pRec->z[4]=='-' && sqlite3Isdigit(pRec->z[0]) && sqlite3Isdigit(pRec->z[1])\
   && sqlite3Isdigit(pRec->z[2]) && sqlite3Isdigit(pRec->z[3]) ) return;
