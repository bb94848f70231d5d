# Example alerts for a nightly crawl. docs/monitoring.md lists the metrics.
groups:
  - name: warc-crawler
    rules:
      - alert: CrawlFailed
        expr: warc_crawler_exit_status > 0 and warc_crawler_exit_status < 128
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: "Crawl {{ $labels.crawl }}, shard {{ $labels.shard }}, exited with status {{ $value }}"
          description: "The last line of its log names the cause, as does runs/latest.json."

      # A process that is killed, hangs or never starts reports nothing: only this alert sees that.
      - alert: CrawlOverdue
        expr: time() - warc_crawler_success_timestamp_seconds > 36 * 3600
        labels:
          severity: critical
        annotations:
          summary: "Crawl {{ $labels.crawl }}, shard {{ $labels.shard }}, last succeeded {{ $value | humanizeDuration }} ago"

      - alert: CrawlNeverSucceeded
        expr: absent(warc_crawler_success_timestamp_seconds)
        for: 36h
        labels:
          severity: warning
        annotations:
          summary: "No crawl has reported a success"

      - alert: CrawlManyUrlsFail
        expr: |
          sum by (crawl) (warc_crawler_run_urls{outcome=~"retry|gone"})
            / (sum by (crawl) (warc_crawler_run_urls{outcome!="left"}) >= 50) > 0.25
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the URLs failed in the latest run of {{ $labels.crawl }}"
          description: "`crawler status` names the worst hosts."

      - alert: CrawlFallsBehind
        expr: |
          sum by (crawl) (warc_crawler_run_urls{outcome="left"})
            > sum by (crawl) (warc_crawler_run_urls{outcome!="left"})
        for: 3d
        labels:
          severity: warning
        annotations:
          summary: "For three days, the runs of {{ $labels.crawl }} have left more URLs than they dealt with"
