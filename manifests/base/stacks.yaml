# What Stacks and NodeGroups both need in order to tell a teardown from an orphaning.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubedefer-markers
  labels: {app.kubernetes.io/name: kubedefer}
rules:
# Each owner has one marker, which shows afterwards whether it was deleted with --cascade=orphan.
- apiGroups: [apps]
  resources: [controllerrevisions]
  verbs: [get, list, watch, create, patch, delete]
# An owner whose CRD is being deleted is never torn down.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [stacks.kubedefer.dev, nodegroups.kubedefer.dev]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubedefer-markers
  labels: {app.kubernetes.io/name: kubedefer}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubedefer-markers}
subjects:
- {kind: ServiceAccount, name: kubedefer-controller, namespace: kubedefer-system}
---
# Under foreground deletion the garbage collector would take the marker while its owner is still there.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kubedefer-markers
  labels: {app.kubernetes.io/name: kubedefer}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [apps], apiVersions: [v1], resources: [controllerrevisions], operations: [DELETE]}
    objectSelector:
      matchExpressions:
      - {key: kubedefer.dev/marker, operator: Exists}
  validations:
  - expression: >-
      request.userInfo.username != 'system:serviceaccount:kube-system:generic-garbage-collector' ||
      !oldObject.metadata.name.startsWith('kubedefer-marker-')
    reason: Forbidden
    message: kubedefer deletes this marker itself, once its owner has gone
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubedefer-markers
  labels: {app.kubernetes.io/name: kubedefer}
spec:
  policyName: kubedefer-markers
  validationActions: [Deny]
---
# The webhook.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubedefer-stacks
  labels: {app.kubernetes.io/name: kubedefer}
rules:
# To read an owner before its reference is written, to find cycles, and to see what a Stack would delete for
# someone. It asks for metadata only, which RBAC cannot express.
- apiGroups: [""]
  resources: [pods, replicationcontrollers, services, configmaps, secrets, serviceaccounts, persistentvolumeclaims]
  verbs: [get, list]
- apiGroups: [apps]
  resources: [deployments, statefulsets, daemonsets, replicasets]
  verbs: [get, list]
- apiGroups: [batch]
  resources: [jobs, cronjobs]
  verbs: [get, list]
- apiGroups: [networking.k8s.io]
  resources: [ingresses, networkpolicies]
  verbs: [get, list]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles, rolebindings]
  verbs: [get, list]
- apiGroups: [autoscaling]
  resources: [horizontalpodautoscalers]
  verbs: [get, list]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [get, list]
- apiGroups: [kubedefer.dev]
  resources: [stacks, deferpolicies]
  verbs: [get, list]
# The same for other projects' kinds that can be members.
- apiGroups: [jobset.x-k8s.io]
  resources: [jobsets]
  verbs: [get, list]
- apiGroups: [kustomize.toolkit.fluxcd.io]
  resources: [kustomizations]
  verbs: [get, list]
- apiGroups: [helm.toolkit.fluxcd.io]
  resources: [helmreleases]
  verbs: [get, list]
- apiGroups: [argoproj.io]
  resources: [applications, rollouts]
  verbs: [get, list]
- apiGroups: [keda.sh]
  resources: [scaledobjects, scaledjobs]
  verbs: [get, list]
- apiGroups: [policy.karmada.io]
  resources: [propagationpolicies]
  verbs: [get, list]
- apiGroups: [work.karmada.io]
  resources: [works]
  verbs: [get, list]
# To know which Stacks are frozen.
- apiGroups: [kubedefer.dev]
  resources: [stacks]
  verbs: [watch]
# To follow the table of custom kinds.
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [kubedefer-kinds]
  verbs: [watch]
# For the guard: a namespace's mode, and the other usual owners.
- apiGroups: [""]
  resources: [namespaces, nodes]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubedefer-stacks
  labels: {app.kubernetes.io/name: kubedefer}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubedefer-stacks}
subjects:
- {kind: ServiceAccount, name: kubedefer, namespace: kubedefer-system}
---
# The reconcilers.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubedefer-stacks-controller
  labels: {app.kubernetes.io/name: kubedefer}
