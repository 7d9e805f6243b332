# The project as a user meets it: its make goals, samples and documentation; and its layering.

$(eval $(call test_program,project,,,,all $$(SAMPLE_PROGRAMS)))
