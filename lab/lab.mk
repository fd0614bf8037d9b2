# Targets that boot nodes; docs/lab.md describes them. RUN narrows one to the matching names.
RUN ?= .
LAB_TEST = go test -tags lab -count=1 -v
LAB_SOAK_DIR = $(CURDIR)/dist/soak
LAB_ROWS_FILE = $(CURDIR)/dist/bench.md

.PHONY: cluster-test lone-test scenarios soak bench demo

cluster-test: lone-test scenarios

lone-test: deb
	$(LAB_TEST) -timeout 40m -parallel 16 -run '$(RUN)' -skip '^TestSoak' ./lab/lone

scenarios: deb
	$(LAB_TEST) -timeout 40m -run '$(RUN)' -skip '^TestSoak' ./lab/scenarios

# What has passed is recorded in LAB_SOAK_DIR and left out of the next run, until a whole run passes.
soak: deb
	LAB_SOAK=$(LAB_SOAK_DIR) $(LAB_TEST) -timeout 12h -p 1 -parallel 16 -run '$(RUN)' ./lab/lone ./lab/scenarios
	$(if $(filter-out .,$(RUN))$(LAB_SLICE),,rm -rf $(LAB_SOAK_DIR))

bench: deb
	@printf '| Work | Ours | Peer | Ratio | Target | Result |\n| --- | --- | --- | --- | --- | --- |\n' >$(LAB_ROWS_FILE)
	LAB_ROWS=$(LAB_ROWS_FILE) $(LAB_TEST) -timeout 2h -run '^$$' -bench '$(RUN)' -benchtime 1x ./lab/scenarios; \
		status=$$?; cat $(LAB_ROWS_FILE); exit $$status

demo: deb
	@cd lab/demo && CI=1 go test -tags lab -count=1 -timeout 40m
