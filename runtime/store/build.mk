# The stores, each a library of its own, and asyncctl. Each is built where its dependency is.

sqlite_MODULE := sqlite3
postgres_MODULE := libpq
STORES := $(strip $(foreach store,sqlite postgres, \
	$(if $(call optional,libasyncrt-$(store),$($(store)_MODULE)),$(store))))
STORE_OBJECTS := $(BUILD)/obj/runtime/store
ASYNCCTL := $(if $(STORES),$(BUILD)/bin/asyncctl)

store_libs = $(foreach store,$1,$(shell $(PKG_CONFIG) --libs $($(store)_MODULE)))
system_cflags = $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $1))

define store_library
all: $(BUILD)/lib/libasyncrt-$1.a $(BUILD)/lib/libasyncrt-$1.so

$(STORE_OBJECTS)/drivers/$1.o: RUNTIME_CFLAGS = $$(call system_cflags,$($1_MODULE))

$(STORE_OBJECTS)/drivers/link-$1.o: runtime/store/drivers/link.c
	mkdir -p $$(@D)
	$$(COMPILE) $$(RUNTIME_FLAGS) $$(call system_cflags,$($1_MODULE)) -DDRIVER=async_store_$1 \
		'-DHEADER=<asyncrt_$1.h>' -c $$< -o $$@

# One object, so that whatever refers to it gets its constructor too.
$(BUILD)/obj/asyncrt-$1.o: $(STORE_OBJECTS)/drivers/$1.o $(STORE_OBJECTS)/drivers/link-$1.o
	$$(CC) -r -nostdlib $$^ -o $$@

$(BUILD)/lib/libasyncrt-$1.a: $(BUILD)/obj/asyncrt-$1.o
	mkdir -p $$(@D)
	rm -f $$@ && $$(AR) rcs $$@ $$<

$(BUILD)/lib/libasyncrt-$1.so: $(STORE_OBJECTS)/drivers/$1.o $(STORE_OBJECTS)/drivers/link-$1.o \
		$(RUNTIME_SHARED)
	$$(CC) -shared -pthread $$(CFLAGS) $$(LDFLAGS) -Wl,-soname,$$(@F).0 -Wl,-z,nodelete \
		-Wl,-rpath,'$$$$ORIGIN' $$^ $$(call store_libs,$1) -o $$@.0
	ln -sf $$(@F).0 $$@
endef

$(foreach store,$(STORES),$(eval $(call store_library,$(store))))

all: $(ASYNCCTL)

$(STORE_OBJECTS)/ctl/%.o: RUNTIME_CFLAGS = $(call system_cflags,glib-2.0 jansson) $(STORES:%=-DWITH_%)
$(STORE_OBJECTS)/ctl/main.o: $(STORES:%=$(STORE_OBJECTS)/drivers/%.o)

$(BUILD)/bin/asyncctl: $(addprefix $(STORE_OBJECTS)/,ctl/main.o ctl/print.o ctl/circles.o tally.o \
	$(STORES:%=drivers/%.o))
	mkdir -p $(@D)
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) $^ $(call store_libs,$(STORES)) $(PLUMBING_LIBS) -o $@

-include $(wildcard $(STORE_OBJECTS)/*/*.d)
