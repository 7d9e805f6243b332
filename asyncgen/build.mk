# asyncgen. LLVM_PREFIX or LLVM_CONFIG chooses a libclang; the default is the newest.

ASYNCGEN := $(BUILD)/bin/asyncgen
GENERATOR := $(BUILD)/libexec/asyncgen/generator
ASYNCGEN_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard asyncgen/*/*.c))
SHARED_PARSERS := settings numbers cron zone
ASYNCGEN_SHARED := $(BUILD)/obj/asyncgen/embedded_files.o \
	$(SHARED_PARSERS:%=$(BUILD)/obj/runtime/config/%.o)
LAUNCHER_OBJECTS := $(filter $(BUILD)/obj/asyncgen/launcher/%,$(ASYNCGEN_OBJECTS))
# Each gets a launcher of one word, and a link of its own name in libexec/asyncgen/bin.
COMPILER_NAMES := cc c++ gcc g++ clang clang++
# CMake looks for these under the launchers' prefix.
ARCHIVER_NAMES := gcc-ar gcc-ranlib llvm-ar llvm-ranlib
ASYNCGEN_EMBEDDED := $(sort $(wildcard templates/*.in)) $(sort $(wildcard runtime/include/*.h))

# Only recipes expand these, since `make deps` may install the packages earlier in the same run.
LIBCLANG_DIR = $(or $(shell sh asyncgen/find-libclang.sh '$(LLVM_PREFIX)' '$(LLVM_CONFIG)'), \
	$(error cannot find libclang: run `make deps`, or set LLVM_PREFIX or LLVM_CONFIG))
PLUMBING_CFLAGS = $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags glib-2.0 jansson))
PLUMBING_LIBS = $(shell $(PKG_CONFIG) --libs glib-2.0 jansson)
ASYNCGEN_CFLAGS = -iquote asyncgen -iquote . -iquote runtime $(PLUMBING_CFLAGS)
# Naming /usr/include with -isystem would upset the order of the system's own headers.
LIBCLANG_CFLAGS = $(foreach dir,$(LIBCLANG_DIR),-DLIBCLANG_DIR='"$(dir)"' \
	$(addprefix -isystem ,$(filter-out /usr/include,$(abspath $(dir)/../include))))
LIBCLANG_RPATH = -Wl,-rpath,$(LIBCLANG_DIR)
LIBCLANG_LIBS = $(LIBCLANG_DIR)/libclang.so $(LIBCLANG_RPATH)

all: $(ASYNCGEN)

$(BUILD)/obj/asyncgen/scan/%.o: ASYNCGEN_CFLAGS += $(LIBCLANG_CFLAGS)
$(BUILD)/obj/asyncgen/launcher/link.o: \
	ASYNCGEN_CFLAGS += -DHOST_MULTIARCH='"$(shell $(CC) -print-multiarch 2>/dev/null)"'

$(BUILD)/obj/asyncgen/%.o: asyncgen/%.c
	@mkdir -p $(@D)
	$(COMPILE) $(ASYNCGEN_CFLAGS) -c $< -o $@

$(BUILD)/obj/asyncgen/embedded_files.c: asyncgen/embed.sh $(ASYNCGEN_EMBEDDED)
	@mkdir -p $(@D)
	sh $^ >$@.tmp && mv $@.tmp $@

$(BUILD)/obj/asyncgen/embedded_files.o: %.o: %.c asyncgen/base/embedded.h
	$(COMPILE) -iquote asyncgen -c $< -o $@

$(GENERATOR): $(filter-out $(LAUNCHER_OBJECTS),$(ASYNCGEN_OBJECTS)) $(ASYNCGEN_SHARED)
	@mkdir -p $(@D)
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) $^ $(LIBCLANG_LIBS) $(PLUMBING_LIBS) -o $@

# The launcher finds the generator, the runtime and its headers in ../libexec/asyncgen.
$(ASYNCGEN): $(LAUNCHER_OBJECTS) $(filter $(BUILD)/obj/asyncgen/base/%,$(ASYNCGEN_OBJECTS)) \
		$(addprefix $(BUILD)/obj/asyncgen/annotation/,comment.o prose.o syntax.o) \
		$(ASYNCGEN_SHARED) $(GENERATOR)
	@mkdir -p $(@D)
	mkdir -p $(dir $(GENERATOR))bin
	for name in $(COMPILER_NAMES) $(ARCHIVER_NAMES); do ln -sfn asyncgen $@-$$name || exit; done
	for name in $(COMPILER_NAMES); do \
		ln -sfn ../../../bin/asyncgen $(dir $(GENERATOR))bin/$$name || exit; done
	ln -sfn ../../lib $(dir $(GENERATOR))lib
	ln -sfn '$(CURDIR)/runtime/include' $(dir $(GENERATOR))include
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) $(filter %.o,$^) $(shell $(PKG_CONFIG) --libs glib-2.0) -o $@

-include $(ASYNCGEN_OBJECTS:.o=.d)
