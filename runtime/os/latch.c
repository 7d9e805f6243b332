#include "os/latch.h"

THREAD_LOCAL latch *volatile latch_last_opened;
