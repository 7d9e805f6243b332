# Fault sweeps over program/, which is annotated. They link the runtime's objects, to reach its
# allocator.

SWEEP_OBJECTS := $(BUILD)/obj/tests/sweep
SWEEP_GENERATED := $(BUILD)/gen/tests/sweep/program
SWEEP_CFLAGS = -Iruntime -I$(SWEEP_GENERATED) $(call system_cflags,libpq)
SWEEP_LIBS = $(addprefix -Wl$(comma)--wrap=,record_refill record_spill aligned_alloc strdup mmap \
	pthread_create eventfd timerfd_create $(addprefix sqlite3_,open_v2 prepare_v2 prepare_v3 exec step)) \
	$(call store_libs,$(STORES))

$(eval $(call test_program,sweep,$(SWEEP_OBJECTS)/program/calls.async.o $(BUILD)/obj/tests/store/stores.o \
	$(STORES:%=$(BUILD)/obj/asyncrt-%.o) $(RUNTIME_OBJECTS),$$(SWEEP_CFLAGS),$$(SWEEP_LIBS), \
	$(BUILD)/tests/shop))

$(sweep_TEST_OBJECTS): | $(SWEEP_GENERATED)/calls.async.c
# Its malloc() runs before a sanitizer is ready.
$(SWEEP_OBJECTS)/faults.o: override CFLAGS += -fno-sanitize=all

-include $(wildcard $(SWEEP_OBJECTS)/program/*.d)
