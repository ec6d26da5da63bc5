# `sam build` runs this, so that nothing else in this folder is deployed, such as a tierline.db.
build-PolicyLayer:
	cp *.toml "$(ARTIFACTS_DIR)"
