# Fields and names that format version 1 has gained. Objects without them read as before.
kind: Deployment
metadata:
  name: web
  labels: {kubedefer.dev/stack: shop}
  annotations:
    kubedefer.dev/suspended: >-
      {"version":1,"kind":"Deployment.apps","mode":"Stop","newTemplate":true,"awaitsStack":true,
      "fields":[{"path":"/spec/replicas","held":0,"original":3}]}
---
apiVersion: kubedefer.dev/v1alpha1
kind: Stack
metadata: {name: shop, namespace: ns}
status: {notReady: [Deployment/web], stopped: true}
---
kind: ValidatingAdmissionPolicy
metadata: {name: kubedefer-members, finalizers: [kubedefer.dev/uninstall]}
