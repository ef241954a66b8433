apiVersion: apps/v1
kind: Deployment
metadata:
  name: rarebag-worker
spec:
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: rarebag-worker
  template:
    metadata:
      labels: *labels
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9100"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Time to finish the tasks in hand. Any that are cut short go to other workers.
      terminationGracePeriodSeconds: 600
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: worker
          image: rarebag
          args: [worker, --threads, "4", --listen, "0.0.0.0:9100", --log-format, json]
          env:
            - name: RAREBAG_BROKER
              valueFrom:
                secretKeyRef: { name: rarebag-broker, key: url }
          envFrom:
            # An object store's variables, and RAREBAG_ALLOW.
            - secretRef: { name: rarebag-store, optional: true }
          ports:
            - { name: http, containerPort: 9100 }
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 5
          resources:
            requests: { cpu: "4", memory: 2Gi }
            limits: { memory: 8Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
