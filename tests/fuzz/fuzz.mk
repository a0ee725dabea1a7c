# SPDX-License-Identifier: GPL-2.0-or-later
#
#   make fuzz [FUZZ_SECONDS=60] [FUZZERS="spec jobfile"]
#
# Each tests/fuzz/fuzz_NAME.c is a libFuzzer target. It starts from the files in
# tests/fuzz/seeds/NAME and the words in tests/fuzz/NAME.dict, where those exist. What it learns,
# and any input that fails, is kept in build/fuzz.

FUZZ_SECONDS ?= 60
FUZZERS ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
F := $(B)/fuzz

.PHONY: fuzz

$(F)/obj/src/loader.o $(F)/obj/src/loader/programs.o $(F)/obj/src/loader/object.o: $(SKELETON)

$(F)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CLANG) $(LANGUAGE) -g -pthread -MMD -MP $(SANITIZE) -fsanitize=fuzzer-no-link -c -o $@ $<

$(F)/libiolat.a: $(patsubst %.c,$(F)/obj/%.o,$(filter-out src/main.c,$(SOURCES)))
	rm -f $@
	$(AR) rcs $@ $^

$(F)/fuzz_%: $(F)/obj/tests/fuzz/fuzz_%.o $(F)/libiolat.a
	$(CLANG) -pthread $(SANITIZE) -fsanitize=fuzzer -o $@ $^ $(LDLIBS)

fuzz: $(FUZZERS:%=$(F)/fuzz_%)
	@set -e; for name in $(FUZZERS); do \
		mkdir -p $(F)/corpus/$$name; \
		$(F)/fuzz_$$name -max_total_time=$(FUZZ_SECONDS) -timeout=10 -close_fd_mask=3 \
			-artifact_prefix=$(F)/$$name- $(F)/corpus/$$name \
			$$(ls -d tests/fuzz/seeds/$$name 2>/dev/null) \
			$$(ls tests/fuzz/$$name.dict 2>/dev/null | sed 's/^/-dict=/') \
			2>$(F)/$$name.log || { tail -n 60 $(F)/$$name.log; exit 1; }; \
		echo "fuzz $$name: $$(tail -n 1 $(F)/$$name.log)"; \
	done

-include $(shell find $(F)/obj -name '*.d' 2>/dev/null)
