apiVersion: v2
name: coredns
version: 1.46.2-standin
appVersion: 1.13.1
description: A stand-in for the official CoreDNS chart, for fleet's sandbox only