rules:
# To watch members, to keep their references and a Stack's finalizer, and to suspend and delete them in order.
# Of kinds that suspension does not concern, such as Secrets, it asks for metadata only, which RBAC cannot express.
- apiGroups: [""]
  resources: [pods, replicationcontrollers, services, configmaps, secrets, serviceaccounts, persistentvolumeclaims]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [apps]
  resources: [deployments, statefulsets, daemonsets, replicasets]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [batch]
  resources: [jobs, cronjobs]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [networking.k8s.io]
  resources: [ingresses, networkpolicies]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles, rolebindings]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [autoscaling]
  resources: [horizontalpodautoscalers]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [kubedefer.dev]
  resources: [stacks, deferpolicies]
  verbs: [get, list, watch, patch, delete]
# The same for other projects' kinds that can be members.
- apiGroups: [jobset.x-k8s.io]
  resources: [jobsets]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [kustomize.toolkit.fluxcd.io]
  resources: [kustomizations]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [helm.toolkit.fluxcd.io]
  resources: [helmreleases]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [argoproj.io]
  resources: [applications, rollouts]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [keda.sh]
  resources: [scaledobjects, scaledjobs]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [policy.karmada.io]
  resources: [propagationpolicies]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [work.karmada.io]
  resources: [works]
  verbs: [get, list, watch, patch, delete]
# To pass a pause on, which Karmada does not for a lazy policy.
- apiGroups: [work.karmada.io]
  resources: [resourcebindings]
  verbs: [list, patch]
# To say what a Stack waits for, and to keep the progress of its steps.
- apiGroups: [kubedefer.dev]
  resources: [stacks/status]
  verbs: [patch]
# To let go in a namespace that is being deleted.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubedefer-stacks-controller
  labels: {app.kubernetes.io/name: kubedefer}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubedefer-stacks-controller}
subjects:
- {kind: ServiceAccount, name: kubedefer-controller, namespace: kubedefer-system}
---
# The rights on custom member kinds, which an administrator adds.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubedefer-members
  labels: {app.kubernetes.io/name: kubedefer}
aggregationRule:
  clusterRoleSelectors:
  - matchLabels: {kubedefer.dev/aggregate-to-members: "true"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubedefer-members
  labels: {app.kubernetes.io/name: kubedefer}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubedefer-members}
subjects:
- {kind: ServiceAccount, name: kubedefer, namespace: kubedefer-system}
- {kind: ServiceAccount, name: kubedefer-controller, namespace: kubedefer-system}
---
# Only kubedefer deletes a member for its Stack. The garbage collector would do so out of order under foreground
# deletion, and at once for a stale reference. The controller removes a reference whose Stack has gone.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kubedefer-members
  labels: {app.kubernetes.io/name: kubedefer}
  finalizers: [kubedefer.dev/uninstall]  # it stays in force until no owner has a member
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: [DELETE], scope: Namespaced}
    namespaceSelector:
      matchExpressions:
      - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, kubedefer-system]}
    objectSelector:
      matchExpressions:
      - {key: kubedefer.dev/stack, operator: Exists}
  matchConditions:
  - name: the-garbage-collector
    expression: >-
      request.userInfo.username == 'system:serviceaccount:kube-system:generic-garbage-collector'
  validations:
  # Nor one with no owner left: an older collector does not notice a release between its read and its delete.
  - expression: >-
      size(oldObject.metadata.?ownerReferences.orValue([])) > 0 && !oldObject.metadata.ownerReferences.exists(owner,
      owner.kind == 'Stack' && owner.apiVersion.startsWith('kubedefer.dev/') && !owner.?controller.orValue(false))
    reason: Forbidden
    message: kubedefer deletes the members of a Stack itself, in order
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kubedefer-members
  labels: {app.kubernetes.io/name: kubedefer}
  finalizers: [kubedefer.dev/uninstall]
spec:
  policyName: kubedefer-members
  validationActions: [Deny]
---
# Kinds are matched by label and not by name, so that a custom one needs no change here.
# The API server converts the whole object for each hook whose selectors match, and twice over once any hook has
# changed it. So a member meets only two: `member`, which fails closed, and `member-reference`, which fails open.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: kubedefer-stacks
  labels: {app.kubernetes.io/name: kubedefer}
