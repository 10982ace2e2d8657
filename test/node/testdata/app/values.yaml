store: /busybox sleep inf
agent: /busybox sleep inf
hook: exit 0
