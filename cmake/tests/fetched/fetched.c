// A global that is not compiled as position-independent cannot be linked into a shared library.
int calls;

int count_call(void) { return ++calls; }
