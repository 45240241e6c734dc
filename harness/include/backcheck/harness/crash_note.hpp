// Last words for a kernel that runs in the caller's process and takes it down.
#pragma once

#include <string>

namespace backcheck::harness {

/// For this thread's next CrashNote.
void set_crash_note(std::string note);

/// While it lives, a fatal signal prints the note, and then goes to the handler that it had.
class CrashNote {
 public:
  CrashNote();
  CrashNote(const CrashNote&) = delete;
  CrashNote& operator=(const CrashNote&) = delete;
  ~CrashNote();

 private:
  bool has_signals_ = false;
};

}  // namespace backcheck::harness
