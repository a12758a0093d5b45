# Fields that format version 1 has gained. Objects without them read as before.
kind: Pod
metadata:
  name: worker
  annotations:
    kubedefer.dev/injected: >-
      {"version":1,"policy":"p","hooks":{"app":null},"probeGraces":{"app/livenessProbe":7},
      "digests":{"s":1},"parts":{"s":[2,3]}}
    kubedefer.dev/progress: >-
      {"version":1,"current":"s","since":"2027-01-15T08:00:00Z",
      "failed":{"name":"s","phase":"AfterStop","result":"Failed","exitCode":1,"attempts":2,"durationSeconds":9}}
spec:
  containers:
  - name: app
    livenessProbe: {terminationGracePeriodSeconds: 17}
---
apiVersion: kubedefer.dev/v1alpha1
kind: DeferPolicy
metadata: {name: p, namespace: ns}
status:
  recentRuns:
  - kind: Job
    name: report
    uid: "0b1e"
    endedAt: "2027-01-15T08:00:09Z"
    result: Succeeded
    steps: []
    failure: required step upload of pod report-x ran out of order
  - kind: Pod
    name: report-x
    uid: "0b1f"
    endedAt: "2027-01-15T08:00:00Z"
    result: OutOfOrder
    steps: [{name: upload, phase: AfterStop, result: OutOfOrder}]
    job: {name: report, uid: "0b1e"}
