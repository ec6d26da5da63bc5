# `sam build` runs this, because SAM's own Python builder would strip the bytecode.
PYTHON := python3.13
# Has to agree with template.yaml: aarch64 for arm64, or x86_64.
MACHINE := aarch64
TARGET := $(ARTIFACTS_DIR)/python

# The library comes from the tierline that is installed here. A package of that name on PyPI would
# be a stranger's, so keep --no-deps, without which a plug-in could bring it in.
# Lambda cannot save bytecode, and the zip resets the dates that the usual kind depends on.
build-CoreLayer:
	@command -v tierline >/dev/null || { echo "Activate the environment that has tierline, and build without --use-container." >&2; exit 1; }
	@! find tierline -name '*.py' 2>/dev/null | grep . >&2 || { echo "These would not be deployed. Make a plug-in of them, or delete them." >&2; exit 1; }
	tierline layer "$(ARTIFACTS_DIR)" --release "$$(cat tierline-version)"
	$(PYTHON) -m pip install --quiet --no-deps --no-compile --only-binary=:all: \
		--platform manylinux2014_$(MACHINE) --platform manylinux_2_28_$(MACHINE) \
		--requirement "$(ARTIFACTS_DIR)/requirements.txt" --requirement requirements.txt \
		--target "$(TARGET)"
	rm -rf "$(TARGET)/bin"
	find "$(TARGET)" -name __pycache__ -prune -exec rm -rf {} +
	$(PYTHON) -m compileall -q --invalidation-mode unchecked-hash -d /opt/python "$(TARGET)"
