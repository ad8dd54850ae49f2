// The files that DuckDB sees: those of the datasource, for reading, and scratch files in one folder.

#pragma once

#include "duckdb/common/file_system.hpp"

// It is relative, so the absolute path of no real file starts with it.
inline constexpr char SCRATCH_FOLDER[] = "sqlcordon-scratch";

duckdb::unique_ptr<duckdb::FileSystem> MakeFileSystem();

// The host closes scratch files when a query ends, so DuckDB must not hold on to any.
bool HasScratchFiles();
