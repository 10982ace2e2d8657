apiVersion: v1
kind: ConfigMap
metadata: {name: greeter}
data:
  greeting: {{ quote .Values.greeting }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: greeter}
spec:
  replicas: 1
  selector: {matchLabels: {app: greeter}}
  template:
    metadata: {labels: {app: greeter}}
    spec:
      containers:
        - name: greeter
          image: greeter:1.0.0
          envFrom: [{configMapRef: {name: greeter}}]
