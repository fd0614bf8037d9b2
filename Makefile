GO      ?= go
VERSION ?= $(shell sed -n '1s/.*(\(.*\)).*/\1/p' packaging/deb/changelog)
ARCH    ?= $(shell $(GO) env GOHOSTARCH)
DIST    ?= dist
PREFIX  ?= /usr
# Pacemaker looks for agents here, whatever PREFIX is.
OCF_ROOT ?= /usr/lib/ocf

GO_BUILD = CGO_ENABLED=0 $(GO) build -trimpath -buildvcs=false -ldflags '-s -w -X main.version=$(VERSION)'
# What `install` copies; `deb` points it at the binary for ARCH.
BINARY = bin/ocf-k8s
AGENTS = $(DESTDIR)$(OCF_ROOT)/resource.d/k8s
SBIN   = $(DESTDIR)$(PREFIX)/sbin
SHARE  = $(DESTDIR)$(PREFIX)/share

LINT_VERSION  = v2.12.2
LINT_DIR      = $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/ocf-k8s/golangci-lint-$(LINT_VERSION)
LINT_PACKAGES ?= ./...
# Every build tag in the tree, so that no file escapes the linters.
TAGS = $(shell grep -rh --include='*.go' '^//go:build' . | cut -d' ' -f2- | grep -oE '[a-z_]+' | sort -u | paste -sd,)

.PHONY: build deb install install-files uninstall docs lint unit-test package-test test clean
.NOTPARALLEL:

build:
	$(GO_BUILD) -o bin/ocf-k8s ./cmd/ocf-k8s

deb: build
	GOARCH=$(ARCH) $(GO_BUILD) -o bin/$(ARCH)/ocf-k8s ./cmd/ocf-k8s
	packaging/deb/build $(VERSION) $(ARCH) bin/$(ARCH)/ocf-k8s $(DIST)

# Go is often missing from sudo's PATH; `make && sudo make install` then takes what was built.
install: $(if $(shell command -v $(GO)),build) install-files

# The binary is renamed into place, because Pacemaker may run it at any moment.
install-files:
	install -D -m 755 $(BINARY) "$(SBIN)/ocf-k8s.new"
	mv -f "$(SBIN)/ocf-k8s.new" "$(SBIN)/ocf-k8s"
	install -d "$(AGENTS)"
	ln -sfr "$(SBIN)/ocf-k8s" "$(AGENTS)/systemd"
	ln -sfr "$(SBIN)/ocf-k8s" "$(AGENTS)/ready"
	for page in $(wildcard packaging/man/*); do install -D -m 644 -t "$(SHARE)/man/man$${page##*.}" $$page || exit; done
	$(call completion,bash,bash-completion/completions/ocf-k8s)
	$(call completion,zsh,zsh/vendor-completions/_ocf-k8s)
	$(call completion,fish,fish/vendor_completions.d/ocf-k8s.fish)

completion = install -D -m 644 /dev/null "$(SHARE)/$(2)" && bin/ocf-k8s completion $(1) >"$(SHARE)/$(2)"

uninstall:
	$(if $(DESTDIR),,packaging/deb/prerm remove)
	rm -rf "$(AGENTS)"
	rm -f "$(SBIN)/ocf-k8s" "$(SHARE)/man/man8/ocf-k8s.8" "$(SHARE)"/man/man7/ocf_k8s_*.7 \
		"$(SHARE)/bash-completion/completions/ocf-k8s" "$(SHARE)/zsh/vendor-completions/_ocf-k8s" \
		"$(SHARE)/fish/vendor_completions.d/ocf-k8s.fish"
	$(if $(DESTDIR),,packaging/deb/postrm remove)

docs:
	$(GO) test ./cmd/ocf-k8s -run TestManualMatchesProgram -rewrite-manual

# Compiling the linter takes minutes, so conda-forge's build of the same version comes first.
$(LINT_DIR)/bin/golangci-lint:
	micromamba create --quiet --yes --prefix $(LINT_DIR) -c conda-forge golangci-lint=$(LINT_VERSION:v%=%) >/dev/null 2>&1 || \
	GOBIN=$(LINT_DIR)/bin CGO_ENABLED=0 $(GO) install -trimpath github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

lint: $(LINT_DIR)/bin/golangci-lint
	$(GO) vet -tags '$(TAGS)' $(LINT_PACKAGES)
	$< run --build-tags '$(TAGS)' $(LINT_PACKAGES)

unit-test:
	$(GO) test ./...

package-test:
	@command -v lintian >/dev/null || [ "$$(id -u)" != 0 ] || \
		{ apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends lintian >/dev/null; }
	@if command -v lintian >/dev/null; then $(GO) test -count=1 -tags packaging ./packaging; \
	else echo 'Skipped the package tests: they need lintian.'; [ -z "$$CI" ]; fi

test: lint unit-test package-test cluster-test

clean:
	rm -rf bin dist

-include lab/lab.mk
