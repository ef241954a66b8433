# One job, on a table in the volume claim rarebag-data. A pod that replaces an evicted one resumes the job.
apiVersion: batch/v1
kind: Job
metadata:
  name: rarebag-train
spec:
  backoffLimit: 4
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Otherwise the process would be number 1, which SIGTERM does not end.
      shareProcessNamespace: true
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: train
          image: rarebag:0.1.0
          args: [train, payments.csv, --label, fraud, --out, model.rbag, --log-format, json]
          env:
            - name: RAREBAG_BROKER
              valueFrom:
                secretKeyRef: { name: rarebag-broker, key: url }
          envFrom:
            # An object store's variables, and RAREBAG_ALLOW.
            - secretRef: { name: rarebag-store, optional: true }
          volumeMounts:
            - { name: data, mountPath: /data }
          resources:
            requests: { cpu: "2", memory: 4Gi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
      volumes:
        - name: data
          persistentVolumeClaim: { claimName: rarebag-data }
