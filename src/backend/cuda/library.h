#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

// NVIDIA's libraries are found at run time, so that one build works with and without them.
namespace fusible::detail::cuda {

/// A shared library, which is never closed.
class Library {
 public:
  /// The address of a function, which converts to a pointer of its type.
  struct Symbol {
    template <class Function>
    operator Function*() const {
      return reinterpret_cast<Function*>(address);
    }
    void* address;
  };

  /// The driver. Throws DeviceError if it is not installed.
  static Library driver();

  /// A library of the toolkit, such as "nvrtc", in the newest major version that a driver of `cuda_major` runs.
  /// `folder` is where its CUDA 12 wheel puts it, and its own version is `lag` behind the toolkit's. Throws
  /// DeviceError if there is none.
  static Library toolkit(std::string_view name, std::string_view folder, int cuda_major, int lag = 0);

  /// Throws DeviceError if the library has no such function.
  Symbol operator[](const char* name) const;

  /// Opens the libraries beside this one whose names begin so, since it looks for them by name alone.
  void open_neighbours(const char* symbol, std::string_view prefix) const;

 private:
  Library(void* handle, std::string name) : handle_(handle), name_(std::move(name)) {}

  void* handle_;
  std::string name_;
};

/// Folders in which NVIDIA's wheels may be installed.
std::vector<std::filesystem::path>& package_folders();

}  // namespace fusible::detail::cuda
