// Moves strings and lists between C++ and the bindings, where each is a `ptr` and a `len` from `malloc`.

#pragma once

#include <algorithm>
#include <cstdlib>
#include <string>
#include <type_traits>

#include "bindings/duckdb_engine.h"

// For an argument of an import, which only borrows it.
inline duckdb_engine_string_t Borrow(const std::string &text) {
  return {reinterpret_cast<uint8_t *>(const_cast<char *>(text.data())), text.size()};
}

// For a result of an export. The bindings free the copy.
template <class List, class Items>
List CopyAs(const Items &items) {
  using Item = std::remove_pointer_t<decltype(List::ptr)>;
  auto copy = static_cast<Item *>(items.empty() ? nullptr : std::malloc(items.size() * sizeof(Item)));
  std::copy(items.begin(), items.end(), copy);
  return {copy, items.size()};
}

// Frees a list that the host has handed over, after passing each of its items to `visit`.
template <class List, class Visit>
void TakeEach(const List &list, Visit visit) {
  std::for_each(list.ptr, list.ptr + list.len, visit);
  if (list.len > 0) std::free(list.ptr);
}

// Frees a string or bytes that the host has handed over, and gives a copy.
template <class List>
std::string Take(const List &bytes) {
  std::string text(reinterpret_cast<const char *>(bytes.ptr), bytes.len);
  if (bytes.len > 0) std::free(bytes.ptr);
  return text;
}
