// Turns the values in DuckDB's vectors into tokens.

#pragma once

#include <string_view>

#include "bindings/duckdb_engine.h"
#include "duckdb/common/types/vector.hpp"

// The name that a result gives a column's type, such as `DECIMAL(9,2)` or `INTEGER[]`.
std::string TypeName(const duckdb::LogicalType &type);

// The tokens of one row. It takes no more once the row is too large.
class RowWriter {
 public:
  explicit RowWriter(uint64_t max_bytes) : room(max_bytes) {}
  RowWriter(const RowWriter &) = delete;
  ~RowWriter();

  void Write(exports_session_kind_t kind, std::string_view text = {});
  bool IsOversized() const { return is_oversized; }
  // The caller owns the result.
  exports_session_list_token_t Finish();

 private:
  std::vector<exports_session_token_t> tokens;
  uint64_t room;
  bool is_oversized = false;
};

// Reads one vector, which must outlive it, and the vectors that are nested in that.
class VectorReader {
 public:
  explicit VectorReader(duckdb::Vector &values);

  void Write(duckdb::idx_t row, RowWriter &writer);

 private:
  void WriteItems(duckdb::idx_t first, duckdb::idx_t count, RowWriter &writer);
  std::string_view Text(duckdb::idx_t row);

  duckdb::Vector &values;
  std::vector<VectorReader> children;
  // The values from `printed_from` on, as text. A list can hold far more than a result may, so not all are printed.
  duckdb::unique_ptr<duckdb::Vector> printed;
  duckdb::idx_t printed_from = 0;
};
