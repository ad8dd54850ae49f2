// DuckDB as a component of the `duckdb-engine` world. These are its exports.

#include "duckdb/logging/log_manager.hpp"
#include "duckdb/main/database.hpp"
#include "duckdb_static_extension.h"
#include "file_system.hpp"
#include "lists.hpp"
#include "query.hpp"

using namespace duckdb;

extern "C" {
int32_t duckdb_extension_core_functions_describe(duckdb_extension_descriptor *);
int32_t duckdb_extension_icu_describe(duckdb_extension_descriptor *);
int32_t duckdb_extension_json_describe(duckdb_extension_descriptor *);
int32_t duckdb_extension_parquet_describe(duckdb_extension_descriptor *);
}

namespace {

unique_ptr<DuckDB> database;
unique_ptr<Query> query;

// No exception may leave an export. This gives false, and fills in `failure`, if `work` throws one.
template <class Work>
bool Try(exports_session_failure_t *failure, Work work) {
  try {
    work();
    return true;
  } catch (NotARead &) {
    failure->tag = EXPORTS_SESSION_FAILURE_NOT_A_READ;
  } catch (ExpectsParams &expected) {
    failure->tag = EXPORTS_SESSION_FAILURE_EXPECTS_PARAMS;
    failure->val.expects_params = expected.count;
  } catch (std::exception &error) {
    failure->tag = EXPORTS_SESSION_FAILURE_DUCKDB;
    failure->val.duckdb = CopyAs<exports_session_text_t>(ErrorData(error).Message());
  }
  return false;
}

Value TakeParam(const exports_session_param_t &param) {
  switch (param.tag) {
    case EXPORTS_SESSION_PARAM_BOOLEAN:
      return Value::BOOLEAN(param.val.boolean);
    case EXPORTS_SESSION_PARAM_INTEGER:
      // Many functions take no BIGINT.
      if (param.val.integer == int32_t(param.val.integer)) return Value::INTEGER(param.val.integer);
      return Value::BIGINT(param.val.integer);
    case EXPORTS_SESSION_PARAM_REAL:
      return Value::DOUBLE(param.val.real);
    case EXPORTS_SESSION_PARAM_TEXT:
      return Value(Take(param.val.text));
    case EXPORTS_SESSION_PARAM_BLOB:
      return Value::BLOB_RAW(Take(param.val.blob));
    default:
      return Value();
  }
}

}  // namespace

bool exports_session_open(duckdb_engine_string_t *file, duckdb_engine_string_t *time_zone,
                          exports_session_list_setting_t *settings, exports_session_failure_t *failure) {
  return Try(failure, [&] {
    setenv("TZ", Take(*time_zone).c_str(), true);
    duckdb_register_static_extension(duckdb_extension_core_functions_describe);
    duckdb_register_static_extension(duckdb_extension_icu_describe);
    duckdb_register_static_extension(duckdb_extension_json_describe);
    duckdb_register_static_extension(duckdb_extension_parquet_describe);
    DBConfig config(/*read_only=*/file != nullptr);
    config.file_system = MakeFileSystem();
    config.options.temporary_directory = SCRATCH_FOLDER;
    TakeEach(*settings, [&](auto &setting) {
      config.SetOptionByName(Identifier(Take(setting.name)), Value(Take(setting.value)));
    });
    database = make_uniq<DuckDB>(file ? Take(*file) : ":memory:", &config);
  });
}

bool exports_session_execute(duckdb_engine_string_t *sql, exports_session_failure_t *failure) {
  return Try(failure, [&] { Connection(*database).Query(Take(*sql))->ThrowIfError(); });
}

bool exports_session_start(duckdb_engine_string_t *sql, exports_session_list_param_t *params,
                           exports_session_list_column_t *columns, exports_session_failure_t *failure) {
  return Try(failure, [&] {
    vector<Value> values;
    TakeEach(*params, [&](auto &param) { values.push_back(TakeParam(param)); });
    query.reset();
    query = make_uniq<Query>(*database, Take(*sql), std::move(values));
    *columns = query->Columns();
  });
}

bool exports_session_next(uint64_t max_row_bytes, duckdb_engine_list_u32_t *withheld, exports_session_step_t *step,
                          exports_session_failure_t *failure) {
  return Try(failure, [&] {
    std::vector<uint32_t> places;
    TakeEach(*withheld, [&](uint32_t place) { places.push_back(place); });
    *step = query->Next(max_row_bytes, places);
  });
}

bool exports_session_finish() {
  query.reset();
  if (!database) return false;
  auto &instance = *database->instance;
  // A SELECT can switch on the log, which would then record the statements after it.
  return !ValidChecker::IsInvalidated(instance) && !HasScratchFiles() && !instance.GetLogManager().GetConfig().enabled;
}
