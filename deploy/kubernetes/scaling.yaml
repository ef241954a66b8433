apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: rarebag-broker
spec:
  secretTargetRef:
    - { parameter: host, name: rarebag-broker, key: management-url }
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: rarebag-worker
spec:
  scaleTargetRef:
    name: rarebag-worker
  minReplicaCount: 1
  maxReplicaCount: 50
  triggers:
    - type: rabbitmq
      authenticationRef:
        name: rarebag-broker
      metadata:
        # Only the management API counts unacknowledged tickets, which stand for the running tasks.
        protocol: http
        queueName: rarebag.0.1.0.tasks
        mode: QueueLength
        # A worker's slots.
        value: "4"
