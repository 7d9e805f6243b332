# The soak test. `make test` has a short run of it.

SOAK_CALLS ?= 100000000
SOAK_SEED ?= 1

$(BUILD)/obj/tests/soak/soak.o: TEST_CFLAGS = $(if $(SANITIZE)$(EMULATOR),-DSOAK_IDLE_CHILD)

$(BUILD)/tests/soak: $(BUILD)/obj/tests/soak/soak.o $(RUNTIME_STATIC)
	mkdir -p $(@D)
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) $^ -o $@

.PHONY: soak test-soak
test-programs: $(BUILD)/tests/soak
test test-all: test-soak
test-soak: SOAK_CALLS = 200000
soak test-soak: $(BUILD)/tests/soak
	$(EMULATOR) $< $(SOAK_CALLS) $(SOAK_SEED)

-include $(BUILD)/obj/tests/soak/soak.d
