#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// NVIDIA's libraries are found at run time, so that one build works with and without them.
namespace fusible::detail::cuda {

/// A library of the toolkit.
struct Component {
  std::string_view name;              ///< as in "libNAME.so"
  std::string_view wheel;             ///< the folder of its CUDA 12 wheel
  int lag = 0;                        ///< how far its own major version is behind the toolkit's
  std::vector<Component> needs = {};  ///< those that it is linked to, each after its own
};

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

  /// The first copy of a component that suits. Installed wheels come before the system's toolkits, and within each
  /// the major versions of CUDA are tried in this order.
  static std::optional<Library> find(const Component& component, std::span<const int> majors,
                                     const std::function<bool(const Library&)>& suits);

  /// The first copy of all. Throws DeviceError if there is none.
  static Library toolkit(const Component& component, std::span<const int> majors);

  /// Throws DeviceError if the library has no such function.
  Symbol operator[](const char* name) const;

  /// Null if the library has no such function.
  Symbol if_present(const char* name) const;

  /// The major version of the toolkit that a component is from.
  int major() const { return major_; }

  /// Opens the libraries beside this one whose names begin so, since it looks for them by name alone.
  void open_neighbours(const char* symbol, std::string_view prefix) const;

 private:
  Library(void* handle, std::string name, int major) : handle_(handle), name_(std::move(name)), major_(major) {}

  void* handle_;
  std::string name_;
  int major_;
};

/// The end of a message about a library of this major version of CUDA that is missing.
std::string how_to_install(int major);

}  // namespace fusible::detail::cuda
