BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
VERSION := $(shell sed -n 's/^\#define ASYNC_VERSION "\(.*\)"/\1/p' runtime/include/asyncrt.h)

WARNINGS := -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wstrict-prototypes \
	-Wmissing-prototypes -Wformat=2 -Wundef -Wwrite-strings
COMPILE = $(CC) -std=c11 -D_GNU_SOURCE -pthread $(WARNINGS) -Iruntime/include $(CPPFLAGS) \
	$(CFLAGS) -MMD -MP

.PHONY: all test clean
all:

-include runtime/build.mk asyncgen/build.mk tests/build.mk samples/build.mk

clean:
	rm -rf $(BUILD)
