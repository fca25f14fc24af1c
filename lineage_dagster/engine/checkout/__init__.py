"""Whether the store is in step with the files, bundles and git branch around it."""
