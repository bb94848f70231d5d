apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: crawler-data
spec:
  accessModes: [ReadWriteOnce] # SQLite needs a block volume, not NFS
  resources:
    requests:
      storage: 100Gi
