# Workers that KEDA scales on queue depth. They need a secret named rarebag-broker; see docs/cluster.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - workers.yaml
  - scaling.yaml
images:
  # Name the registry to which you pushed the image.
  - name: rarebag
    newName: rarebag
    newTag: 0.1.0