webhooks:
# An object that names its owner, unless it is a member. No selector can see an annotation.
- name: named-owner.kubedefer.dev
  clientConfig:
    service: {name: kubedefer, namespace: kubedefer-system, path: /mutate-member}
  rules:
  - {apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: [CREATE, UPDATE], scope: Namespaced}
  namespaceSelector:
    matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, kubedefer-system]}
  objectSelector:
    matchExpressions:
    - {key: kubedefer.dev/stack, operator: DoesNotExist}
  matchConditions:
  # Nearly every write in the cluster comes here, and each condition is evaluated in full. Hence one, with the
  # rarest part first. The rest: it is no Lease or copy, and has no controller.
  - name: our-keys-changed
    expression: >-
      (object.?metadata.?annotations['kubedefer.dev/owner'].hasValue()
      ? request.operation == 'CREATE' ||
      ['kubedefer.dev/owner', 'kubedefer.dev/keep'].exists(name,
      object.metadata.?annotations[name] != oldObject.metadata.?annotations[name]) ||
      object.metadata.?labels['kubedefer.dev/owned'].hasValue() && !oldObject.metadata.?labels['kubedefer.dev/owned'].hasValue()
      : request.operation == 'UPDATE' && oldObject.?metadata.?annotations['kubedefer.dev/owner'].hasValue()) &&
      !(request.resource.resource in ['leases', 'events', 'endpoints'] &&
      request.resource.group in ['', 'coordination.k8s.io', 'events.k8s.io']) &&
      (!object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)) ||
      object.metadata.ownerReferences.exists(owner, owner.?kind.orValue('') == 'Stack'))
  reinvocationPolicy: IfNeeded
  failurePolicy: Fail
  sideEffects: None
  admissionReviewVersions: [v1]
  timeoutSeconds: 10
# The same through a status.
- name: named-owner-status.kubedefer.dev
  clientConfig:
    service: {name: kubedefer, namespace: kubedefer-system, path: /mutate-member}
  rules:
  - {apiGroups: ["*"], apiVersions: ["*"], resources: ["*/status"], operations: [UPDATE], scope: Namespaced}
  namespaceSelector:
    matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, kubedefer-system]}
  objectSelector:
    matchExpressions:
    - {key: kubedefer.dev/owned, operator: Exists}
  matchConditions:
  - name: our-keys-changed
    expression: >-
      object.metadata.?annotations['kubedefer.dev/owner'] != oldObject.metadata.?annotations['kubedefer.dev/owner'] ||
      !oldObject.metadata.?labels['kubedefer.dev/owned'].hasValue()
  failurePolicy: Fail
  sideEffects: None
  admissionReviewVersions: [v1]
  timeoutSeconds: 10
# Puts back the reference that `kubectl replace` drops. So would the controller, so it fails open.
- name: member-reference.kubedefer.dev
  clientConfig:
    service: {name: kubedefer, namespace: kubedefer-system, path: /mutate-member}
  rules:
  - {apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: [UPDATE], scope: Namespaced}
  namespaceSelector:
    matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, kubedefer-system]}
  objectSelector:
    matchExpressions:
    - {key: kubedefer.dev/stack, operator: Exists}
  matchConditions:
  # In turn: not the collector or us, a change, no Lease or copy, and no controller.
  - name: references-changed
    expression: >-
      !(request.userInfo.username in ['system:serviceaccount:kube-system:generic-garbage-collector',
      'system:serviceaccount:kubedefer-system:kubedefer-controller']) &&
      object.metadata.?ownerReferences != oldObject.metadata.?ownerReferences &&
      !(request.resource.resource in ['leases', 'events', 'endpoints'] &&
      request.resource.group in ['', 'coordination.k8s.io', 'events.k8s.io']) &&
      (!object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)) ||
      object.metadata.ownerReferences.exists(owner, owner.?kind.orValue('') == 'Stack'))
  failurePolicy: Ignore
  sideEffects: None
  admissionReviewVersions: [v1]
  timeoutSeconds: 3
# The same for a named owner, and for the label that goes with it.
- name: named-owner-reference.kubedefer.dev
  clientConfig:
    service: {name: kubedefer, namespace: kubedefer-system, path: /mutate-member}
  rules:
  - {apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: [UPDATE], scope: Namespaced}
  namespaceSelector:
    matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, kubedefer-system]}
  objectSelector:
    matchExpressions:
    - {key: kubedefer.dev/owned, operator: Exists}
  matchConditions:
  - name: not-a-lease-or-a-copy
    expression: >-
      !(request.resource.resource in ['leases', 'events', 'endpoints'] &&
      request.resource.group in ['', 'coordination.k8s.io', 'events.k8s.io'])
  - name: not-the-collector-or-us
    expression: >-
      !(request.userInfo.username in ['system:serviceaccount:kube-system:generic-garbage-collector',
      'system:serviceaccount:kubedefer-system:kubedefer-controller'])
  - name: references-changed
    expression: >-
      object.metadata.?ownerReferences != oldObject.metadata.?ownerReferences ||
      !object.metadata.?labels['kubedefer.dev/owned'].hasValue()
  failurePolicy: Ignore
  sideEffects: None
  admissionReviewVersions: [v1]
  timeoutSeconds: 3
