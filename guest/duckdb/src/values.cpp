#include "values.hpp"

#include "duckdb/common/enum_util.hpp"
#include "duckdb/common/vector/array_vector.hpp"
#include "duckdb/common/vector/flat_vector.hpp"
#include "duckdb/common/vector/list_vector.hpp"
#include "duckdb/common/vector/struct_vector.hpp"
#include "duckdb/common/vector_operations/vector_operations.hpp"
#include "lists.hpp"

using namespace duckdb;

namespace {

exports_session_kind_t KindOfScalar(const LogicalType &type) {
  if (type.IsIntegral() || type.id() == LogicalTypeId::BIGNUM) return EXPORTS_SESSION_KIND_INTEGER;
  if (type.IsFloating()) return EXPORTS_SESSION_KIND_REAL;
  if (type.IsJSONType()) return EXPORTS_SESSION_KIND_JSON;
  switch (type.id()) {
    case LogicalTypeId::BOOLEAN:
      return EXPORTS_SESSION_KIND_BOOLEAN;
    case LogicalTypeId::DECIMAL:
      return EXPORTS_SESSION_KIND_DECIMAL;
    case LogicalTypeId::BLOB:
    case LogicalTypeId::GEOMETRY:
      return EXPORTS_SESSION_KIND_BLOB;
    default:
      return type.IsTemporal() ? EXPORTS_SESSION_KIND_TIMESTAMP : EXPORTS_SESSION_KIND_TEXT;
  }
}

// As an ISO 8601 duration.
string IntervalText(interval_t interval) {
  lldiv_t seconds = std::lldiv(interval.micros, 1'000'000);
  return StringUtil::Format("P%dM%dDT%s%d.%06dS", interval.months, interval.days, interval.micros < 0 ? "-" : "",
                            int64_t(std::llabs(seconds.quot)), int64_t(std::llabs(seconds.rem)));
}

std::string_view StringAt(const Vector &strings, idx_t row) {
  auto &text = FlatVector::GetData<string_t>(strings)[row];
  return {text.GetData(), size_t(text.GetSize())};
}

}  // namespace

string TypeName(const LogicalType &type) {
  if (type.HasAlias()) return type.GetAlias();
  switch (type.id()) {
    case LogicalTypeId::DECIMAL:
      return type.ToString();
    case LogicalTypeId::LIST:
      return TypeName(ListType::GetChildType(type)) + "[]";
    case LogicalTypeId::ARRAY:
      return TypeName(ArrayType::GetChildType(type)) + "[]";
    case LogicalTypeId::TUPLE:
      return "STRUCT";
    default:
      return StringUtil::Replace(EnumUtil::ToString(type.id()), " WITH TIME ZONE", "_TZ");
  }
}

RowWriter::~RowWriter() {
  for (auto &token : tokens) exports_session_token_free(&token);
}

void RowWriter::Write(exports_session_kind_t kind, std::string_view text) {
  // A token must not count for more than it takes in a result, where a real may be written shorter.
  uint64_t bytes = kind == EXPORTS_SESSION_KIND_REAL ? 0 : text.size();
  is_oversized |= bytes >= room;
  if (is_oversized) return;
  room -= bytes + 1;
  tokens.push_back({kind, CopyAs<exports_session_text_t>(text)});
}

exports_session_list_token_t RowWriter::Finish() {
  return CopyAs<exports_session_list_token_t>(std::exchange(tokens, {}));
}

VectorReader::VectorReader(Vector &values) : values(values) {
  values.Flatten();
  switch (values.GetType().id()) {
    case LogicalTypeId::LIST:
    case LogicalTypeId::MAP:
      children.emplace_back(ListVector::GetChildMutable(values));
      break;
    case LogicalTypeId::ARRAY:
      children.emplace_back(ArrayVector::GetChildMutable(values));
      break;
    case LogicalTypeId::STRUCT:
    case LogicalTypeId::TUPLE:
    case LogicalTypeId::UNION:
      for (auto &member : StructVector::GetEntries(values)) children.emplace_back(member);
      break;
    default:
      break;
  }
}

void VectorReader::Write(idx_t row, RowWriter &writer) {
  auto &type = values.GetType();
  if (FlatVector::IsNull(values, row)) return writer.Write(EXPORTS_SESSION_KIND_NULL);
  switch (type.id()) {
    case LogicalTypeId::LIST: {
      auto entry = FlatVector::GetData<list_entry_t>(values)[row];
      return WriteItems(entry.offset, entry.length, writer);
    }
    case LogicalTypeId::ARRAY:
      return WriteItems(row * ArrayType::GetSize(type), ArrayType::GetSize(type), writer);
    case LogicalTypeId::MAP: {
      auto entry = FlatVector::GetData<list_entry_t>(values)[row];
      writer.Write(EXPORTS_SESSION_KIND_MAP);
      for (idx_t pair = entry.offset; pair < entry.offset + entry.length && !writer.IsOversized(); pair++) {
        for (auto &key_or_value : children[0].children) key_or_value.Write(pair, writer);
      }
      return writer.Write(EXPORTS_SESSION_KIND_END);
    }
    case LogicalTypeId::STRUCT:
    case LogicalTypeId::TUPLE:
      writer.Write(EXPORTS_SESSION_KIND_STRUCT);
      for (idx_t member = 0; member < children.size(); member++) {
        writer.Write(EXPORTS_SESSION_KIND_TEXT, StructType::GetChildTypes(type)[member].first.GetIdentifierName());
        children[member].Write(row, writer);
      }
      return writer.Write(EXPORTS_SESSION_KIND_END);
    case LogicalTypeId::UNION:
      // Its first child is the tag, which says which of the others holds the value.
      return children.at(1 + FlatVector::GetData<union_tag_t>(children[0].values)[row]).Write(row, writer);
    case LogicalTypeId::INTERVAL:
      return writer.Write(EXPORTS_SESSION_KIND_TEXT, IntervalText(FlatVector::GetData<interval_t>(values)[row]));
    case LogicalTypeId::VARCHAR:
    case LogicalTypeId::BLOB:
    case LogicalTypeId::GEOMETRY:
      return writer.Write(KindOfScalar(type), StringAt(values, row));
    default:
      return writer.Write(KindOfScalar(type), Text(row));
  }
}

void VectorReader::WriteItems(idx_t first, idx_t count, RowWriter &writer) {
  writer.Write(EXPORTS_SESSION_KIND_LIST);
  for (idx_t item = first; item < first + count && !writer.IsOversized(); item++) children[0].Write(item, writer);
  writer.Write(EXPORTS_SESSION_KIND_END);
}

std::string_view VectorReader::Text(idx_t row) {
  idx_t first = row - row % STANDARD_VECTOR_SIZE;
  if (!printed || printed_from != first) {
    idx_t count = MinValue<idx_t>(STANDARD_VECTOR_SIZE, values.size() - first);
    Vector slice(values, first, first + count);
    printed = make_uniq<Vector>(LogicalType::VARCHAR, count);
    printed_from = first;
    VectorOperations::DefaultCast(slice, *printed, count);
    printed->Flatten();
  }
  return StringAt(*printed, row - first);
}
