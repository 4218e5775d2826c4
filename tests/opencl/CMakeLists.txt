# with_devices.py builds the layer. This target is never built: it tells clang-tidy how the source compiles.
add_library(opencl_layer OBJECT EXCLUDE_FROM_ALL layer.cpp)
target_compile_features(opencl_layer PRIVATE cxx_std_20)
