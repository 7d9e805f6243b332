# The runtime's tests link its objects, so that they can stand in for its clock and its allocator.
RUNTIME_TEST_WRAPS := $(addprefix -Wl$(comma)--wrap=,clock_now futex_wait wall_clock_now \
	wall_clock_watch timer_catch_up malloc calloc realloc aligned_alloc mmap)

$(eval $(call test_program,runtime,$(RUNTIME_OBJECTS),-Iruntime,$$(RUNTIME_TEST_WRAPS),$(RUNTIME_STATIC)))
