# The nightly pod of ../base, with the image that `docker build --target browser` makes, and room for four tabs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - ../base

configMapGenerator:
  - name: crawler-settings
    behavior: merge
    literals:
      - CRAWLER_RENDER=auto
      # Chromium's own sandbox needs user namespaces, which a restricted pod lacks. The pod is the wall in its place.
      - CRAWLER_RENDER_SANDBOX=False

patches:
  - patch: |-
      apiVersion: batch/v1
      kind: CronJob
      metadata:
        name: crawler
      spec:
        jobTemplate:
          spec:
            template:
              spec:
                containers:
                  - name: crawler
                    image: registry.example.org/warc-crawler:browser # where you pushed it
                    resources:
                      requests:
                        cpu: "2"
                        memory: 1536Mi
                      limits:
                        memory: 3Gi # the crawler fits its tabs to this
                    volumeMounts:
                      - name: scratch
                        mountPath: /tmp
                    env:
                      - name: TMPDIR # Chromium's scratch files then end with the pod, and stay off the archive's volume
                        value: /tmp
                volumes:
                  - name: scratch
                    emptyDir: {}
