"""The names and kinds that NodeGroups use. The names are stored in users' clusters: never change one."""

from kubedefer.api.names import GROUP
from kubedefer.runtime import Kind

GROUP_FINALIZER = f"{GROUP}/node-group"

# Set by kubedefer on Nodes.
NODE_FINALIZER = f"{GROUP}/drain"
MEMBERSHIP_ANNOTATION = f"{GROUP}/node-group"
DRAINING_TAINT = f"{GROUP}/draining"

# Kubernetes' own.
CONTROL_PLANE_LABELS = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")
NO_LOAD_BALANCER_LABEL = "node.kubernetes.io/exclude-from-external-load-balancers"
PROVIDED_IP_ANNOTATION = "alpha.kubernetes.io/provided-node-ip"
MIRROR_ANNOTATION = "kubernetes.io/config.mirror"

# Other projects'.
KARPENTER_FINALIZER = "karpenter.sh/termination"
NO_EVICTION = {
    "karpenter.sh/do-not-disrupt": "true",
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
}
"""Annotations of a pod, each with the value that holds a drain."""

NODES = Kind("v1", "Node")
CLAIMS = Kind("v1", "PersistentVolumeClaim")
ATTACHMENTS = Kind("storage.k8s.io/v1", "VolumeAttachment")
RUNTIME_CLASSES = Kind("node.k8s.io/v1", "RuntimeClass")
