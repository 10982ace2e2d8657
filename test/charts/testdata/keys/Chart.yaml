apiVersion: v2
name: keys
version: 1.0.0
description: A chart that makes up keys, and looks for the ones that it made before.
