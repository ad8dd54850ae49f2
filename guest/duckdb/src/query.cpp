#include "query.hpp"

#include "duckdb/main/client_config.hpp"
#include "duckdb/main/prepared_statement.hpp"
#include "duckdb/parser/statement/explain_statement.hpp"
#include "duckdb/parser/statement/multi_statement.hpp"
#include "lists.hpp"

using namespace duckdb;

// DuckDB works ahead until it has this much of a result, which is wasted if the result is then cut.
constexpr idx_t STREAM_BUFFER_BYTES = 64 * 1024;

Query::Query(DuckDB &database, const string &sql, vector<Value> params) : connection(database) {
  ClientConfig::GetConfig(*connection.context).max_streaming_buffer_size = STREAM_BUFFER_BYTES;
  auto statements = connection.ExtractStatements(sql);
  if (statements.size() != 1 || !IsRead(*statements[0])) throw NotARead{};
  StatementType type = statements[0]->type;
  auto &places = statements[0]->named_param_map;
  if (places.size() != params.size()) throw ExpectsParams{places.size()};
  identifier_map_t<BoundParameterData> values;
  for (auto &[name, place] : places) {
    // A placeholder that stays without a value is reported when the statement is bound.
    if (place - 1 < params.size()) values.emplace(name, BoundParameterData(params[place - 1]));
  }

  // With no threads, nothing runs before the first fetch.
  whole = connection.Submit(std::move(statements[0]), values);
  whole->ThrowIfError();
  // A SELECT can hold a write, in a CTE.
  if (whole->MetadataAvailable() && !whole->GetStatementProperties().IsReadOnly()) throw NotARead{};
  if (StreamsByDefault(type, *whole)) stream = make_uniq<QueryResultStream<>>(std::move(whole));
  FetchChunk();
}

bool Query::IsRead(const SQLStatement &statement) {
  switch (statement.type) {
    case StatementType::SELECT_STATEMENT:
      return true;
    case StatementType::EXPLAIN_STATEMENT:
      return IsRead(*statement.Cast<ExplainStatement>().stmt);
    case StatementType::MULTI_STATEMENT:
      // The parser turns a PIVOT into temporary enum types, followed by the statement that holds it.
      return IsRead(*statement.Cast<MultiStatement>().statements.back());
    case StatementType::PRAGMA_STATEMENT: {
      // Some stand for a SELECT.
      auto prepared = connection.Prepare(statement.Copy());
      if (prepared->HasError()) prepared->GetErrorObject().Throw();
      return prepared->GetStatementType() == StatementType::SELECT_STATEMENT;
    }
    default:
      return false;
  }
}

void Query::FetchChunk() {
  readers.clear();
  chunk = stream ? stream->Fetch() : whole->Fetch();
  if (stream ? stream->HasError() : whole->HasError()) {
    (stream ? stream->GetErrorObject() : whole->GetErrorObject()).Throw();
  }
  next_row = 0;
  if (!chunk) return;
  for (auto &column : chunk->data) readers.emplace_back(column);
}

exports_session_list_column_t Query::Columns() const {
  auto &names = stream ? stream->GetNames() : whole->GetNames();
  auto &types = stream ? stream->GetTypes() : whole->GetTypes();
  vector<exports_session_column_t> columns;
  for (idx_t place = 0; place < names.size(); place++) {
    columns.push_back({CopyAs<exports_session_text_t>(names[place].GetIdentifierName()),
                       CopyAs<exports_session_text_t>(TypeName(types[place]))});
  }
  return CopyAs<exports_session_list_column_t>(columns);
}

exports_session_step_t Query::Next(uint64_t max_row_bytes, const std::vector<uint32_t> &withheld) {
  while (chunk && next_row == chunk->size()) FetchChunk();
  if (!chunk) return {EXPORTS_SESSION_STEP_DONE, {}};
  RowWriter writer(max_row_bytes);
  for (uint32_t place = 0; place < readers.size(); place++) {
    if (std::count(withheld.begin(), withheld.end(), place)) {
      writer.Write(EXPORTS_SESSION_KIND_NULL);
    } else {
      readers[place].Write(next_row, writer);
    }
  }
  next_row++;
  if (writer.IsOversized()) return {EXPORTS_SESSION_STEP_OVERSIZED, {}};
  return {EXPORTS_SESSION_STEP_ROW, {writer.Finish()}};
}
