# make install and uninstall [PREFIX=/usr/local] [DESTDIR=]; make dist and deb [PORTABLE=no].
PREFIX ?= /usr/local
DIST ?= $(BUILD)/dist
export PREFIX DESTDIR

.PHONY: install uninstall dist deb staged
install: all
install uninstall:
	BUILD='$(BUILD)' scripts/packaging/install-files $@

# Packages go to other machines, so they are built against the oldest glibc when it can be had.
PORTABLE ?= $(if $(filter x86_64,$(shell uname -m)),yes,no)
STAGE := $(BUILD)/stage
stage_from = $(MAKE) -s $(PARALLEL) install PREFIX=/usr DESTDIR='$(STAGE)' $(1)

staged:
	@rm -rf $(STAGE)
	+@if [ $(PORTABLE) = yes ] && scripts/fetch-deps glibc-2.17; then \
	    $(call stage_from,$(ON_OLD_GLIBC)); \
	else \
	    echo "building against this machine's glibc" >&2; $(call stage_from,); \
	fi

dist: staged
	@BUILD='$(BUILD)' DIST='$(DIST)' scripts/packaging/make-package source
	@BUILD='$(STAGE)' DIST='$(DIST)' scripts/packaging/make-package binary

deb: staged
	@BUILD='$(STAGE)' DIST='$(DIST)' scripts/packaging/make-package deb
