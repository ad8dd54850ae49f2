# Builds DuckDB and src/ into one core wasm module. scripts/duckdb-guest runs this in a folder that holds DuckDB's source
# in duckdb/, the bindings in bindings/, and a link to src/. All paths are relative, so none ends up in the module.

EXTENSIONS := core_functions icu json parquet
# These reach the network, or load code.
LEFT_OUT := %/http_client_httplib.cpp %/extension_install_dynamic.cpp %/extension_load_dynamic.cpp \
	%/static_extension_autoregister.cpp

listed = $(sort $(shell jq --raw-output '(.base, .extensions[]).$(1)[]' duckdb/manifest.json))
SOURCES := $(filter-out $(LEFT_OUT),$(call listed,cpp_files)) $(sort $(wildcard src/*.cpp src/*.c)) bindings/duckdb_engine.c
OBJECTS := $(SOURCES:%=objects/%.o)

TARGET := -fwasm-exceptions -sWASM_LEGACY_EXCEPTIONS=0 -msimd128
# Emscripten's own Clang, like all before 23, nests exception handlers in an order that differs from run to run.
CC := clang-23 --no-default-config $(shell emcc $(TARGET) --cflags) -fvisibility=hidden -O2
# With all its specialised loops, DuckDB is a quarter larger and takes twice as long to compile. Most queries use these.
SPECIALISED := between_select comparison_select primitive_select_execute binary_executor_select_flat \
	row_matcher_validity tuple_data_gather tuple_data_scatter
CXX := $(CC) -std=c++17 -DNDEBUG -DDUCKDB_NO_THREADS -DDUCKDB_SMALLER_BINARY_ALL \
	$(SPECIALISED:%=-DDUCKDB_SB_FEATURE_%=DUCKDB_SB_OFF) \
	$(foreach name,$(shell echo $(EXTENSIONS) | tr a-z A-Z),-DDUCKDB_EXTENSION_$(name)_LINKED) \
	-Iduckdb $(addprefix -Iduckdb/,$(call listed,include_dirs))
WARNINGS := -Wall -Wextra -Wno-unused-parameter -Werror --system-header-prefix=duckdb

# At -O0 the stack comes before the data, so that an overflow traps. The bare output leaves out Emscripten's steps for
# JavaScript, which refuse the names of a component's exports.
duckdb.wasm: $(OBJECTS)
	@em++ $(TARGET) -O0 --oformat=bare -Wno-experimental -Wl,--strip-all --no-entry -sSTANDALONE_WASM \
		-sASSERTIONS=0 -sSTACK_SIZE=2MB -sINITIAL_HEAP=0 -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=4GB \
		$^ bindings/duckdb_engine_component_type.o -o $@

# Precompiling the headers that most files include halves the build.
common.pch:
	grep --recursive --no-filename --include='*.cpp' '^#include "duckdb/' duckdb/src | \
		sort | uniq -c | sort -k1,1nr -k3 | sed -n '1,70s/^ *[0-9]* //p' >common.hpp
	@$(CXX) -w -fpch-instantiate-templates -xc++-header -c common.hpp -o $@

objects/duckdb/third_party/%.o: duckdb/third_party/%
	@echo $< && mkdir -p $(@D) && $(CXX) -w -c $< -o $@

objects/duckdb/%.o: duckdb/% common.pch
	@echo $< && mkdir -p $(@D) && $(CXX) -w -include-pch common.pch -c $< -o $@

objects/src/%.cpp.o: src/%.cpp $(wildcard src/*.hpp) bindings/duckdb_engine.h
	@echo $< && mkdir -p $(@D) && $(CXX) $(WARNINGS) -I. -c $< -o $@

objects/%.c.o: %.c bindings/duckdb_engine.h
	@echo $< && mkdir -p $(@D) && $(CC) $(WARNINGS) -I. -c $< -o $@
