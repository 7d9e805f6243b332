# libasyncrt, static and shared.

RUNTIME_SOURCES := $(wildcard runtime/*/*.c)
RUNTIME_OBJECTS := $(RUNTIME_SOURCES:%.c=$(BUILD)/obj/%.o)
RUNTIME_SONAME := libasyncrt.so.0
RUNTIME_STATIC := $(BUILD)/lib/libasyncrt.a
RUNTIME_SHARED := $(BUILD)/lib/libasyncrt.so
RUNTIME_FLAGS := -Iruntime -fPIC -fvisibility=hidden -fno-semantic-interposition -fno-lto
OBJCOPY ?= objcopy

.PHONY: runtime
all runtime: $(RUNTIME_STATIC) $(RUNTIME_SHARED)

$(BUILD)/obj/runtime/%.o: runtime/%.c
	@mkdir -p $(@D)
	$(COMPILE) $(RUNTIME_FLAGS) $(RUNTIME_CFLAGS) -c $< -o $@

# One object with its internal symbols made local, so that none can clash with a program's.
$(RUNTIME_STATIC): $(RUNTIME_OBJECTS)
	@mkdir -p $(@D)
	$(CC) -r -nostdlib $^ -o $(BUILD)/obj/asyncrt.o
	$(OBJCOPY) --localize-hidden $(BUILD)/obj/asyncrt.o
	rm -f $@ && $(AR) rcs $@ $(BUILD)/obj/asyncrt.o

$(BUILD)/obj/asyncrt.map: runtime/asyncrt.map.in runtime/include/asyncrt_abi.h
	@mkdir -p $(@D)
	sed "s/@ABI@/$$(sed -n 's/^.define ASYNC_ABI_VERSION //p' $(word 2,$^))/" $< >$@

# nodelete: workers may still be running this code when a plugin that used it is closed.
$(BUILD)/lib/$(RUNTIME_SONAME): $(RUNTIME_OBJECTS) $(BUILD)/obj/asyncrt.map
	@mkdir -p $(@D)
	$(CC) -shared -pthread $(CFLAGS) $(LDFLAGS) -Wl,-soname,$(RUNTIME_SONAME) -Wl,-z,nodelete \
		-static-libgcc -Wl,-Bsymbolic-functions -Wl,--version-script=$(BUILD)/obj/asyncrt.map \
		$(RUNTIME_OBJECTS) -o $@

$(RUNTIME_SHARED): $(BUILD)/lib/$(RUNTIME_SONAME)
	ln -sf $(RUNTIME_SONAME) $@

-include $(RUNTIME_OBJECTS:.o=.d)
