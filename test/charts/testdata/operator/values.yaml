replicas: 1
image: {registry: quay.io, repository: example/operator, tag: "1"}
helperImage: docker.io/busybox:1
hookImage: example/migrate:1
widget: {size: 1}
agent: {enabled: true}
