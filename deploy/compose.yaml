# One run: docker compose -f deploy/compose.yaml run --rm crawler
name: warc-crawler

services:
  crawler:
    image: warc-crawler
    build: ..
    env_file: crawler.env
    volumes:
      - data:/data
      - type: bind
        source: ../seeds.txt
        target: /config/seeds.txt
        read_only: true
        bind:
          create_host_path: false
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    mem_limit: 1g
    stop_grace_period: 30s # the crawler needs 20

volumes:
  data:
