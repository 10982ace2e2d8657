apiVersion: v2
name: cert-manager
version: v1.21.1-standin
appVersion: v1.21.1
description: A stand-in for the official cert-manager chart, for fleet's sandbox only
