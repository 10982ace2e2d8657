manifests: {}