# Makes a member, and sets its suspend fields. Some kinds take labels through their status too. It is called once
# for a request: to a second call, a member just restored would look like one whose record `kubectl replace` has dropped.
- name: member.kubedefer.dev
  clientConfig:
    service: {name: kubedefer, namespace: kubedefer-system, path: /admit-member}
  rules:
  - {apiGroups: ["*"], apiVersions: ["*"], resources: ["*", "*/status"], operations: [CREATE, UPDATE], scope: Namespaced}
  namespaceSelector:
    matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, kubedefer-system]}
  objectSelector:
    matchExpressions:
    - {key: kubedefer.dev/stack, operator: Exists}
  matchConditions:
  # Every write of a member comes here, and each condition is evaluated in full. Hence one. In turn: an order, which
  # may also resume what has gained a controller; or else our keys, the spec of a suspended member or an apply of it, its metadata if a
  # field there is held or it is a Job that stops waiting, or a DaemonSet that is rolled back to its stopped template.
  # The rest: it has no controller, and is no Lease or copy.
  - name: our-keys-or-a-suspended-spec-changed
    expression: >-
      (request.operation == 'UPDATE' && object.metadata.?annotations['kubedefer.dev/suspend-order'].hasValue() ||
      (request.operation == 'CREATE' ||
      object.metadata.?annotations != oldObject.metadata.?annotations &&
      (object.metadata.?annotations['kubedefer.dev/suspended'] != oldObject.metadata.?annotations['kubedefer.dev/suspended'] ||
      ['kubedefer.dev/suspend', 'kubedefer.dev/keep', 'kubedefer.dev/wave', 'kubedefer.dev/owner']
      .exists(name, object.metadata.?annotations[name] != oldObject.metadata.?annotations[name])) ||
      object.metadata.?labels['kubedefer.dev/stack'] != oldObject.metadata.?labels['kubedefer.dev/stack'] ||
      object.metadata.?labels['kubedefer.dev/owned'].hasValue() && !oldObject.metadata.?labels['kubedefer.dev/owned'].hasValue() ||
      (oldObject.metadata.?annotations['kubedefer.dev/suspended'].hasValue()
      ? object.?spec != oldObject.?spec ||
      object.metadata.?annotations['kubectl.kubernetes.io/last-applied-configuration'] !=
      oldObject.metadata.?annotations['kubectl.kubernetes.io/last-applied-configuration'] ||
      request.?subResource.orValue('') == '' && object.metadata.?managedFields.orValue([]).exists(entry,
      entry.?operation.orValue('') == 'Apply' && entry.?manager == request.?options.?fieldManager) ||
      object.metadata.?annotations['kubedefer.dev/waiting-for'] != oldObject.metadata.?annotations['kubedefer.dev/waiting-for'] ||
      oldObject.metadata.annotations['kubedefer.dev/suspended'].contains('"/metadata/') &&
      (object.metadata.?annotations != oldObject.metadata.?annotations || object.metadata.?labels != oldObject.metadata.?labels)
      : request.resource.group == 'apps' && request.resource.resource == 'daemonsets' &&
      object.?spec.?template.?spec.?nodeSelector['kubedefer.dev/stopped'].hasValue())) &&
      (!object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)) ||
      object.metadata.ownerReferences.exists(owner, owner.?kind.orValue('') == 'Stack'))) &&
      !(request.resource.resource in ['leases', 'events', 'endpoints'] &&
      request.resource.group in ['', 'coordination.k8s.io', 'events.k8s.io'])
  reinvocationPolicy: Never
  failurePolicy: Fail
  sideEffects: None
  admissionReviewVersions: [v1]
  timeoutSeconds: 10
