# The webhook's rights for NodeGroups.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubedefer-nodegroups
  labels: {app.kubernetes.io/name: kubedefer}
rules:
# To warn of groups that overlap, and of pods whose steps a group leaves too little time.
- apiGroups: [kubedefer.dev]
  resources: [nodegroups]
  verbs: [list, watch]
# To warn of pods that need what their nodes lack.
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, watch]
- apiGroups: [node.k8s.io]
  resources: [runtimeclasses]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubedefer-nodegroups
  labels: {app.kubernetes.io/name: kubedefer}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubedefer-nodegroups}
subjects:
- {kind: ServiceAccount, name: kubedefer, namespace: kubedefer-system}
---
# The reconcilers' rights for NodeGroups.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubedefer-controller-nodegroups
  labels: {app.kubernetes.io/name: kubedefer}
rules:
# To hold a group with a finalizer, and to keep its drains in its status.
- apiGroups: [kubedefer.dev]
  resources: [nodegroups]
  verbs: [get, list, watch, patch]
- apiGroups: [kubedefer.dev]
  resources: [nodegroups/status]
  verbs: [patch]
# To adopt, cordon and release Nodes, and to delete them with their group.
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, list, watch, patch, delete]
# To say on a deleted Node what it waits for.
- apiGroups: [""]
  resources: [nodes/status]
  verbs: [patch]
# To drain.
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
# To wait for volumes, but not for those of pods that stay.
- apiGroups: [storage.k8s.io]
  resources: [volumeattachments]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [persistentvolumeclaims]
  verbs: [get]
# To check that a pod's runtime handler is on its node.
- apiGroups: [node.k8s.io]
  resources: [runtimeclasses]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubedefer-controller-nodegroups
  labels: {app.kubernetes.io/name: kubedefer}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubedefer-controller-nodegroups}
subjects:
- {kind: ServiceAccount, name: kubedefer-controller, namespace: kubedefer-system}
---
# Under foreground deletion the garbage collector would delete all of a group's Nodes at once, beyond recall.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kubedefer-nodegroup-order
  labels: {app.kubernetes.io/name: kubedefer}
  finalizers: [kubedefer.dev/uninstall]  # it stays in force until no owner has a member
spec:
  # Only the garbage collector's requests get past the condition, so nobody else's can fail.
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [nodes], operations: [DELETE]}
  matchConditions:
  - name: the-garbage-collector
    expression: >-
      request.userInfo.username == 'system:serviceaccount:kube-system:generic-garbage-collector'
  validations:
  # It does not ask whether the group is still there. If that is gone, the Node is released, not deleted.
  # Nor may it delete one with no owner left: an older collector does not notice a release after its read.
  - expression: >-
      size(oldObject.metadata.?ownerReferences.orValue([])) > 0 && (!oldObject.metadata.ownerReferences.exists(owner,
      owner.kind == 'NodeGroup' && owner.apiVersion.startsWith('kubedefer.dev/')) ||
      !('kubedefer.dev/drain' in oldObject.metadata.?finalizers.orValue([])))
    reason: Forbidden
    message: kubedefer deletes the Nodes of a NodeGroup itself, each after its drain
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubedefer-nodegroup-order
  labels: {app.kubernetes.io/name: kubedefer}
  finalizers: [kubedefer.dev/uninstall]
spec:
  policyName: kubedefer-nodegroup-order
  validationActions: [Deny]
---
# Our annotation and our reference make a Node a group's to drain and delete. Removing them is never denied,
# and a kubelet's registration and heartbeat, which set neither, pass without a call to anyone.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kubedefer-nodes
  labels: {app.kubernetes.io/name: kubedefer}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [nodes, nodes/status], operations: [CREATE, UPDATE]}
  validations:
  - expression: >-
      (!object.metadata.?annotations['kubedefer.dev/node-group'].hasValue() || oldObject != null &&
      object.metadata.?annotations['kubedefer.dev/node-group'] == oldObject.metadata.?annotations['kubedefer.dev/node-group']) &&
      object.metadata.?ownerReferences.orValue([]).all(owner,
      owner.kind != 'NodeGroup' || !owner.apiVersion.startsWith('kubedefer.dev/') ||
      oldObject != null && oldObject.metadata.?ownerReferences.orValue([]).exists(old,
      old.uid == owner.uid && old.name == owner.name && old.kind == owner.kind && old.apiVersion == owner.apiVersion)) ||
      authorizer.group('').resource('nodes').name(object.metadata.?name.orValue('')).check('delete').allowed()
    reason: Forbidden
    message: >-
      the annotation kubedefer.dev/node-group and a reference to a NodeGroup let that group delete this Node, so only
      someone who may delete it may set them: leave them to kubedefer, and give the Node the group's labels
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubedefer-nodes
  labels: {app.kubernetes.io/name: kubedefer}
spec:
  policyName: kubedefer-nodes
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: kubedefer-nodegroups
  labels: {app.kubernetes.io/name: kubedefer}
webhooks:
# Other changes to a group's metadata, such as removing a finalizer or an owner, never wait on us.
- name: validate-nodegroup.kubedefer.dev
  clientConfig:
    service: {name: kubedefer, namespace: kubedefer-system, path: /validate-nodegroup}
  rules:
  - {apiGroups: [kubedefer.dev], apiVersions: [v1alpha1], resources: [nodegroups], operations: [CREATE, UPDATE, DELETE], scope: Cluster}
  matchConditions:
  - name: could-drain
    expression: >-
      request.operation != 'UPDATE' || object.?spec != oldObject.?spec ||
      ['kubedefer.dev/retry', 'kubedefer.dev/skip'].exists(name,
      object.metadata.?annotations[name] != oldObject.metadata.?annotations[name]) ||
      object.metadata.?ownerReferences.orValue([]).exists(owner,
      !oldObject.metadata.?ownerReferences.orValue([]).exists(old,
      old.uid == owner.uid && old.name == owner.name && old.kind == owner.kind && old.apiVersion == owner.apiVersion))
  failurePolicy: Fail
  sideEffects: None
  admissionReviewVersions: [v1]
  timeoutSeconds: 10
# The node checks. It only warns, so it fails open, and soon.
- name: warn-pod.kubedefer.dev
  clientConfig:
    service: {name: kubedefer, namespace: kubedefer-system, path: /warn-pod}
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
  namespaceSelector:
    matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, kubedefer-system]}
  objectSelector:
    matchExpressions:
    - {key: kubedefer.dev/policy, operator: Exists}
  failurePolicy: Ignore
  sideEffects: None
  admissionReviewVersions: [v1]
  timeoutSeconds: 2
