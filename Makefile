# SPDX-License-Identifier: GPL-2.0-or-later
#
#   make                 build/iolat; offline, installs nothing
#   make demo            install what the build needs, then run the main job on a scratch device
#   make check           install what the tests need, then lint, unit tests and system tests
#   make check-kernels   the system tests on Debian's kernels from 5.10 to the newest, in QEMU
#   make check-distros   `make demo` and `make check` in fresh trees of Debian's releases
#   make bench           cost beside other tools
#   make soak            100 million I/Os and a million files, for flat memory and exact counts
#   make tsan            the threaded parts under ThreadSanitizer; `make check` includes it
#   make golden          rewrite tests/replay/golden after a change of output that is meant
#   make static          build/static/iolat: one file to copy to other machines
#   make arm64           build/arm64/static/iolat: the same for arm64, cross-built
#   make install         honours PREFIX and DESTDIR; so does uninstall
#   make deb             build/iolat.deb
#
# lint, unit, replay, system and guests are the steps of the checks, without installing anything.

B := build
CLANG ?= clang
# Ubuntu's /usr/sbin/bpftool only runs on the matching kernel; any version makes a skeleton.
BPFTOOL ?= $(firstword $(wildcard /usr/lib/linux-tools/*/bpftool) \
	$(shell PATH="$$PATH:/usr/sbin" command -v bpftool) bpftool)
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
VENV := $(B)/venv
PREFIX ?= /usr/local

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 \
	-Wno-unused-parameter $(if $(WERROR),-Werror)
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -Isrc -Ibpf -isystem $(B)/skel
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) -pthread -MMD -MP $(CPPFLAGS) $(CFLAGS)
# An event passes through many small modules. With clang this would need a linker plugin.
LTO := $(if $(findstring clang,$(shell $(CC) --version)),,-flto=auto)
SANITIZE := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all
LDLIBS := -lbpf -lelf -lz -lzstd -laio -luring -lblkid -lext2fs -llzma -lmd -lnuma -ljansson \
	-lncursesw -ltinfo -lm
# Without -mcpu, clang 20 and later use atomic instructions that Linux 5.10 refuses.
BPF_FLAGS := -target bpf -mcpu=v2 -O2 -g -Wall $(if $(WERROR),-Werror) -I. -Ibpf \
	-idirafter /usr/include/$(shell uname -m)-linux-gnu

SOURCES := $(wildcard src/*.c src/*/*.c src/*/*/*.c)
UNIT_SOURCES := $(wildcard tests/unit/test_*.c)
UNIT_SUPPORT := $(filter-out $(UNIT_SOURCES),$(wildcard tests/unit/*.c))
UNIT_TESTS := $(UNIT_SOURCES:%.c=$(B)/%)
USER_C := $(SOURCES) $(filter-out %.bpf.c,$(wildcard tests/*/*.c bench/*.c packaging/*.c))
ALL_C := $(USER_C) $(wildcard src/*.h src/*/*.h src/*/*/*.h tests/*/*.h tests/*/*.bpf.c bpf/*.[ch]) vmlinux.h
PYTHON_SCRIPTS := scripts/check-includes
SCRIPTS := .ci/run $(filter-out $(PYTHON_SCRIPTS), \
	$(wildcard scripts/* packaging/*.bash tests/*/*.sh tests/*/*/*.sh))
# A benchmark is a script with a main(); the other files there are what they share.
BENCHMARKS = $(filter-out bench/soak.py bench/many_files.py,$(shell grep -l '^def main' bench/*.py))
SKELETON := $(B)/skel/iolat.skel.h

.PHONY: all static arm64 install uninstall deb demo check check-kernels check-distros bench soak \
	lint format unit witness golden tsan replay system guests check-programs clean
.DELETE_ON_ERROR:
.SECONDARY:

all: $(B)/iolat

$(B)/iolat: $(SOURCES:%.c=$(B)/obj/%.o)
	$(CC) -pthread $(WARNINGS) $(CFLAGS) $(LTO) $(LDFLAGS) -o $@ $^ $(LDLIBS)

static: $(B)/static/iolat

# zlib goes first, because the newest libelf.a has a crc32() of its own.
$(B)/static/iolat: $(SOURCES:%.c=$(B)/obj/%.o) $(B)/obj/packaging/static_libelf.o \
		$(B)/obj/packaging/static_libnuma.o
	@mkdir -p $(@D)
	$(CC) -static -s -Wl,--gc-sections,-T,packaging/static.ld -pthread $(WARNINGS) $(CFLAGS) -g0 \
		$(LTO) $(LDFLAGS) -o $@ $^ -lz $(LDLIBS) -lcom_err

# The libraries come with the arm64 guest's kernel.
ARM64_ROOT = $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/iolat-kernels/arm64/root

arm64:
	python3 -B tests/vm/kernels.py arm64
	$(MAKE) B=$(B)/arm64 CC="aarch64-linux-gnu-gcc --sysroot=$(ARM64_ROOT)" LDFLAGS=-static \
		static witness

TOO_OLD = $(shell scripts/old-libraries $(CC) $(CPPFLAGS))

$(B)/libraries-checked:
	$(if $(TOO_OLD),$(error iolat needs libbpf 0.8 and liburing 2.3 or later, with their headers \
		(missing or older here: $(TOO_OLD)). The one file that `make static` builds on \
		Debian 12 or Ubuntu 24.04 runs here as it is))
	@mkdir -p $(@D)
	@touch $@

# These folders do no work for each I/O, so they are built for size.
$(foreach dir,cmd compare diagnose gen/config gen/plan report/html report/json report/text report/top, \
	$(B)/obj/src/$(dir)/%.o): SMALL := $(if $(filter -O2,$(CFLAGS)),-Os)

$(B)/obj/%.o: %.c | $(B)/libraries-checked
	@mkdir -p $(@D)
	$(COMPILE) $(SMALL) $(LTO) -c -o $@ $<

# Linking through bpftool drops the DWARF and keeps the BTF. The skeleton's copy of the object is cut
# out of it, and src/loader/object.c has a compressed one.
$(SKELETON): bpf/iolat.bpf.c $(wildcard bpf/*.h) vmlinux.h Makefile | $(B)/libraries-checked
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -c -o $(@D)/unlinked.o $<
	scripts/check-bpf-object $(@D)/unlinked.o
	$(BPFTOOL) gen object $(@D)/iolat.bpf.o $(@D)/unlinked.o
	$(BPFTOOL) gen skeleton $(@D)/iolat.bpf.o name iolat_bpf >$(@D)/whole.h
	{ echo "#define BPF_OBJECT_BYTES $$(wc -c <$(@D)/iolat.bpf.o)"; \
		gzip -9n <$(@D)/iolat.bpf.o | od -An -v -tu1 | sed 's/[0-9]\+/&,/g'; } >$(@D)/iolat.bpf.gz.h
	sed '/^static.*__elf_bytes(.*)$$/,/^}/d' $(@D)/whole.h >$@

$(foreach dir,obj/src san/src tsan/src tidy/src,$(B)/$(dir)/loader.o $(B)/$(dir)/loader/programs.o \
	$(B)/$(dir)/loader/object.o): $(SKELETON)

# The compiler does not list what .incbin embeds.
$(foreach dir,obj san tsan tidy,$(patsubst %.c,$(B)/$(dir)/%.o,$(wildcard src/report/html/*.c))): \
	$(wildcard src/report/html/*.js src/report/html/*.css)

$(B)/iolat.1: docs/iolat.1.scd
	@mkdir -p $(@D)
	scdoc <$< >$@

PROGRAM = $(DESTDIR)$(PREFIX)/bin/iolat
MANUAL = $(DESTDIR)$(PREFIX)/share/man/man1/iolat.1
COMPLETION = $(DESTDIR)$(PREFIX)/share/bash-completion/completions/iolat
SERVICE = $(DESTDIR)$(PREFIX)/lib/systemd/system/iolat.service
TO_INSTALL := $(B)/iolat $(B)/iolat.1 packaging/iolat.bash packaging/iolat.service

install: $(TO_INSTALL)
	install -D -m 755 $(B)/iolat "$(PROGRAM)"
	install -D -m 644 $(B)/iolat.1 "$(MANUAL)"
	install -D -m 644 packaging/iolat.bash "$(COMPLETION)"
	install -D -m 644 packaging/iolat.service "$(SERVICE)"
	sed -i -E 's|^(ExecStart=)[^ ]*iolat|\1$(PREFIX)/bin/iolat|' "$(SERVICE)"

uninstall:
	rm -f "$(PROGRAM)" "$(MANUAL)" "$(COMPLETION)" "$(SERVICE)"

deb: $(B)/iolat.deb

$(B)/iolat.deb: $(TO_INSTALL) scripts/make-deb
	rm -rf $(B)/deb
	$(MAKE) install PREFIX=/usr DESTDIR=$(B)/deb
	scripts/make-deb $(B)/deb $@

demo:
	@scripts/install-deps build
	@$(MAKE) --silent $(B)/libraries-checked
	@echo "Compiling the BPF programs."
	@$(MAKE) --silent $(SKELETON)
	@echo "Compiling $(B)/iolat."
	@$(MAKE) --silent $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc)) all
	@echo "Running $(strip $(SUDO) $(B))/iolat demo."
	@$(SUDO) $(B)/iolat demo

check:
	scripts/install-deps build test
	$(MAKE) WERROR=1 FUZZ_SECONDS=3 all lint unit fuzz replay
	$(MAKE) system
	$(MAKE) tsan

check-kernels:
	scripts/install-deps build test guests
	$(MAKE) guests PYTEST_FLAGS="--every-kernel $(PYTEST_FLAGS)"

check-distros:
	scripts/install-deps distros
	$(SUDO) scripts/check-distros

bench:
	scripts/install-deps build bench guests
	$(MAKE) all
	@status=0; for script in $(BENCHMARKS); do \
		echo "$$script"; $(SUDO) python3 -B $$script $(B)/iolat || status=1; \
	done; exit $$status

soak:
	scripts/install-deps build bench guests
	$(MAKE) all
	$(SUDO) python3 -B bench/soak.py $(B)/iolat
	python3 -B bench/many_files.py $(B)/iolat

$(VENV)/ready: tests/requirements.txt
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check -r $<
	touch $@

# The object is a by-product: compiling with clang as well keeps both compilers free of warnings.
$(B)/tidy/%.o: %.c .clang-tidy
	@mkdir -p $(@D)
	$(CLANG) $(LANGUAGE) $(WARNINGS) -Werror -MMD -MP -c -o $@ $<
	clang-tidy --quiet $< -- $(LANGUAGE) 2>$@.log || { cat $@.log; false; }

lint: $(VENV)/ready $(USER_C:%.c=$(B)/tidy/%.o)
	clang-tidy --quiet bpf/iolat.bpf.c tests/witness/witness.bpf.c -- $(BPF_FLAGS)
	clang-format --dry-run --Werror $(ALL_C)
	scripts/check-includes
	shellcheck $(SCRIPTS)
	$(VENV)/bin/ruff check . $(PYTHON_SCRIPTS)
	$(VENV)/bin/ruff format --check $(PYTHON_SCRIPTS) bench tests
	$(VENV)/bin/mypy $(PYTHON_SCRIPTS) bench tests/vm

format: $(VENV)/ready
	clang-format -i $(ALL_C)
	$(VENV)/bin/ruff check --quiet --select I --fix .
	$(VENV)/bin/ruff format --quiet $(PYTHON_SCRIPTS) bench tests

$(B)/san/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) $(SANITIZE) -c -o $@ $<

$(B)/san/libiolat.a: $(patsubst %.c,$(B)/san/%.o,$(filter-out src/main.c,$(SOURCES)) $(UNIT_SUPPORT))
	rm -f $@
	$(AR) rcs $@ $^

$(B)/tests/unit/%: $(B)/san/tests/unit/%.o $(B)/san/libiolat.a
	@mkdir -p $(@D)
	$(CC) -pthread $(SANITIZE) -o $@ $^ -lcmocka $(LDLIBS)

unit: $(UNIT_TESTS)
	@set -e; for test in $^; do $$test; done

witness: $(B)/witness/witness $(B)/witness/witness.bpf.o

$(B)/witness/witness: tests/witness/witness.c tests/witness/counts.h
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) $(CFLAGS) $(LDFLAGS) -o $@ $< -lbpf -lelf -lz

$(B)/witness/witness.bpf.o: tests/witness/witness.bpf.c tests/witness/counts.h
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -c -o $@ $<

LIVE_OUTPUTS := $(B)/tests/live_outputs

$(LIVE_OUTPUTS): $(B)/obj/tests/live_outputs/live_outputs.o \
		$(filter-out %/src/main.o,$(SOURCES:%.c=$(B)/obj/%.o))
	@mkdir -p $(@D)
	$(CC) -pthread $(WARNINGS) $(CFLAGS) $(LTO) $(LDFLAGS) -o $@ $^ $(LDLIBS)

SLOW_DISK := $(B)/tests/slow_disk

$(SLOW_DISK): $(B)/obj/tests/slow_disk/slow_disk.o
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LTO) $(LDFLAGS) -o $@ $< -lfuse3

golden: all $(LIVE_OUTPUTS) $(VENV)/ready
	UPDATE_GOLDEN=1 $(VENV)/bin/python -B -m pytest tests/replay/test_golden.py

PYTEST = $(if $(SUDO),sudo --preserve-env=CI) $(VENV)/bin/python -B -m pytest $(PYTEST_FLAGS)

replay: all $(LIVE_OUTPUTS) $(VENV)/ready
	$(PYTEST) tests/replay

# These time real I/O, so nothing else runs beside them.
system: all $(LIVE_OUTPUTS) $(SLOW_DISK) static deb witness $(VENV)/ready
	$(PYTEST) --machines=host tests/system

# gcc warns that the sanitizer ignores fences. The generator's fences only order its wake-ups.
$(B)/tsan/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -O1 -fsanitize=thread -Wno-tsan -Wno-unknown-warning-option -c -o $@ $<

$(B)/tsan/iolat: $(SOURCES:%.c=$(B)/tsan/%.o)
	$(CC) -pthread -fsanitize=thread -o $@ $^ $(LDLIBS)

$(B)/tsan/test_rings: $(patsubst %,$(B)/tsan/%.o,tests/unit/test_rings src/loader/rings \
		src/loader/chunks src/util/base)
	$(CC) -pthread -fsanitize=thread -o $@ $^ -lcmocka

# Reports go to files, so that none is lost in a test that ignores standard error. The sanitizer
# cannot run with as much address randomisation as some kernels use, so setarch turns that off.
TSAN_REPORTS := $(abspath $(B)/tsan/report)

tsan: $(B)/tsan/iolat $(B)/tsan/test_rings witness $(VENV)/ready
	setarch -R $(B)/tsan/test_rings
	rm -f $(TSAN_REPORTS).*
	$(SUDO) env CI=$(CI) IOLAT=$(abspath $<) TSAN_OPTIONS=log_path=$(TSAN_REPORTS) setarch -R \
		$(VENV)/bin/python -B -m pytest $(PYTEST_FLAGS) tests/system/test_threads.py; \
	status=$$?; for report in $(TSAN_REPORTS).*; do \
		[ ! -e "$$report" ] || { $(SUDO) cat "$$report"; status=1; }; \
	done; exit $$status

guests: all static arm64 witness $(VENV)/ready
	$(VENV)/bin/python -B tests/vm/kernels.py
	$(VENV)/bin/python -B -m pytest $(PYTEST_FLAGS) --machines=5.10,6.1,6.12,newest,arm64,8cpu,counting

include tests/fuzz/fuzz.mk

check-programs: $(USER_C:%.c=$(B)/tidy/%.o) $(B)/tsan/iolat $(UNIT_TESTS) $(FUZZERS:%=$(F)/fuzz_%)

clean:
	rm -rf $(B)

-include $(shell find $(B)/obj $(B)/san $(B)/tsan $(B)/tidy -name '*.d' 2>/dev/null)
