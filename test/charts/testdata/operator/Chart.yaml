apiVersion: v2
name: operator
version: 1.0.0
description: An operator with the habits of the large public charts.
dependencies: [{name: agent, version: 1.0.0, condition: agent.enabled}]
