// Emscripten builds its `std::string` for size, with nothing inlined. The linker takes this faster copy first.

#include <string>

template class std::basic_string<char>;
