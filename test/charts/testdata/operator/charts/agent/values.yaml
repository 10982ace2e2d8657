image: {repository: registry.k8s.io/example/agent, tag: "1"}
