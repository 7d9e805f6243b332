# The runtime's tests link its objects, so that they can stand in for its clock.
RUNTIME_TEST_WRAPS := -Wl,--wrap=clock_now,--wrap=futex_wait,--wrap=wall_clock_now \
	-Wl,--wrap=wall_clock_watch

$(eval $(call test_program,runtime,$(RUNTIME_OBJECTS),-Iruntime,$$(RUNTIME_TEST_WRAPS),$(RUNTIME_STATIC)))
