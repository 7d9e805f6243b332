# asyncgen, run as a user runs it. What it writes is compiled, linked and run.

$(eval $(call test_program,generator,,$$(LIBCLANG_CFLAGS),$$(LIBCLANG_LIBS),all))
