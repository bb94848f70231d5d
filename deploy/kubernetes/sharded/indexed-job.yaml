apiVersion: batch/v1
kind: CronJob
metadata:
  name: crawler
spec:
  jobTemplate:
    spec:
      completionMode: Indexed
      completions: 3 # the number of shards
      parallelism: 0 # kustomization.yaml fills in this, and COUNT below
      backoffLimit: null
      backoffLimitPerIndex: 6 # a shard that keeps failing does not stop the others
      template:
        spec:
          containers:
            - name: crawler
              env:
                - name: SHARD_INDEX
                  valueFrom:
                    fieldRef:
                      fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
                - name: CRAWLER_CRAWL_SHARD
                  value: $(SHARD_INDEX)/COUNT
                - name: CRAWLER_STATE_URL # required: without it each pod would keep a state of its own
                  valueFrom:
                    secretKeyRef:
                      name: crawler-secrets
                      key: CRAWLER_STATE_URL
              resources:
                requests:
                  ephemeral-storage: 20Gi
          volumes:
            - name: data
              persistentVolumeClaim: null
              emptyDir:
                sizeLimit: 20Gi