# Gives a Stack its finalizer, and puts it back after `kubectl replace`. So would the controller, so it fails
# open.
- name: mutate-stack.kubedefer.dev
  clientConfig:
    service: {name: kubedefer, namespace: kubedefer-system, path: /mutate-stack}
  rules:
  - {apiGroups: [kubedefer.dev], apiVersions: [v1alpha1], resources: [stacks], operations: [CREATE, UPDATE], scope: Namespaced}
  namespaceSelector:
    matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, kubedefer-system]}
  matchConditions:
  - name: lacks-our-finalizer
    expression: >-
      !('kubedefer.dev/teardown' in object.metadata.?finalizers.orValue([])) &&
      (request.operation == 'CREATE' || !has(oldObject.metadata.deletionTimestamp))
  failurePolicy: Ignore
  sideEffects: None
  admissionReviewVersions: [v1]
  timeoutSeconds: 3
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: kubedefer-stacks
  labels: {app.kubernetes.io/name: kubedefer}
webhooks:
# What a Stack would delete or run is checked against whoever asks. Removing a finalizer never waits on us.
- name: validate-stack.kubedefer.dev
  clientConfig:
    service: {name: kubedefer, namespace: kubedefer-system, path: /validate-stack}
  rules:
  - {apiGroups: [kubedefer.dev], apiVersions: [v1alpha1], resources: [stacks], operations: [CREATE, UPDATE], scope: Namespaced}
  namespaceSelector:
    matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, kubedefer-system]}
  matchConditions:
  - name: its-effect-changed
    expression: >-
      request.operation == 'CREATE' || object.?spec != oldObject.?spec ||
      ['kubedefer.dev/retry', 'kubedefer.dev/skip', 'kubedefer.dev/owner', 'kubedefer.dev/suspended'].exists(name,
      object.metadata.?annotations[name] != oldObject.metadata.?annotations[name]) ||
      object.metadata.?ownerReferences.orValue([]).exists(owner,
      !(owner in oldObject.metadata.?ownerReferences.orValue([]))) ||
      has(oldObject.metadata.deletionTimestamp) && object.metadata.?finalizers == oldObject.metadata.?finalizers &&
      (request.?options.?fieldManager.orValue('') in ['kubectl-client-side-apply', 'helm'] ||
      object.metadata.?managedFields.orValue([]).exists(entry,
      entry.?operation.orValue('') == 'Apply' && entry.?manager == request.?options.?fieldManager))
  failurePolicy: Fail
  sideEffects: None
  admissionReviewVersions: [v1]
  timeoutSeconds: 15
# Kubernetes' own controllers act for someone who was checked earlier, or who may delete the namespace.
- name: delete-stack.kubedefer.dev
  clientConfig:
    service: {name: kubedefer, namespace: kubedefer-system, path: /validate-stack}
  rules:
  - {apiGroups: [kubedefer.dev], apiVersions: [v1alpha1], resources: [stacks], operations: [DELETE], scope: Namespaced}
  namespaceSelector:
    matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, kubedefer-system]}
  matchConditions:
  - name: not-kubernetes-itself
    expression: >-
      !(request.userInfo.username in ['system:serviceaccount:kube-system:generic-garbage-collector',
      'system:serviceaccount:kube-system:namespace-controller', 'system:kube-controller-manager'])
  failurePolicy: Fail
  sideEffects: None
  admissionReviewVersions: [v1]
  timeoutSeconds: 15
# A change to a member that would reach frozen pods. It is answered from memory unless a Stack there is frozen.
- name: protect-member.kubedefer.dev
  clientConfig:
    service: {name: kubedefer, namespace: kubedefer-system, path: /protect-member}
  rules:
  - {apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: [UPDATE, DELETE], scope: Namespaced}
  namespaceSelector:
    matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, kubedefer-system]}
  objectSelector:
    matchExpressions:
    - {key: kubedefer.dev/stack, operator: Exists}
  matchConditions:
  # In turn: not Kubernetes or us, no controller, no Lease or copy, and more than metadata.
  - name: someone-changes-a-member
    expression: >-
      !(request.userInfo.username in ['system:serviceaccount:kube-system:generic-garbage-collector',
      'system:serviceaccount:kube-system:namespace-controller', 'system:kube-controller-manager',
      'system:serviceaccount:kubedefer-system:kubedefer-controller']) &&
      !oldObject.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false)) &&
      !(request.resource.resource in ['leases', 'events', 'endpoints', 'stacks'] &&
      request.resource.group in ['', 'coordination.k8s.io', 'events.k8s.io', 'kubedefer.dev']) &&
      (request.operation == 'DELETE' || object.?spec != oldObject.?spec || object.?data != oldObject.?data ||
      object.?binaryData != oldObject.?binaryData || object.?rules != oldObject.?rules ||
      object.?subjects != oldObject.?subjects || object.?imagePullSecrets != oldObject.?imagePullSecrets)
  failurePolicy: Ignore
  sideEffects: None
  admissionReviewVersions: [v1]
  timeoutSeconds: 5
