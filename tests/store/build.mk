# Stored calls, on each store. The tests drive shop/, a program that does as its arguments say.

SHOP_OBJECTS := $(BUILD)/obj/tests/store/shop

$(SHOP_OBJECTS)/main.o: TEST_CFLAGS = -I$(BUILD)/gen/tests/store/shop
$(SHOP_OBJECTS)/main.o: $(BUILD)/gen/tests/store/shop/calls.async.c

$(BUILD)/tests/shop: $(SHOP_OBJECTS)/main.o $(SHOP_OBJECTS)/calls.async.o \
		$(STORES:%=$(BUILD)/obj/asyncrt-%.o) $(RUNTIME_STATIC)
	mkdir -p $(@D)
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) $^ $(call store_libs,$(STORES)) -o $@

# The same for stored calls with policies, and the program's own connection.
$(BUILD)/tests/service: tests/store/fixtures/service/service.c $(ASYNCGEN) \
		$(STORES:%=$(BUILD)/obj/asyncrt-%.o) $(RUNTIME_STATIC)
	mkdir -p $(@D)
	$(ASYNCGEN) cc $(CC) $(CFLAGS) $(LDFLAGS) $(call system_cflags,libpq) -c $< -o $@.o
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) $@.o $(filter %.o %.a,$^) $(call store_libs,$(STORES)) -o $@

# Two releases of a service that takes its steps from a test; see depot.h.
DEPOTS := $(BUILD)/tests/depot $(BUILD)/tests/depot-next

$(BUILD)/tests/depot-next: RELEASE_FLAGS = -DNEXT
$(DEPOTS): tests/store/fixtures/depot/depot.c $(ASYNCGEN) $(STORES:%=$(BUILD)/obj/asyncrt-%.o) $(RUNTIME_STATIC)
	mkdir -p $(@D)
	$(ASYNCGEN) cc $(CC) -D_GNU_SOURCE $(RELEASE_FLAGS) $(CFLAGS) $(call system_cflags,libpq) -c $< -o $@.o
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) $@.o $(filter %.o %.a,$^) $(call store_libs,$(STORES)) -o $@

$(eval $(call test_program,store,,,,all $(BUILD)/tests/shop $(BUILD)/tests/service $(DEPOTS)))
test-programs: $(BUILD)/tests/shop $(BUILD)/tests/service $(DEPOTS)

-include $(wildcard $(SHOP_OBJECTS)/*.d)
