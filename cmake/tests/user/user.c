int count_call(void);

int use(void) { return count_call(); }