# A claim that a Stack's required step mounts need be no member.
- name: protect-claim.kubedefer.dev
  clientConfig:
    service: {name: kubedefer, namespace: kubedefer-system, path: /protect-claim}
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [persistentvolumeclaims], operations: [DELETE], scope: Namespaced}
  namespaceSelector:
    matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, kubedefer-system]}
  matchConditions:
  - name: not-its-namespace-or-us
    expression: >-
      !(request.userInfo.username in ['system:serviceaccount:kube-system:namespace-controller',
      'system:kube-controller-manager', 'system:serviceaccount:kubedefer-system:kubedefer-controller'])
  failurePolicy: Ignore
  sideEffects: None
  admissionReviewVersions: [v1]
  timeoutSeconds: 3
# A Scale has no label to select by, so this sees every scale-up from zero. What slips past is undone and saved.
- name: scale.kubedefer.dev
  clientConfig:
    service: {name: kubedefer, namespace: kubedefer-system, path: /validate-scale}
  rules:
  - {apiGroups: ["*"], apiVersions: ["*"], resources: ["*/scale"], operations: [UPDATE], scope: Namespaced}
  namespaceSelector:
    matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, kubedefer-system]}
  matchConditions:
  - name: up-from-zero
    expression: >-
      oldObject.?spec.?replicas.orValue(0) == 0 && object.?spec.?replicas.orValue(0) > 0
  failurePolicy: Ignore
  sideEffects: None
  admissionReviewVersions: [v1]
  timeoutSeconds: 3
# No step can run in a namespace that is being deleted.
- name: delete-namespace.kubedefer.dev
  clientConfig:
    service: {name: kubedefer, namespace: kubedefer-system, path: /validate-namespace}
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [DELETE], scope: Cluster}
  namespaceSelector:
    matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, kubedefer-system]}
  matchConditions:
  - name: not-yet-terminating
    expression: >-
      !has(oldObject.metadata.deletionTimestamp)
  failurePolicy: Ignore
  sideEffects: None
  admissionReviewVersions: [v1]
  timeoutSeconds: 5
# The guard.
- name: guard.kubedefer.dev
  clientConfig:
    service: {name: kubedefer, namespace: kubedefer-system, path: /guard-references}
  rules:
  - {apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: [CREATE, UPDATE], scope: Namespaced}
  namespaceSelector:
    matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, kubedefer-system]}
    - {key: kubedefer.dev/guard, operator: In, values: [enforce, warn]}
  matchConditions:
  - name: not-a-lease
    expression: >-
      request.resource.group != 'coordination.k8s.io'
  - name: not-the-collector
    expression: >-
      request.userInfo.username != 'system:serviceaccount:kube-system:generic-garbage-collector'
  - name: adds-an-owner
    expression: >-
      object.?metadata.?ownerReferences.orValue([]).exists(owner,
      request.operation == 'CREATE' || !(owner in oldObject.metadata.?ownerReferences.orValue([])))
  failurePolicy: Ignore
  sideEffects: None
  admissionReviewVersions: [v1]
  timeoutSeconds: 5
# The guard for a cluster-scoped object whose owner is in a guarded namespace. The usual cluster-scoped owners
# are passed over.
- name: guard-scope.kubedefer.dev
  clientConfig:
    service: {name: kubedefer, namespace: kubedefer-system, path: /guard-references}
  rules:
  - {apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: [CREATE, UPDATE], scope: Cluster}
  namespaceSelector:
    matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, kubedefer-system]}
  matchConditions:
  - name: not-the-collector
    expression: >-
      request.userInfo.username != 'system:serviceaccount:kube-system:generic-garbage-collector'
  - name: adds-an-owner
    expression: >-
      object.?metadata.?ownerReferences.orValue([]).exists(owner,
      !(owner.kind in ['Node', 'NodeGroup', 'Namespace', 'ClusterRole', 'CustomResourceDefinition']) &&
      (request.operation == 'CREATE' || !(owner in oldObject.metadata.?ownerReferences.orValue([]))))
  failurePolicy: Ignore
  sideEffects: None
  admissionReviewVersions: [v1]
  timeoutSeconds: 3
