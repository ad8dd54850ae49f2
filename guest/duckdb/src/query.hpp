// One reading statement, on a connection of its own, so that its settings and temporary objects end with it.

#pragma once

#include "duckdb/main/connection.hpp"
#include "duckdb/main/query_result_stream.hpp"
#include "values.hpp"

// These are thrown beside DuckDB's own exceptions.
struct NotARead {};
struct ExpectsParams {
  uint32_t count;
};

class Query {
 public:
  // Runs it up to its first rows.
  Query(duckdb::DuckDB &database, const std::string &sql, duckdb::vector<duckdb::Value> params);

  // The caller owns the results of these two.
  exports_session_list_column_t Columns() const;
  exports_session_step_t Next(uint64_t max_row_bytes, const std::vector<uint32_t> &withheld);

 private:
  bool IsRead(const duckdb::SQLStatement &statement);
  void FetchChunk();

  duckdb::Connection connection;
  // One of these two is set. DuckDB streams the rows of a SELECT only.
  duckdb::unique_ptr<duckdb::QueryResultStream<>> stream;
  duckdb::unique_ptr<duckdb::QueryResult> whole;
  // Null after the last row.
  duckdb::unique_ptr<duckdb::DataChunk> chunk;
  std::vector<VectorReader> readers;
  duckdb::idx_t next_row = 0;
};
