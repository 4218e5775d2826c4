// What passes between the launcher and a kernel that is compiled for the host.
#pragma once

/// What a block may ask for without opting in to more, less the room for what it declares itself.
constexpr unsigned most_shared_bytes = (48 - 2) << 10;

struct ThreadView {
  struct Index {
    unsigned x;
  } thread, block;
  void (*barrier)();
  unsigned long long (*shuffle_down)(unsigned mask, unsigned long long word, unsigned apart);
};

struct Entry {
  void (*run)(const void* argument);
  unsigned long argument_bytes;
  ThreadView* view;
  unsigned char* shared;
};
