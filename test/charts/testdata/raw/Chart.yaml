apiVersion: v2
name: raw
version: 1.0.0
description: The manifests that a test gives it.
