apiVersion: v2
name: coredns
version: 1.46.2
appVersion: 1.13.1
