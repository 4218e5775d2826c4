# Precompiles these headers, and the standard ones that most files read. Fusible's own are left out, so that editing
# one rebuilds only the files that include it.
function(fusible_precompile target)
  if(FUSIBLE_PRECOMPILE_HEADERS)
    target_precompile_headers(${target} PRIVATE
      <algorithm> <array> <atomic> <bit> <cmath> <complex> <cstring> <filesystem> <functional> <map> <memory>
      <numeric> <optional> <ranges> <span> <string> <unordered_map> <variant> <vector> ${ARGN})
    # A compiler cache can only share a header that has no time stamp.
    target_compile_options(${target} PRIVATE "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
  endif()
endfunction()
