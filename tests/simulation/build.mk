# The deterministic simulation; simulator/main.c describes it. `make test` has a short run.
#
#   make simulate [SEEDS=20000] [FIRST_SEED=1] [WITH=feature,...] [WITHOUT=...] [WITHIN=...]
#   make simulate SEED=7     that seed alone, with its program and its history

SEEDS ?= 20000
FIRST_SEED ?= 1

SIMULATOR := $(BUILD)/tests/simulator
SIMULATOR_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard tests/simulation/simulator/*.c)) \
	$(BUILD)/obj/tests/simulation/program/calls.async.o
SIMULATED_RUNTIME := $(patsubst %.c,$(BUILD)/obj/simulated/%.o,$(RUNTIME_SOURCES))
SIMULATED_FUNCTIONS := $(shell sed -n 's/^STAND_IN.[^,]*, \([a-z_]*\),.*/\1/p' \
	tests/simulation/simulator/scheduler.c)

$(BUILD)/obj/tests/simulation/simulator/wake_ups.o: TEST_CFLAGS = -Iruntime

# The library's own build has checked these sources, so this one neither warns nor lints.
$(SIMULATED_RUNTIME): LINTER =
$(BUILD)/obj/simulated/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) $(RUNTIME_FLAGS) -w -include tests/simulation/simulator/atomics.h -c $< -o $@

$(BUILD)/obj/simulated/asyncrt.o: $(SIMULATED_RUNTIME)
	$(CC) -r -nostdlib $^ -o $@
	$(OBJCOPY) --localize-hidden $@

$(SIMULATOR): $(SIMULATOR_OBJECTS) $(BUILD)/obj/simulated/asyncrt.o
	@mkdir -p $(@D)
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) $^ -Wl,-z,now $(SIMULATED_FUNCTIONS:%=-Wl,--wrap=%) -o $@

.PHONY: simulate
simulate: $(SIMULATOR)
	$< $(if $(WITH),--with $(WITH)) $(if $(WITHOUT),--without $(WITHOUT)) \
		$(if $(WITHIN),--within $(WITHIN)) \
		$(if $(SEED),--show $(SEED),--first $(FIRST_SEED) --seeds $(SEEDS))

# ThreadSanitizer would find nothing, since the scheduler orders every access.
ifeq ($(findstring thread,$(SANITIZE))$(EMULATOR),)
test-programs: $(SIMULATOR)
$(eval $(call test_program,simulation,,,,$(SIMULATOR)))
endif

-include $(SIMULATOR_OBJECTS:.o=.d) $(SIMULATED_RUNTIME:.o=.d)
